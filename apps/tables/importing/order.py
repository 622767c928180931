"""What the user asked an import to do, and what that means for the table as it is."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import Self

from pydantic import BaseModel, ConfigDict, model_validator

from apps.core.errors import Refusal
from apps.core.postgres import Connection
from apps.tables import catalog
from apps.tables.catalog import Table
from apps.tables.importing.remembered import Remembered, recall
from apps.tables.names import TableName
from apps.tables.reading import ReadOptions


class Mode(Enum):
    CREATE = auto()
    APPEND = auto()
    MERGE = auto()
    #: Replace the table by a new one, and put the old one in the trash.
    SWAP = auto()
    #: Replace only the rows, because more than an import has gone into the table's design.
    REFILL = auto()

    @property
    def makes_table(self) -> bool:
        return self in (Mode.CREATE, Mode.SWAP)

    def types_to_fit(self, table: Table | None) -> dict[str, str] | None:
        if table is None or self is Mode.SWAP:
            return None
        return {column.name: column.stored_type for column in table.columns}


class Order(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    table: TableName
    #: The columns that identify a row, by name or by header. By default, the table's own.
    key: tuple[str, ...] = ()
    append: bool = False
    replace: bool = False
    add_columns: bool = False
    #: Give a column a wider type if the file's values do not fit the one that it has.
    widen: bool = False
    #: With a key: delete the rows that the file lacks.
    delete_missing: bool = False
    #: Read the file as if it were the table's first.
    forget: bool = False
    reading: ReadOptions = ReadOptions()

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        if self.append and (self.replace or self.key):
            raise Refusal("--append adds every row, so it cannot go with --replace or --key.")
        if self.delete_missing and (self.append or self.replace):
            raise Refusal(
                "--delete-missing is for an update by key, so it cannot go with --append or "
                "--replace."
            )
        return self

    def __str__(self) -> str:
        parts = {
            str(self.table): True,
            "replacing it": self.replace,
            f"by {', '.join(self.key)}": self.key,
            "widening its columns": self.widen,
            "deleting the rows that the file lacks": self.delete_missing,
        }
        return ", ".join(text for text, applies in parts.items() if applies)

    def target(self, connection: Connection) -> "Target":
        table = catalog.find(connection, self.table)
        return Target(self, table, self.mode_for(connection, table), recall(connection, table))

    def mode_for(self, connection: Connection, table: Table | None) -> Mode:
        if table is None:
            return Mode.CREATE
        if table.kind != "table":
            raise Refusal(f"{table.name} is a {table.kind}. Import into a table.")
        if self.replace:
            return Mode.SWAP if catalog.is_plain(connection, table) else Mode.REFILL
        if self.append:
            return Mode.APPEND
        if self.key or recall(connection, table).key:
            return Mode.MERGE
        raise Refusal(
            f"{table.name} exists already. To update it, name the column that identifies a row "
            "(--key). Or add the rows (--append), or start afresh (--replace)."
        )


@dataclass(frozen=True)
class Target:
    """An order, and its table as that was before the file was read."""

    order: Order
    table: Table | None
    mode: Mode
    remembered: Remembered
