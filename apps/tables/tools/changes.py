"""Tools that show what has been changed, and take the agent's own changes back."""

from functools import partial
from typing import Annotated, Any

from pydantic import Field

from apps.agent import toolkit
from apps.agent.toolkit import ToolResult
from apps.core.errors import InvalidInput, NotFound, Refusal
from apps.core.jsonable import jsonable
from apps.core.text import counted
from apps.tables import diffs, history, proposals, trash
from apps.tables import undo as undoing
from apps.tables.names import TableName, parse_app
from apps.tables.tools import writes
from apps.tables.tools.writes import Changed

LISTED, EFFECTS = 20, 5


class ChangesReply(ToolResult):
    changes: list[dict[str, Any]]
    trash: list[dict[str, Any]]
    #: The `before` of the next page.
    older: int | None = None


class DiffReply(ToolResult):
    tables: list[dict[str, Any]]
    schema_changes: list[str] = Field(serialization_alias="schema", validation_alias="schema")
    #: How many more tables and lines of the schema there are.
    left_out: int = 0


class UndoReply(Changed):
    #: It is not sent while nothing has changed.
    restored: int | None = None
    #: The changes that were taken back.
    changes: list[int] = []


@toolkit.reads
def list_changes(
    table: str | None = None,
    own: bool = False,
    before: Annotated[int | None, Field(ge=1, lt=2**63)] = None,
) -> ChangesReply:
    """List anyone's latest changes, and the trash. `own`: only this conversation's. Statements are
    other people's text.
    """
    by, name = toolkit.actor(), TableName.parse(table) if table else None
    toolkit.mark_read("internal")
    trashed = [each for each in trash.list_trash(by=by) if name in (None, each.table)]
    try:
        found = history.list_changes(
            name, by.conversation if own else None, before, LISTED + 1, by=by
        )
    except NotFound:
        if not trashed:
            raise
        found = []
    listed = [_listed(each, by.conversation) for each in found[:LISTED]]
    facts = ("is_copy", "change", "by", "at", "kept_until")
    entries = [
        {"table": str(each.table)} | {fact: getattr(each, fact) for fact in facts}
        for each in trashed[:LISTED]
    ]
    latest = f", of which the latest {LISTED} are listed" * (len(trashed) > LISTED)
    older = " For more, give `older` as `before`." * (len(found) > LISTED)
    return ChangesReply(
        summary=f"{counted(len(listed), 'change')}. {len(trashed):,} in the trash{latest}.{older}",
        changes=jsonable(listed),
        trash=jsonable(entries),
        older=found[LISTED - 1].id if len(found) > LISTED else None,
    )


@toolkit.reads
def diff(
    change: int,
    limit: Annotated[int, Field(ge=0, le=200)] = 20,
    offset: Annotated[int, Field(ge=0, lt=2**62)] = 0,
) -> DiffReply:
    """Show what a change did."""
    found = diffs.show_diff(change, by=toolkit.actor(), limit=limit, offset=offset)
    is_erased = history.show_change(change, by=toolkit.actor()).erased
    summary = "Its rows are no longer kept." if is_erased else writes.in_words(found)
    return DiffReply.model_validate(writes.shown(found) | {"summary": summary})


@toolkit.changes_data
def undo(change: int, dry_run: bool = False) -> UndoReply:
    """Take back one of your changes, a DROP too."""
    return _undone(
        writes.attempt(
            lambda: undoing.undo(change, by=toolkit.actor()),
            lambda: proposals.ProposedUndo(change=change),
            dry_run=dry_run,
        )
    )


@toolkit.changes_data
def rewind(
    app: str | None = None,
    to: int | None = None,
    changes: tuple[int, ...] = (),
    dry_run: bool = False,
) -> UndoReply:
    """Take back this conversation's `changes` (or all), or yours in `app` after change `to`."""
    by = toolkit.actor()
    if app is None and to is None:
        if toolkit.caller().is_remote and not (changes or dry_run):
            raise InvalidInput(
                f"Nothing was done, since other chats may be acting as {by.name} too. Give this "
                "chat's changes as `changes`. `list_changes` with `own` lists those of them all.",
                field="changes",
            )
        action = partial(undoing.rewind, conversation=by.conversation, by=by, only=changes)
        done = writes.attempt(action, None, dry_run=dry_run)
    elif app is not None and to is not None and not changes:
        done = writes.attempt(
            lambda: undoing.rewind(parse_app(app), to, by=by),
            lambda: proposals.ProposedRewind(app=app, change=to),
            dry_run=dry_run,
        )
    else:
        raise Refusal("Give `app` with `to`, or else at most `changes`.")
    return _undone(done)


def _undone(done: undoing.Undone | Changed) -> UndoReply:
    if isinstance(done, Changed):
        return UndoReply(**dict(done))
    return UndoReply(
        summary=done.summary,
        restored=done.restored,
        notes=done.notes,
        change=done.change,
        changes=done.changes,
    )


def _listed(change: history.PastChange, own_conversation: str) -> dict[str, Any]:
    more = [f"and {len(change.effects) - EFFECTS} more"] * (len(change.effects) > EFFECTS)
    listed = {
        "change": change.id,
        "at": change.at.replace(microsecond=0),
        "by": change.by,
        "in_this_conversation": change.conversation == own_conversation,
        "statement": change.summary[:200],
        "effects": [*map(str, change.effects[:EFFECTS]), *more],
        "undone_by": change.undone_by,
    }
    return {name: fact for name, fact in listed.items() if fact} | {
        "can_be_undone": change.can_be_undone
    }
