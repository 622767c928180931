"""Showing that a backup restores, in a scratch cluster that is thrown away."""

from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from apps.backups import activity, archive, ledger
from apps.backups.activity import Activity
from apps.backups.databases import loading, scratch
from apps.backups.ledger import Entry, FileState
from apps.backups.manifest import Missing
from apps.core.errors import NotFound, Refusal
from apps.core.home import Home
from apps.core.progress import Progress, silent

_REPLACED = "Its file has been replaced by another backup."


@dataclass(frozen=True)
class Checked:
    ok: bool
    path: Path
    tables: int
    rows: int
    problems: list[str]
    notes: list[str]
    #: What was never in it.
    missing: list[Missing]


def check(home: Home, path: Path | None = None, progress: Progress = silent) -> Checked:
    """Without a `path`, the latest backup."""
    path = path or _latest(home)
    doing = Activity(title="Checking a backup")
    with activity.shown(home, doing, progress) as progress, ExitStack() as held:
        try:
            reader = held.enter_context(archive.reading(path, progress))
        except Refusal as refusal:
            _record(home, path, [str(refusal)])
            raise
        with scratch.running(home, reader.manifest, progress) as cluster:
            found = loading.load_all(cluster, reader, progress)
        saved = reader.manifest
        _record(home, path, found.problems, saved.created_at)
    counts = saved.table_count, saved.row_count
    return Checked(not found.problems, path, *counts, found.problems, found.notes, saved.missing)


def is_undamaged(home: Home, entry: Entry) -> bool:
    """Whether its file is still the one that was written. If not, it has failed its check."""
    if ledger.file_state(entry) is not FileState.PRESENT:
        return False
    try:
        with activity.refusing(), archive.reading(entry.path, silent) as reader:
            if reader.manifest.created_at == entry.created_at:
                return True
        problem = _REPLACED
    except Refusal as refusal:
        problem = str(refusal)
    with activity.turn(home):
        _record(home, entry.path, [problem])
    return False


def _latest(home: Home) -> Path:
    for entry in ledger.entries(home):
        if entry.path.exists():
            return entry.path
    raise NotFound("There is no backup to check. Make one with `bulkhead backup create`.")


def _record(home: Home, path: Path, problems: list[str], made: datetime | None = None) -> None:
    """`made` is when the file says that it was made, if it could be read."""
    for entry in ledger.entries(home):
        if entry.path == path and path.exists():
            entry.checked_at = datetime.now(UTC)
            entry.problems = problems if made in (None, entry.created_at) else [_REPLACED]
            ledger.put(home, entry)
