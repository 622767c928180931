from functools import partial
from typing import Annotated

from typer import Argument

from apps.core.commands import BulkheadCommand
from apps.core.terminal import Json, Yes, show, warn
from apps.tables.terminal import DryRun, show_dry_run
from apps.tables.undo import undo


class Command(BulkheadCommand):
    help = """Take a change back. Rows that have changed since are reported and left alone.

    It asks nothing, since an undo can be undone too.

    Example: bulkhead undo 42
    """

    def handle(
        self,
        change: Annotated[int, Argument(help="An id from `bulkhead changes`.")],
        dry_run: DryRun = False,
        yes: Yes = False,
        json: Json = False,
    ) -> None:
        by = self.begin()
        if dry_run:
            show_dry_run(partial(undo, change, by=by), by=by, as_json=json)
            return
        done = undo(change, by=by)
        for line in (*done.notes, *done.conflicts):
            warn(str(line))
        show(done, json, done.summary)
