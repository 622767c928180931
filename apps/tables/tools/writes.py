"""What the tools that change tables share: how they tell of dry runs, proposals and diffs."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar

from apps.agent import reads, toolkit
from apps.agent.toolkit import ToolResult
from apps.console.approvals import workflow
from apps.console.approvals.models import Request, RequestState
from apps.core.jsonable import dumps, jsonable
from apps.tables import attempts, proposals, queries, safeguard
from apps.tables.diffs import Diff
from apps.tables.proposals import Operation

Done = TypeVar("Done")
PREVIEW_ROWS = 10
#: Some clients cut a result at about 20 KB.
DIFF_CHARACTERS, CELL_CHARACTERS = 16_000, 300
_CLOSED_FILE = "The new rows are not shown beforehand, since you may not read all of the file."
#: Of a table's diff. They are left out where they are empty.
_SELDOM = {"altered", "by_column", "is_dropped", "is_made", "masked", "note", "sampled"}
_SELDOM |= {"dropped_columns", "filled_columns", "rewritten_columns"}


class Changed(ToolResult):
    #: None if nothing has changed: after a dry run, and while a request waits.
    change: int | None
    request: int | None = None
    url: str | None = None
    #: Of a dry run: what `diff` would show.
    preview: dict[str, Any] | None = None
    #: They may quote values, and so stay out of the summary, which all staff can read.
    notes: list[str] | None = None


def attempt(
    action: Callable[[], Done],
    operation: attempts.AsProposal,
    *,
    dry_run: bool,
    shows_new_values: Callable[[], bool] = lambda: True,
) -> Done | Changed:
    """The action's result, or else what has happened in its place."""
    by = toolkit.actor()
    if dry_run:
        tried = attempts.preview(action, operation, by=by, limit=PREVIEW_ROWS)
        return _previewed(tried, shows_new_values())
    done = attempts.do_or_propose(action, operation, by=by)
    return _waiting(done.request, done.why) if isinstance(done, attempts.Proposed) else done


def propose(operation: Operation) -> Changed:
    return _waiting(proposals.propose(operation, by=toolkit.actor()))


def _waiting(request: Request, why: str = "") -> Changed:
    status = workflow.status(request)
    if request.state == RequestState.SUBMITTED:
        status = f"Request {request.pk} will be in the inbox once it is checked: {request.url}"
    then = "Give the user that link, and do not send this again in parts."
    summary = " ".join(filter(None, ["Nothing has changed yet.", why, status, "\n" + then]))
    return Changed(summary=summary, change=None, request=request.pk, url=request.url)


def shown(diff: Diff) -> dict[str, Any]:
    """The diff for the model: as many rows as fit, and all its counts. It marks the taint."""
    reads.mark(diff.label, by=toolkit.actor())
    rows = max((len(table.rows) for table in diff.tables), default=0)
    most = max(len(diff.tables), len(diff.schema), 1)
    while True:
        tables = [replace(table, rows=table.rows[:rows]) for table in diff.tables[:most]]
        document = _cut(jsonable(Diff(tables, diff.schema[:most]).document()))
        document["tables"] = [
            {name: fact for name, fact in table.items() if fact or name not in _SELDOM}
            for table in document["tables"]
        ]
        if left_out := len(diff.tables[most:]) + len(diff.schema[most:]):
            document["left_out"] = left_out
        if len(dumps(document)) <= DIFF_CHARACTERS or not most:
            return dict(document)
        rows, most = (rows // 2, most) if rows else (0, most // 2)


def _previewed(tried: attempts.Previewed, shows_new_values: bool) -> Changed:
    diff = tried.diff
    if not shows_new_values:
        diff = proposals.without_new_values(diff, _CLOSED_FILE)
    summary = f"A dry run: nothing has changed. {in_words(diff)}"
    if tried.losses:
        summary += f" It would wait for an admin, since it {safeguard.in_words(tried.losses)}."
    return Changed(
        summary=summary, change=None, preview=shown(diff), notes=tried.notes[:20] or None
    )


def in_words(diff: Diff) -> str:
    told = [f"{table.table}: {table.summary}." for table in diff.tables[:10]]
    told += ["There are more tables."] * (len(diff.tables) > 10)
    told += ["The schema differs."] * bool(diff.schema)
    return " ".join(told) or "No row and no schema differs."


def _cut(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _cut(each) for name, each in value.items()}
    if isinstance(value, list):
        return [_cut(each) for each in value]
    return queries.cut_text(value, CELL_CHARACTERS) if isinstance(value, str) else value
