"""What an import is asked to do, for one table or for a table from each sheet."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import PurePosixPath
from typing import Any, BinaryIO, Self

from pydantic import BaseModel, ConfigDict, model_validator

from apps.core.errors import Refusal
from apps.core.postgres import Connection
from apps.tables import catalog
from apps.tables.catalog import Table
from apps.tables.importing.remembered import Remembered, recall
from apps.tables.names import TableName, parse_app, quote_identifier
from apps.tables.reading import ReadOptions, sheet_names
from apps.tables.reading.columns import name_columns


class ImportMode(Enum):
    CREATE = auto()
    APPEND = auto()
    MERGE = auto()
    #: Replace the table by a new one, and put the old one in the trash.
    SWAP = auto()
    #: Replace only the rows, because more than an import has gone into the table's design.
    REFILL = auto()

    @property
    def makes_table(self) -> bool:
        return self in (ImportMode.CREATE, ImportMode.SWAP)

    def types_to_fit(self, table: Table | None) -> dict[str, str] | None:
        if table is None or self is ImportMode.SWAP:
            return None
        return {column.name: column.stored_type for column in table.columns}


class ImportOptions(BaseModel):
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

    def target(self, connection: Connection) -> "Destination":
        table = catalog.find(connection, self.table)
        return Destination(self, table, self.mode_for(connection, table), recall(connection, table))

    def mode_for(self, connection: Connection, table: Table | None) -> ImportMode:
        if table is None:
            return ImportMode.CREATE
        if table.kind != "table":
            raise Refusal(f"{table.name} is a {table.kind}. Import into a table.")
        if self.replace:
            return ImportMode.SWAP if catalog.is_plain(connection, table) else ImportMode.REFILL
        if self.append:
            return ImportMode.APPEND
        if self.key or recall(connection, table).key:
            return ImportMode.MERGE
        raise Refusal(
            f"{table.name} exists already. To update it, name the column that identifies a row "
            "(--key). Or add the rows (--append), or start afresh (--replace)."
        )


@dataclass(frozen=True)
class Destination:
    """An order, and its table as that was before the file was read."""

    order: ImportOptions
    table: Table | None
    mode: ImportMode
    remembered: Remembered


MAX_SHEETS = 50

_EXTENSIONS = {".csv", ".tsv", ".txt", ".json", ".jsonl", ".xlsx", ".xls", ".ods", ".parquet"}


def table_names(sheets: Sequence[str]) -> dict[str, str]:
    """By sheet, a name in lower snake case that no other has."""
    paths = map(PurePosixPath, sheets)
    bare = [
        path.stem if path.suffix.lower() in _EXTENSIONS else sheet
        for sheet, path in zip(sheets, paths, strict=True)
    ]
    return dict(zip(sheets, name_columns(bare), strict=True))


def orders_for_sheets(
    file: BinaryIO, name: str, app: str, chosen: Sequence[str], options: Mapping[str, Any]
) -> list[ImportOptions]:
    """An order for every sheet, or for those `chosen`, each as SHEET or SHEET=TABLE.

    `options` are an order's, less its table. A column given as TABLE.COLUMN is only that table's.
    """
    app = quote_identifier(parse_app(app))
    if not file.seekable():
        raise Refusal("Several sheets cannot be read from a pipe. Save them as a file first.")
    known = table_names(sheet_names(file, name))
    if not known:
        raise Refusal(f"{name} has no sheets. Name its table with --table, in place of --app.")
    pairs = [_choose(each, known, name) for each in chosen] or list(known.items())
    orders = [
        (sheet, ImportOptions(table=TableName.parse(f"{app}.{to}"), **options))
        for sheet, to in pairs
    ]
    names = [order.table.name for _, order in orders]
    return [_for_sheet(order, sheet, names) for sheet, order in orders]


def _choose(text: str, known: Mapping[str, str], name: str) -> tuple[str, str]:
    sheets = {sheet.casefold(): sheet for sheet in known}
    if sheet := sheets.get(text.casefold()):
        return sheet, known[sheet]
    wanted, _, table = text.rpartition("=")
    if sheet := sheets.get(wanted.strip().casefold()):
        return sheet, table.strip()
    raise Refusal(f"{name} has no sheet {wanted or text}. It has {', '.join(known)}.")


def _for_sheet(order: ImportOptions, sheet: str, names: list[str]) -> ImportOptions:
    def own(column: str) -> str:
        """Empty if it is another table's."""
        prefix, dot, rest = column.partition(".")
        return column if not dot or prefix not in names else rest * (prefix == order.table.name)

    def among(options: Mapping[str, str]) -> dict[str, str]:
        return {own(column): value for column, value in options.items() if own(column)}

    given = order.reading
    reading = {
        "sheet": sheet,
        "types": among(given.types),
        "rename": among(given.rename),
        "skip": tuple(filter(None, map(own, given.skip))),
    }
    key = tuple(filter(None, map(own, order.key)))
    return order.model_copy(update={"key": key, "reading": given.model_copy(update=reading)})
