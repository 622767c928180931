"""The backups that an installation knows of. The operator writes this; the Console may read it."""

from contextlib import suppress
from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path

from pydantic import BaseModel, TypeAdapter, computed_field

from apps.backups.manifest import Missing, Trashed
from apps.core.errors import NotFound
from apps.core.home import Home
from apps.core.surfaces import Account
from apps.stack import layout
from apps.stack.layout import ManagedPath


class Reason(StrEnum):
    COMMAND = "command"
    CONSOLE = "console"
    SCHEDULE = "schedule"
    UPGRADE = "upgrade"


class Entry(BaseModel):
    path: Path
    created_at: datetime
    reason: Reason
    bytes: int
    tables: int
    rows: int
    notes: list[str]
    pinned: bool = False
    checked_at: datetime | None = None
    #: What that check found.
    problems: list[str] = []
    app_tables: list[str] = []
    trash: list[Trashed] = []
    missing: list[Missing] = []

    @property
    def passed(self) -> bool:
        """Its last check, that is. `Listed` also knows whether its file is still there."""
        return self.checked_at is not None and not self.problems

    @property
    def lacks(self) -> str:
        return " and ".join(each.section for each in self.missing)

    @property
    def trash_ids(self) -> set[int]:
        return {each.id for each in self.trash}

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


class Listed(Entry):
    """An entry, with the state of its file just now."""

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


_ENTRIES = TypeAdapter(list[Entry])


def shelf(home: Home) -> Path:
    """Where the installation keeps its own archives. Only the operator can enter."""
    return home.root / "backups"


def records(home: Home) -> Path:
    """What the Console may know about them."""
    return home.root / "var" / "backups"


def write_record(home: Home, name: str, content: bytes) -> None:
    place = ManagedPath(records(home) / name, Account.OPERATOR, Account.CONSOLE, 0o640)
    layout.write(home, place, content)


def entries(home: Home) -> list[Entry]:
    """The newest first."""
    try:
        return _ENTRIES.validate_json((records(home) / "ledger.json").read_bytes())
    except FileNotFoundError:
        return []


def listing(home: Home) -> list[Listed]:
    """For the operator, since nobody else can look at the files."""
    return [_listed(each) for each in entries(home)]


def _listed(entry: Entry) -> Listed:
    """A check says nothing of a file that has been written to since."""
    listed = Listed(**dict(entry), file=file_state(entry))
    with suppress(OSError):
        if entry.checked_at and entry.path.stat().st_mtime > entry.checked_at.timestamp():
            listed.checked_at = None
    return listed


def file_state(entry: Entry) -> FileState:
    try:
        size = entry.path.stat().st_size
    except (FileNotFoundError, NotADirectoryError):
        return FileState.GONE
    except OSError:
        return FileState.UNKNOWN
    return FileState.PRESENT if size == entry.bytes else FileState.CHANGED


def locate(home: Home, name: Path) -> Path:
    """The file at that path, or else the latest backup of that name."""
    namesakes = (each.path for each in entries(home) if each.path.name == str(name))
    return name.resolve() if name.exists() else next(namesakes, name.resolve())


def find(home: Home, name: Path) -> Entry:
    path = locate(home, name)
    for entry in entries(home):
        if entry.path == path:
            return entry
    raise NotFound(f"There is no backup {name}. `bulkhead backup list` shows those there are.")


def numbered(home: Home, number: int) -> Entry:
    for entry in entries(home):
        if entry.number == number:
            return entry
    raise NotFound("That backup is no longer kept. Choose another.")


def put(home: Home, entry: Entry) -> None:
    """The caller has the turn; see `activity.turn`."""
    replace(home, [entry, *(each for each in entries(home) if each.path != entry.path)])


def replace(home: Home, all_entries: list[Entry]) -> None:
    newest_first = sorted(all_entries, key=lambda each: each.created_at, reverse=True)
    write_record(home, "ledger.json", _ENTRIES.dump_json(newest_first, indent=2))
