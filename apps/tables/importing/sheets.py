"""Naming a table for each sheet of a workbook, or each file of a zip."""

from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath
from typing import Any, BinaryIO

from apps.core.errors import Refusal
from apps.tables.importing.order import Order
from apps.tables.names import TableName, parse_app, quote_identifier
from apps.tables.reading import sheet_names
from apps.tables.reading.inference.names import name_columns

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
) -> list[Order]:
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
        (sheet, Order(table=TableName.parse(f"{app}.{to}"), **options)) for sheet, to in pairs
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


def _for_sheet(order: Order, sheet: str, names: list[str]) -> Order:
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
