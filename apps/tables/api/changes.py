from datetime import datetime
from typing import Annotated, Self

from ninja import Router, Status
from pydantic import Field

from apps.agent import reads
from apps.api import changes
from apps.api.bodies import Input, Number, Output
from apps.api.calls import ApiRequest
from apps.api.changes import Diff, DryRun, Preview, Waiting
from apps.api.idempotency import idempotent
from apps.tables import diffs, history, proposals, undo
from apps.tables.names import TableName

router = Router(tags=["Changes"])

MAX_ROWS = 10_000


class Effect(Output):
    table: str
    action: str
    rows: int | None
    object: str


class Change(Output):
    id: int
    at: datetime
    by: str
    summary: str
    effects: list[Effect]
    takes_back: list[int]
    undone_by: int | None
    partly_undone_by: int | None
    erased: bool
    can_be_undone: bool
    request: int | None = Field(description="If it was proposed first.")
    approved_by: str | None


class ChangeList(Output):
    changes: list[Change]
    older: int | None = Field(description="The `before` of the next page.")


class UndoOptions(Input):
    dry_run: DryRun = False


class Undone(Output):
    change: int = Field(description="The undo is a change itself.")
    restored: int
    skipped: int = Field(description="The rows that had changed since, and were left alone.")
    conflicts: list[str] = Field(description="The first of those.")
    notes: list[str]
    message: str

    @classmethod
    def of(cls, done: undo.Undone) -> Self:
        told = {"conflicts": list(map(str, done.conflicts)), "message": done.summary}
        return cls.model_validate(vars(done) | told)


@router.get("/changes", response=ChangeList, summary="List changes, the newest first")
def list_changes(
    request: ApiRequest,
    table: Annotated[str | None, Field(description="Only those of this APP.NAME.")] = None,
    before: Number | None = None,
    limit: Annotated[int, Field(ge=1, le=1_000)] = 50,
) -> ChangeList:
    name = None if table is None else TableName.parse(table)
    found = history.list_changes(name, None, before, limit + 1, by=request.actor)
    older = found[limit - 1].id if found[limit:] else None
    return ChangeList.model_validate({"changes": found[:limit], "older": older})


@router.get("/changes/{change}", response=Change, summary="Show a change")
def show_change(request: ApiRequest, change: Number) -> Change:
    return Change.model_validate(history.show_change(change, by=request.actor))


@router.get("/changes/{change}/diff", response=Diff, by_alias=True, summary="Show what it did")
def show_diff(
    request: ApiRequest,
    change: Number,
    limit: Annotated[int, Field(ge=0, le=MAX_ROWS)] = diffs.DEFAULT_ROWS,
    offset: Annotated[int, Field(ge=0, le=2**53)] = 0,
) -> Diff:
    """Its rows before and after. `limit` and `offset` count the rows of each table."""
    diff = diffs.show_diff(change, limit, offset, by=request.actor)
    reads.mark(diff.label, by=request.actor)
    return Diff(**diff.document())


@router.post("/changes/{change}/undo", summary="Take a change back", **changes.answers(Undone))
@idempotent
def undo_change(
    request: ApiRequest, change: Number, body: UndoOptions | None = None
) -> Undone | Preview | Status[Waiting]:
    """What has changed since is left alone. An agent undoes only its own changes."""
    return changes.attempt(
        request,
        lambda: Undone.of(undo.undo(change, by=request.actor)),
        lambda: proposals.ProposedUndo(change=change),
        dry_run=bool(body and body.dry_run),
    )
