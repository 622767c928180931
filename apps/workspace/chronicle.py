"""Writing progress.md from what PostgreSQL records anyway, whichever client made the change."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import chain
from pathlib import Path
from textwrap import shorten

from django.utils import timezone
from pydantic import BaseModel, ValidationError

from apps.core.locks import file_lock
from apps.publishing.models import Cause, Publication, Revision
from apps.retention.models import Result, Run
from apps.store.credentials import redact
from apps.tables import connections, history
from apps.workspace import files, progress
from apps.workspace.service import as_agent

QUERY = Path(__file__).with_suffix(".sql").read_text()
BOOKMARK = ".progress.json"
#: A change is dated by its start and shows when it commits, so each look goes back this far.
OVERLAP = timedelta(hours=6)

Event = tuple[datetime, str, str]


class Bookmark(BaseModel):
    """Kept apart from progress.md, so that a line that someone deletes stays deleted."""

    since: datetime = datetime(1970, 1, 2, tzinfo=UTC)
    #: What has its line already, of all that is dated later.
    told: dict[str, datetime] = {}


@as_agent
def catch_up() -> None:
    """The MCP server calls this too, in a process of its own."""
    with file_lock(files.root()):
        mark, now = _bookmark(), timezone.now()
        events = dict(chain(_changes(mark), _pages(mark.since), _cleanups(mark.since)))
        new = {key: event for key, event in events.items() if key not in mark.told}
        if new:
            progress.write(sorted(new.values()))
            since = max(mark.since, now - OVERLAP)
            told = mark.told | {key: event[0] for key, event in new.items()}
            kept = Bookmark(since=since, told={key: at for key, at in told.items() if at > since})
            files.write(files.root() / BOOKMARK, kept.model_dump_json())


def _bookmark() -> Bookmark:
    try:
        return Bookmark.model_validate_json((files.root() / BOOKMARK).read_bytes())
    except (FileNotFoundError, ValidationError):
        return Bookmark()


def _changes(mark: Bookmark) -> Iterator[tuple[str, Event]]:
    with connections.reading() as connection:
        for number, commands in connection.execute(
            QUERY, {"since": mark.since, "worded": history.WORDED}
        ):
            if (key := f"change {number}") not in mark.told:
                change = history.change(connection, number)
                yield key, (change.at, change.by, f"{_describe(change, commands or [])} ({key})")


def _describe(change: history.PastChange, commands: list[str]) -> str:
    effects = "; ".join(map(str, change.effects))
    what = change.summary if re.match(history.WORDED, change.summary) else ", ".join(commands)
    return shorten(redact(": ".join(filter(None, [what, effects]))), 400, placeholder=" …")


def _pages(since: datetime) -> Iterator[tuple[str, Event]]:
    """A refresh that goes live unattended is routine, and gets no line."""
    for revision in Revision.objects.filter(at__gt=since).exclude(request=None):
        verb = "Published" if revision.cause == Cause.APPROVAL else revision.get_cause_display()
        what = f"{verb} the page {revision.publication_id} (revision {revision.number})"
        yield str(revision), (revision.at, revision.by, what)
    for page in Publication.objects.filter(live=None, changed_at__gt=since):
        what = f"Unpublished the page {page.slug}"
        yield f"{what} after {page.last}", (page.changed_at, page.changed_by, what)


def _cleanups(since: datetime) -> Iterator[tuple[str, Event]]:
    """A run deletes in batches, so its line waits for its end."""
    for run in Run.objects.filter(started_at__gt=since).exclude(result=Result.RUNNING):
        gone = [
            history.Effect(table=t, action="deleted", rows=n) for t, n in run.deleted.items() if n
        ]
        if gone:
            what = f"Cleanup policy {run.policy_id}: {'; '.join(map(str, gone))}"
            what += f" (change {run.change})" if run.change else ""
            yield str(run), (run.started_at, run.by, what)
