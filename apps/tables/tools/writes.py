"""What the tools that change tables share: dry runs, and proposing in place of doing."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Annotated, Any, TypeVar

from pydantic import Field

from apps.agent import toolkit
from apps.agent.toolkit import ToolResult
from apps.console.approvals import workflow
from apps.console.approvals.models import RequestState
from apps.core.errors import Refusal
from apps.core.jsonable import dumps, jsonable
from apps.tables import connections, diffs, proposals, queries, safeguard
from apps.tables.catalog import Label
from apps.tables.diffs import Diff
from apps.tables.proposals import Operation

Done = TypeVar("Done")
DryRun = Annotated[bool, Field(description="Only show what would change, in `preview`.")]
PREVIEW_ROWS = 10
#: Some clients cut a result at about 20 KB.
DIFF_CHARACTERS, CELL_CHARACTERS = 16_000, 300
_CLOSED_FILE = "The new rows are not shown beforehand, since you may not read all of the file."
TableArgument = Annotated[str, Field(description="APP.NAME, such as crm.customers.")]


class Changed(ToolResult):
    #: None if nothing has changed: after a dry run, and while a request waits.
    change: int | None = None
    request: int | None = None
    url: str | None = None
    #: Of a dry run: what `diff` would show.
    preview: dict[str, Any] | None = None


@dataclass
class _TooLarge(BaseException):
    """Not an Exception, so that no action takes it for a failure of its own."""

    losses: list[safeguard.Loss]


def attempt(
    action: Callable[[], Done],
    operation: Callable[[], Operation] | None,
    *,
    dry_run: bool,
    shows_new_values: Callable[[], bool] = lambda: True,
) -> Done | Changed:
    """The action's result, or else what has happened in its place.

    `operation` is the same thing as a proposal, or None if the action can lose nobody's data.
    """
    is_guarded = operation is not None and safeguard.is_on()
    if dry_run:
        return _preview(action, is_guarded, shows_new_values())
    if operation is None or not is_guarded:
        return action()

    def stop(change: connections.OpenChange) -> None:
        if losses := _losses(change):
            raise _TooLarge(losses)

    try:
        with connections.inspecting(stop):
            return action()
    except _TooLarge as stopped:
        why = f"This {safeguard.in_words(stopped.losses)}, so it needs an admin's approval."
    try:
        return propose(operation(), why)
    except Refusal as refusal:
        raise Refusal(f"Nothing has changed. {why} It could not be proposed: {refusal}") from None


def propose(operation: Operation, why: str = "") -> Changed:
    request = proposals.propose(operation, by=toolkit.actor())
    status = workflow.status(request)
    if request.state == RequestState.SUBMITTED:
        status = f"Request {request.pk} will be in the inbox once it is checked: {request.url}"
    then = "Give the user that link, and do not send this again in parts."
    summary = " ".join(filter(None, ["Nothing has changed yet.", why, status, "\n" + then]))
    return Changed(summary=summary, request=request.pk, url=request.url)


def shown(diff: Diff) -> dict[str, Any]:
    """The diff for the model: as many rows as fit, and all its counts. It marks the taint."""
    label = diff.label
    is_closed = label.is_above(Label.INTERNAL)
    toolkit.mark_read(
        "confidential" if is_closed else "public" if label is Label.PUBLIC else "internal"
    )
    rows = max((len(table.rows) for table in diff.tables), default=0)
    most = max(len(diff.tables), len(diff.schema), 1)
    while True:
        tables = [replace(table, rows=table.rows[:rows]) for table in diff.tables[:most]]
        document = _cut(jsonable(Diff(tables, diff.schema[:most]).document()))
        document["left_out"] = len(diff.tables[most:]) + len(diff.schema[most:])
        if len(dumps(document)) <= DIFF_CHARACTERS or not most:
            return dict(document)
        rows, most = (rows // 2, most) if rows else (0, most // 2)


def _preview(action: Callable[[], object], is_guarded: bool, shows_new_values: bool) -> Changed:
    losses: list[safeguard.Loss] = []

    def run() -> None:
        with connections.inspecting(lambda change: losses.extend(_losses(change) * is_guarded)):
            action()

    tried = diffs.dry_run(run, by=toolkit.actor(), limit=PREVIEW_ROWS)
    diff = tried.diff
    if not shows_new_values:
        diff = proposals.without_new_values(diff, _CLOSED_FILE)
    summary = " ".join(["A dry run: nothing has changed.", in_words(diff), *tried.notes[:20]])
    if losses:
        summary += f" It would wait for an admin, since it {safeguard.in_words(losses)}."
    return Changed(summary=summary, preview=shown(diff))


def in_words(diff: Diff) -> str:
    told = [f"{table.table}: {table.summary}." for table in diff.tables[:10]]
    told += ["There are more tables."] * (len(diff.tables) > 10)
    told += ["The schema differs."] * bool(diff.schema)
    return " ".join(told) or "No row and no schema differs."


def _losses(change: connections.OpenChange) -> list[safeguard.Loss]:
    """Taking back the conversation's own work only puts back what it found."""
    undone = proposals.taken_back(change)
    if undone and all(past.conversation == change.by.conversation for past in undone):
        return []
    return safeguard.losses(change.connection, change.id)


def _cut(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _cut(each) for name, each in value.items()}
    if isinstance(value, list):
        return [_cut(each) for each in value]
    return queries.cut_text(value, CELL_CHARACTERS) if isinstance(value, str) else value
