"""Showing that a backup restores, in a scratch cluster that is thrown away."""

from contextlib import ExitStack
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from apps.backups import activity, archive, ledger
from apps.backups.activity import Activity
from apps.backups.databases import loading, scratch
from apps.core.errors import NotFound, Refusal
from apps.core.home import Home
from apps.core.progress import Progress, silent


@dataclass(frozen=True)
class Checked:
    ok: bool
    path: Path
    tables: int
    rows: int
    problems: list[str]
    notes: list[str]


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
        _record(home, path, found.problems)
    counts = reader.manifest.table_count, reader.manifest.row_count
    return Checked(not found.problems, path, *counts, found.problems, found.notes)


def _latest(home: Home) -> Path:
    for entry in ledger.entries(home):
        if entry.path.exists():
            return entry.path
    raise NotFound("There is no backup to check. Make one with `bulkhead backup create`.")


def _record(home: Home, path: Path, problems: list[str]) -> None:
    for entry in ledger.entries(home):
        if entry.path == path:
            entry.checked_at, entry.problems = datetime.now(UTC), problems
            ledger.put(home, entry)
