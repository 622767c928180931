"""What an archive says about itself. Later releases must go on reading what earlier ones wrote."""

from datetime import datetime
from importlib import metadata

from django.utils import timezone
from pydantic import BaseModel

from apps.core.surfaces import Database
from apps.tables.names import TableName


class Tally(BaseModel, frozen=True):
    rows: int
    #: Of the rows, whatever their order.
    checksum: int


class Trashed(BaseModel, frozen=True):
    """A table that was in the trash."""

    #: As in `bulkhead table trash`. An installation never uses one twice.
    id: int
    app: str
    name: str
    #: Whether it is a copy, kept when the table was altered in a way that loses data.
    is_copy: bool
    at: datetime

    @property
    def table(self) -> TableName:
        return TableName(self.app, self.name)

    def __str__(self) -> str:
        what = "copied before an ALTER" if self.is_copy else "dropped or replaced"
        return f"{self.table}, {what} {timezone.localtime(self.at):%Y-%m-%d %H:%M %Z}"


class Missing(BaseModel, frozen=True):
    """A section that could not be saved."""

    section: str
    reason: str

    def __str__(self) -> str:
        return f"This backup lacks {self.section}. When it was made: {self.reason}"


class Apps(BaseModel, frozen=True):
    """What the dump of the app schemas needs from a superuser, before and after it is restored."""

    schemas: list[str]
    #: The schema of each.
    extensions: dict[str, str]
    #: The dump's entries that are not the narrow login's to make, as "CATALOG OID".
    reserved: list[str]
    #: Those that can be restored alone: no partitions, and nothing in the trash.
    tables: list[str] = []
    #: The newest first.
    trash: list[Trashed] = []


class Origin(BaseModel, frozen=True):
    """The part of a manifest that every release can read."""

    version: str
    postgres: int


class Manifest(Origin, frozen=True):
    created_at: datetime
    #: Every table, by its name as PostgreSQL quotes it.
    tables: dict[Database, dict[str, Tally]]
    apps: Apps
    #: What the databases took up on disk.
    database_bytes: int
    missing: list[Missing] = []

    @property
    def table_count(self) -> int:
        return sum(map(len, self.tables.values()))

    @property
    def row_count(self) -> int:
        return sum(tally.rows for tables in self.tables.values() for tally in tables.values())


def this_version() -> str:
    return metadata.version("bulkhead")
