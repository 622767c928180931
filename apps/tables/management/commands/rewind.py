import sys
from contextlib import nullcontext, redirect_stdout
from datetime import datetime
from functools import partial
from typing import Annotated

from django.utils import timezone
from typer import Argument, Option

from apps.core.commands import BulkheadCommand
from apps.core.errors import Refusal
from apps.core.terminal import Json, Yes, confirm, show, warn
from apps.tables import diffs
from apps.tables.diffs import terminal
from apps.tables.names import parse_app
from apps.tables.terminal import DryRun, show_dry_run
from apps.tables.undo import rewind


class Command(BulkheadCommand):
    help = """Put an app back to a change or a time, or take back a whole conversation.

    All of it is one change, which can be undone, so it asks only with --preview.

    Example: bulkhead rewind crm --to 42
    """

    def handle(
        self,
        app: Annotated[str | None, Argument(help="With --to or --at.")] = None,
        to: Annotated[int | None, Option(metavar="CHANGE", help="To just after this.")] = None,
        at: Annotated[str | None, Option(metavar="TIME", help="As '2026-03-01 14:30'.")] = None,
        conversation: Annotated[
            str | None, Option(metavar="ID", help="From `bulkhead changes --json`, or Activity.")
        ] = None,
        preview: Annotated[bool, Option("--preview", help="Show it, and ask first.")] = False,
        dry_run: DryRun = False,
        yes: Yes = False,
        json: Json = False,
    ) -> None:
        by, moment = self.begin(), None if at is None else _moment(at)
        action = partial(rewind, app and parse_app(app), to, moment, conversation, by=by)
        if dry_run:
            show_dry_run(action, by=by, as_json=json)
            return
        shown = ""
        if preview:
            tried = diffs.dry_run(action, by=by, limit=terminal.SCREENFUL, with_digest=True)
            with redirect_stdout(sys.stderr):
                terminal.draw_preview(tried)
            shown = tried.digest
            confirm("Rewind?", yes=yes)
        with diffs.expecting(shown) if shown else nullcontext():
            done = action()
        warn(*done.notes)
        show(done, json, f"{done.summary} `bulkhead undo {done.change}` takes that back.")


def _moment(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text.strip())
    except ValueError:
        raise Refusal(
            f"{text!r} is not a time. Write it as '2026-03-01 14:30', which is in "
            f"{timezone.get_current_timezone_name()} unless it ends in an offset such as +01:00."
        ) from None
