"""What an import is asked to do, for one table or for a table from each sheet."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import PurePosixPath
from typing import Annotated, BinaryIO, Self

from pydantic import BaseModel, Field, model_validator

from apps.core import hints, inputs
from apps.core.errors import InvalidInput, Refusal
from apps.core.inputs import Display, Given
from apps.core.postgres import Connection
from apps.tables import catalog
from apps.tables.catalog import Table
from apps.tables.importing.remembered import Remembered, recall
from apps.tables.names import TableName, parse_app, quote_identifier
from apps.tables.reading import ReadOptions, sheet_names
from apps.tables.reading.columns import name_columns

MAX_SHEETS = 50
_EXTENSIONS = {".csv", ".tsv", ".txt", ".json", ".jsonl", ".xlsx", ".xls", ".ods", ".parquet"}

AddColumns = Annotated[bool, Field(title="Add the columns that the table lacks")]
Widen = Annotated[bool, Field(title="Widen columns that are too narrow")]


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


class ImportOptions(BaseModel, frozen=True, extra="forbid", defer_build=True):
    """For one table. Every edge offers the fields that have a title: see `apps.core.inputs`."""

    table: TableName
    #: By name or by header. By default, the table's own.
    key: Annotated[tuple[str, ...], Display(metavar="COLUMN")] = Field(
        (), title="Key", description="The columns to update rows by."
    )
    append: bool = Field(False, title="Add the rows")
    replace: bool = Field(False, title="Replace the table")
    add_columns: AddColumns = False
    widen: Widen = False
    delete_missing: bool = Field(False, title="Delete the rows that the file lacks")
    forget: bool = Field(False, title="Ignore how the last file was read")
    reading: ReadOptions = ReadOptions()
    #: Whether `reading` may name a column that the file lacks, as an API's records may for a time.
    columns_are_optional: bool = Field(False, exclude=True)

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        append, replace, key, delete = map(
            hints.option, ("append", "replace", "key", "delete_missing")
        )
        if self.append and (self.replace or self.key):
            message = f"{append} adds every row, so it cannot go with {replace} or {key}."
            raise InvalidInput(message, field="append")
        if self.delete_missing and (self.append or self.replace):
            message = (
                f"{delete} is for an update by key, so it cannot go with {append} or {replace}."
            )
            raise InvalidInput(message, field="delete_missing")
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

    @classmethod
    def into(cls, table: TableName, given: Given) -> Self:
        return inputs.build(cls, given | {"table": table})

    def destination(self, connection: Connection) -> "Destination":
        table = catalog.find(connection, self.table)
        if table and table.kind != "table":
            raise Refusal(f"{table.name} is a {table.kind}. Import into a table.", field="table")
        remembered = recall(connection, table)
        if table is None:
            mode = ImportMode.CREATE
        elif self.replace:
            mode = ImportMode.SWAP if catalog.is_plain(connection, table) else ImportMode.REFILL
        elif self.append:
            mode = ImportMode.APPEND
        elif self.key or remembered.key:
            mode = ImportMode.MERGE
        else:
            raise Refusal(
                f"{table.name} exists already. To update it, name the column that identifies a row "
                f"({hints.option('key')}). Or add the rows ({hints.option('append')}), or start "
                f"afresh ({hints.option('replace')}).",
                code="table_exists",
                field="key",
            )
        return Destination(self, table, mode, remembered)


@dataclass(frozen=True)
class Destination:
    """An import's table as it was before the file was read."""

    options: ImportOptions
    table: Table | None
    mode: ImportMode
    remembered: Remembered


def table_names(sheets: Sequence[str]) -> dict[str, str]:
    """By sheet, a name in lower snake case that no other has."""
    paths = map(PurePosixPath, sheets)
    bare = [
        path.stem if path.suffix.lower() in _EXTENSIONS else sheet
        for sheet, path in zip(sheets, paths, strict=True)
    ]
    return dict(zip(sheets, name_columns(bare), strict=True))


def options_for_sheets(
    file: BinaryIO, name: str, app: str, chosen: Sequence[str], given: Given
) -> list[ImportOptions]:
    """For every sheet, or for those `chosen`, each as SHEET or SHEET=TABLE.

    A column that is `given` as TABLE.COLUMN is only that table's.
    """
    app = quote_identifier(parse_app(app))
    if not file.seekable():
        raise Refusal("Several sheets cannot be read from a pipe. Save them as a file first.")
    known = table_names(sheet_names(file, name))
    if not known:
        way_out = f"Name its table with {hints.option('table')}, in place of {hints.option('app')}."
        raise Refusal(f"{name} has no sheets. {way_out}", field="app")
    pairs = [_choose(each, known, name) for each in chosen] or list(known.items())
    tables = [(sheet, TableName.parse(f"{app}.{to}")) for sheet, to in pairs]
    names = [table.name for _, table in tables]
    return [_for_sheet(ImportOptions.into(table, given), sheet, names) for sheet, table in tables]


def _choose(text: str, known: Mapping[str, str], name: str) -> tuple[str, str]:
    sheets = {sheet.casefold(): sheet for sheet in known}
    if sheet := sheets.get(text.casefold()):
        return sheet, known[sheet]
    wanted, _, table = text.rpartition("=")
    if sheet := sheets.get(wanted.strip().casefold()):
        return sheet, table.strip()
    raise Refusal(f"{name} has no sheet {wanted or text}. It has {', '.join(known)}.")


def _for_sheet(options: ImportOptions, sheet: str, names: list[str]) -> ImportOptions:
    def own(column: str) -> str:
        """Empty if it is another table's."""
        prefix, dot, rest = column.partition(".")
        return column if not dot or prefix not in names else rest * (prefix == options.table.name)

    def among(choices: Mapping[str, str]) -> dict[str, str]:
        return {own(column): value for column, value in choices.items() if own(column)}

    given = options.reading
    reading = {
        "sheet": sheet,
        "types": among(given.types),
        "rename": among(given.rename),
        "skip": tuple(filter(None, map(own, given.skip))),
    }
    key = tuple(filter(None, map(own, options.key)))
    return options.model_copy(update={"key": key, "reading": given.model_copy(update=reading)})
