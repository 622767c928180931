"""The backups that an installation knows of. The operator writes this; the Console may read it."""

from datetime import UTC, datetime
from enum import StrEnum
from pathlib import Path

from pydantic import BaseModel, TypeAdapter

from apps.core.errors import NotFound
from apps.core.home import Home
from apps.core.surfaces import Account
from apps.stack import layout
from apps.stack.layout import Place

KEPT = 10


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

    @property
    def number(self) -> int:
        """What the Console calls it, since it may send the operator no path."""
        return int(f"{self.created_at.astimezone(UTC):%Y%m%d%H%M%S%f}")


_ENTRIES = TypeAdapter(list[Entry])


def shelf(home: Home) -> Path:
    """Where the installation keeps its own archives. Only the operator can enter."""
    return home.root / "backups"


def records(home: Home) -> Path:
    """What the Console may know about them."""
    return home.root / "var" / "backups"


def write_record(home: Home, name: str, content: bytes) -> None:
    place = Place(records(home) / name, Account.OPERATOR, Account.CONSOLE, 0o640)
    layout.write(home, place, content)


def entries(home: Home) -> list[Entry]:
    """The newest first."""
    try:
        return _ENTRIES.validate_json((records(home) / "ledger.json").read_bytes())
    except FileNotFoundError:
        return []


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
    _write(home, [entry, *(each for each in entries(home) if each.path != entry.path)])


def prune(home: Home) -> None:
    """Keep the last ten on the shelf and the pinned ones. A file elsewhere is never deleted."""
    known = entries(home)
    ours = [each for each in known if each.path.parent == shelf(home)]
    present = [each for each in ours if each.path.exists()]
    elsewhere = [each for each in known if each not in ours]
    for entry in _surplus(present):
        entry.path.unlink()
    dropped = _surplus(present) + _surplus(elsewhere)
    _write(home, [each for each in present + elsewhere if each not in dropped])


def _surplus(some: list[Entry]) -> list[Entry]:
    return [each for each in some if not each.pinned][KEPT:]


def _write(home: Home, all_entries: list[Entry]) -> None:
    newest_first = sorted(all_entries, key=lambda each: each.created_at, reverse=True)
    write_record(home, "ledger.json", _ENTRIES.dump_json(newest_first, indent=2))
