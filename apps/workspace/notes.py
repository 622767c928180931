"""The agent's memory and its log of progress: Markdown lists that people may edit too.

`.memory.md` is what it is told at the start of every conversation. `progress.md` has a line for
each meaningful change, written from what PostgreSQL records anyway, whichever client made it.
An agent that is limited to some apps has a memory of its own, and no progress.
"""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from itertools import chain
from pathlib import Path
from textwrap import shorten

from django.utils import timezone
from pydantic import BaseModel, ValidationError

from apps.console.tokens.models import Token
from apps.core.actions import action
from apps.core.actors import Actor, StaffRole
from apps.core.errors import Refusal
from apps.core.locks import file_lock
from apps.publishing.models import Publication, Revision, RevisionCause
from apps.retention.models import CleanupResult, CleanupRun
from apps.store.credentials import redact, refuse_credentials
from apps.tables import connections, history
from apps.workspace import file_masks, files
from apps.workspace.files import MEMORY_FILE, PROGRESS_FILE
from apps.workspace.service import as_agent

MAX_MEMORY_BYTES = 64_000
MAX_NOTE_LENGTH = 4_000
#: Past these, the memory costs every conversation more than it is likely to be worth.
NOISY_NOTES, NOISY_CHARACTERS, NOISY_REPEATS = 100, 12_000, 3

_REQUEST = re.compile(r"\A\s*remember this\s*:", re.IGNORECASE)
_ITEM = re.compile(r"^(?:[-*+]|\d+[.)]) +(.+)", re.MULTILINE)

SHOWN_BYTES = 100_000

QUERY = Path(__file__).with_suffix(".sql").read_text()
BOOKMARK = ".progress.json"
#: A change is dated by its start and shows when it commits, so each look goes back this far.
OVERLAP = timedelta(hours=6)

#: A time, who acted and what they did.
ProgressLine = tuple[datetime, str, str]


class AgentMemory(BaseModel, frozen=True):
    text: str
    #: Why it is due for a clean-up, if it is. Nothing here ever does one.
    suggestion: str | None


@as_agent
def stored_memory(own: str = "") -> AgentMemory:
    path = files.root(own) / MEMORY_FILE
    text = files.read(path, max_bytes=MAX_MEMORY_BYTES) if path.exists() else ""
    return AgentMemory(text=text, suggestion=_suggestion(text))


@action("read the memory", limited=True)
def read_memory(*, by: Actor) -> AgentMemory:
    """A shell, or a conversation that was shown a column, may have noted its values."""
    found = stored_memory(files.own_folder(by))
    return found.model_copy(update={"text": file_masks.hide(found.text, by=by)})


def own_memories() -> dict[str, str]:
    """Unmasked, and so for admins: what each live agent that is limited has noted, by its name."""
    folders = {token.name: files.own_folder(token.as_agent) for token in Token.objects.live()}
    texts = {}
    for name in filter(folders.get, folders):
        try:
            texts[name] = stored_memory(folders[name]).text
        except Refusal as refusal:  # One agent's file must not close the page.
            texts[name] = str(refusal)
    return {name: text for name, text in texts.items() if text}


@action("add to the memory", role=StaffRole.MEMBER, limited=True)
def add_memory(text: str, *, by: Actor) -> str | None:
    """Return the suggestion of a clean-up, if one is due."""
    return append_memory(checked(_REQUEST.sub("", text)), files.own_folder(by)).suggestion


@as_agent
def append_memory(note: str, own: str = "") -> AgentMemory:
    path = files.root(own) / MEMORY_FILE
    # Half, so that the line ends and indents of what is written cannot pass the limit.
    if len((stored_memory(own).text + note).encode()) > MAX_MEMORY_BYTES // 2:
        raise Refusal(
            f"Nothing was saved: the memory is full, at {MAX_MEMORY_BYTES // 2:,} bytes. "
            f"Ask for a clean-up of {path}."
        )
    with files.refusing(path, "written"):
        path.parent.mkdir(parents=True, exist_ok=True)
    append(path, "Memory", [note])
    return stored_memory(own)


def _suggestion(text: str) -> str | None:
    items = Counter(" ".join(item.casefold().split()).rstrip(".") for item in _ITEM.findall(text))
    repeats = items.total() - len(items)
    if repeats >= NOISY_REPEATS:
        noise = f"{repeats} of the memory's notes repeat others"
    elif items.total() > NOISY_NOTES or len(text) > NOISY_CHARACTERS:
        noise = f"The memory has grown to {items.total():,} notes and {len(text):,} characters"
    else:
        return None
    return f"{noise}. It is due for a clean-up, which the agent does only when a person asks."


@action("read the progress")
def read_progress(*, by: Actor) -> str:
    update_progress()
    return file_masks.hide(stored_progress(), by=by)


@action("add to the progress", role=StaffRole.MEMBER)
def add_progress(text: str, *, by: Actor) -> None:
    append_progress(checked(text), by.name)


@as_agent
def append_progress(text: str, by: str) -> None:
    _write_progress([(timezone.now(), by, text)])


def _write_progress(events: Iterable[ProgressLine]) -> None:
    lines = [f"{timezone.localtime(at):%Y-%m-%d %H:%M}, {by}: {what}" for at, by, what in events]
    append(files.root() / PROGRESS_FILE, "Progress", lines)


@as_agent
def stored_progress() -> str:
    """The end of the file, from the start of a line."""
    path = files.root() / PROGRESS_FILE
    if not path.exists():
        return ""
    with files.open_ordinary(path) as file:
        if file.seek(max(0, file.seek(0, os.SEEK_END) - SHOWN_BYTES)):
            file.readline()
        return file.read().decode("utf-8-sig", errors="replace")


class ProgressBookmark(BaseModel):
    """Kept apart from progress.md, so that a line that someone deletes stays deleted."""

    since: datetime = datetime(1970, 1, 2, tzinfo=UTC)
    #: What has its line already, of all that is dated later.
    told: dict[str, datetime] = {}


@as_agent
def update_progress() -> None:
    """Add the lines that are due. The lock is against the MCP server, which does this too."""
    with file_lock(files.root()):
        mark, now = _bookmark(), timezone.now()
        events = dict(chain(_changes(mark), _pages(mark.since), _cleanups(mark.since)))
        new = {key: event for key, event in events.items() if key not in mark.told}
        if new:
            _write_progress(sorted(new.values()))
            since = max(mark.since, now - OVERLAP)
            told = mark.told | {key: event[0] for key, event in new.items()}
            kept = ProgressBookmark(
                since=since, told={key: at for key, at in told.items() if at > since}
            )
            files.write(files.root() / BOOKMARK, kept.model_dump_json())


def _bookmark() -> ProgressBookmark:
    try:
        return ProgressBookmark.model_validate_json((files.root() / BOOKMARK).read_bytes())
    except (FileNotFoundError, ValidationError):
        return ProgressBookmark()


def _changes(mark: ProgressBookmark) -> Iterator[tuple[str, ProgressLine]]:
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


def _pages(since: datetime) -> Iterator[tuple[str, ProgressLine]]:
    """A refresh that goes live unattended is routine, and gets no line."""
    for revision in Revision.objects.filter(at__gt=since).exclude(request=None):
        is_approval = revision.cause == RevisionCause.APPROVAL
        verb = "Published" if is_approval else revision.get_cause_display()
        what = f"{verb} the page {revision.publication_id} (revision {revision.number})"
        yield str(revision), (revision.at, revision.by, what)
    for page in Publication.objects.filter(live=None, changed_at__gt=since):
        what = f"Unpublished the page {page.slug}"
        yield f"{what} after {page.last}", (page.changed_at, page.changed_by, what)


def _cleanups(since: datetime) -> Iterator[tuple[str, ProgressLine]]:
    """A run deletes in batches, so its line waits for its end."""
    ended = CleanupRun.objects.exclude(result=CleanupResult.RUNNING)
    for run in ended.filter(started_at__gt=since):
        gone = [
            history.Effect(table=t, action="deleted", rows=n) for t, n in run.deleted.items() if n
        ]
        if gone:
            what = f"Cleanup policy {run.policy_id}: {'; '.join(map(str, gone))}"
            what += f" (change {run.change})" if run.change else ""
            yield str(run), (run.started_at, run.by, what)


def checked(text: str) -> str:
    text = text.strip()
    if not text:
        raise Refusal("Nothing was saved: the note is empty.")
    if len(text) > MAX_NOTE_LENGTH:
        raise Refusal(
            f"A note has at most {MAX_NOTE_LENGTH:,} characters. Put the rest in a file, and "
            "name it."
        )
    if "\0" in text or text != text.encode(errors="replace").decode():
        raise Refusal("Nothing was saved: the note is not UTF-8 text.")
    refuse_credentials(text)
    return text


def append(path: Path, heading: str, notes: list[str]) -> None:
    """Add an item for each note, and leave every byte that is there as it is."""
    items = "".join("- " + "\n  ".join(note.splitlines()) + "\n" for note in notes)
    with files.refusing(path, "written"), path.open("a+b") as file, file_lock(path):
        size = file.seek(0, os.SEEK_END)
        if size == 0:
            items = f"# {heading}\n\n{items}"
        elif os.pread(file.fileno(), 1, size - 1) != b"\n":
            items = f"\n{items}"
        file.write(items.encode())
        file.flush()
        os.fsync(file.fileno())
