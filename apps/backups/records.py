"""The list of backups, in a file that the operator writes and the Console reads."""

import os
from contextlib import AbstractContextManager, suppress
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path

from pydantic import BaseModel, TypeAdapter, computed_field

from apps.backups.archive import BackedUpTrash, MissingSection
from apps.core import hints
from apps.core.errors import NotFound, Refusal
from apps.core.home import Home
from apps.core.locks import file_lock
from apps.core.surfaces import Account
from apps.stack import layout
from apps.stack.layout import ManagedPath
from apps.tables.names import TableName

INDEX = "ledger.json"


class BackupReason(StrEnum):
    COMMAND = "command"
    CONSOLE = "console"
    SCHEDULE = "schedule"
    UPGRADE = "upgrade"


class BackupRecord(BaseModel):
    path: Path
    created_at: datetime
    reason: BackupReason
    bytes: int
    tables: int
    rows: int
    notes: list[str]
    pinned: bool = False
    checked_at: datetime | None = None
    #: What that check found.
    problems: list[str] = []
    app_tables: list[str] = []
    trash: list[BackedUpTrash] = []
    missing: list[MissingSection] = []

    @property
    def passed(self) -> bool:
        """Its last check, that is. `ListedBackup` also knows whether its file is still there."""
        return self.checked_at is not None and not self.problems

    @property
    def lacks(self) -> str:
        return " and ".join(each.section for each in self.missing)

    @property
    def trash_ids(self) -> set[int]:
        return {each.id for each in self.trash}

    def copies_of(self, name: TableName) -> list[BackedUpTrash]:
        return [each for each in self.trash if each.table == name]

    def holds(self, name: TableName) -> bool:
        return str(name) in self.app_tables or bool(self.copies_of(name))

    @property
    def number(self) -> int:
        """What the Console calls it, since it may send the operator no path."""
        return int(f"{self.created_at.astimezone(UTC):%Y%m%d%H%M%S%f}")


class FileState(StrEnum):
    PRESENT = "present"
    GONE = "gone"
    #: It has another size than it was written with.
    CHANGED = "changed"
    UNKNOWN = "unknown"


class ListedBackup(BackupRecord):
    """A backup, with the state of its file just now."""

    file: FileState

    @computed_field  # type: ignore[prop-decorator]
    @property
    def status(self) -> str:
        """What is wrong with the file, or else "passed", "failed" or "unchecked"."""
        if self.file is not FileState.PRESENT:
            return self.file.value
        return "passed" if self.passed else "failed" if self.problems else "unchecked"

    @property
    def is_lost(self) -> bool:
        return self.file in (FileState.GONE, FileState.CHANGED)


_RECORDS = TypeAdapter(list[BackupRecord])


def archive_folder(home: Home) -> Path:
    """Where the installation keeps its own archives. Only the operator can enter."""
    return home.root / "backups"


def index_folder(home: Home) -> Path:
    """Where the list is kept."""
    return home.root / "var" / "backups"


def lock(home: Home) -> AbstractContextManager[None]:
    """Hold the lock that lets one backup, check or restore run at a time."""
    return file_lock(archive_folder(home) / ".lock")


def restore_marker(home: Home) -> Path:
    """It holds the id of the process that is restoring into `home`."""
    return home.root / ".restoring"


def refuse_unfinished_restore(home: Home) -> None:
    """What a restore left when it was killed must not pass for an installation."""
    if restore_marker(home).exists() and restore_marker(home).read_text() != str(os.getpid()):
        raise Refusal(
            f"A restore into {home.root} has not finished. If it was stopped, run "
            f"{hints.command('down')}, delete that folder and restore again."
        )


def load(home: Home) -> list[BackupRecord]:
    """The newest first."""
    try:
        return _RECORDS.validate_json((index_folder(home) / INDEX).read_bytes())
    except FileNotFoundError:
        return []


def listing(home: Home) -> list[ListedBackup]:
    """For the operator, since nobody else can look at the files."""
    return [_listed(each) for each in load(home)]


def _listed(entry: BackupRecord) -> ListedBackup:
    """A check says nothing of a file that has been written to since."""
    listed = ListedBackup(**dict(entry), file=file_state(entry))
    with suppress(OSError):
        if entry.checked_at and entry.path.stat().st_mtime > entry.checked_at.timestamp():
            listed.checked_at = None
    return listed


def file_state(entry: BackupRecord) -> FileState:
    try:
        size = entry.path.stat().st_size
    except (FileNotFoundError, NotADirectoryError):
        return FileState.GONE
    except OSError:
        return FileState.UNKNOWN
    return FileState.PRESENT if size == entry.bytes else FileState.CHANGED


def locate(home: Home, name: Path) -> Path:
    """The file at that path, or else the latest backup of that name."""
    namesakes = (each.path for each in load(home) if each.path.name == str(name))
    return name.resolve() if name.exists() else next(namesakes, name.resolve())


def find(home: Home, name: Path) -> BackupRecord:
    path = locate(home, name)
    for entry in load(home):
        if entry.path == path:
            return entry
    raise NotFound(f"There is no backup {name}. See {hints.command('backup list')}.", field="file")


def numbered(home: Home, number: int) -> BackupRecord:
    for entry in load(home):
        if entry.number == number:
            return entry
    raise NotFound("That backup is no longer kept. Choose another.")


def save(home: Home, entry: BackupRecord) -> None:
    """The caller holds `lock`."""
    save_all(home, [entry, *(each for each in load(home) if each.path != entry.path)])


def save_all(home: Home, all_entries: list[BackupRecord]) -> None:
    newest_first = sorted(all_entries, key=lambda each: each.created_at, reverse=True)
    index = ManagedPath(index_folder(home) / INDEX, Account.OPERATOR, Account.CONSOLE, 0o640)
    layout.write(home, index, _RECORDS.dump_json(newest_first, indent=2))
