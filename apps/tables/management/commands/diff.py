from typing import Annotated

from typer import Argument, Option

from apps.core.commands import BulkheadCommand
from apps.core.terminal import Json, printable, show, warn
from apps.tables import diffs, history, queries
from apps.tables.diffs import terminal


class Command(BulkheadCommand):
    help = """Show what a change did: its rows before and after, and the schema's difference.

    Example: bulkhead diff 42
    """

    def handle(
        self,
        change: Annotated[int, Argument(help="An id from `bulkhead changes`.")],
        limit: Annotated[
            int | None,
            Option(min=0, max=queries.MAX_ROWS, help="Rows of each table: 20, in JSON 1,000."),
        ] = None,
        offset: Annotated[int, Option(min=0, max=2**53, help="Pass over this many first.")] = 0,
        json: Json = False,
    ) -> None:
        by = self.begin()
        past = history.show_change(change, by=by)
        diff = diffs.show_diff(
            change, by=by, limit=terminal.rows_wanted(limit, json), offset=offset
        )

        def draw() -> None:
            state = f" ({past.state})" if past.state else ""
            print(printable(f"Change {past.id} by {past.by}, {past.at:%Y-%m-%d %H:%M:%S}{state}"))
            print(printable(past.summary), end="\n\n")
            if diff or not past.erased:
                terminal.draw(diff)

        show(diff.document(), json, draw)
        if past.erased:
            warn("Its rows are no longer kept.")
        if any(table.truncated for table in diff.tables):
            warn("Not all rows are shown. --limit and --offset choose others.")
