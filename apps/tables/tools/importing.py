"""The tool that imports a file."""

import io
from typing import Annotated, Any, BinaryIO, Literal

from pydantic import Field

from apps.agent import toolkit
from apps.core.errors import Refusal
from apps.core.jsonable import jsonable
from apps.tables import importing, proposals
from apps.tables.names import TableName
from apps.tables.reading import ReadOptions
from apps.tables.reading.options import Format
from apps.tables.tools import writes
from apps.tables.tools.writes import Changed, DryRun, TableArgument
from apps.workspace import downloads, file_masks, files


class Imported(Changed):
    table: str
    rows: int = 0
    columns: list[dict[str, Any]] = []
    notes: list[str] = []
    #: With `app`, the same of each table.
    tables: list[dict[str, Any]] = []


@toolkit.changes_data
def import_file(
    path: Annotated[str, Field(description="Such as uploads/leads.csv, or an absolute path.")],
    table: TableArgument = "",
    content: Annotated[
        str | None, Field(description="The text of a small file. `path` then only names it.")
    ] = None,
    key: Annotated[tuple[str, ...], Field(description="Update rows by these columns.")] = (),
    append: Annotated[bool, Field(description="Add to a table that exists.")] = False,
    replace: Annotated[bool, Field(description="Replace a table that exists.")] = False,
    add_columns: Annotated[bool, Field(description="Add the columns that it lacks.")] = False,
    widen: Annotated[bool, Field(description="Widen columns that are too narrow.")] = False,
    delete_missing: Annotated[bool, Field(description="Delete the rows that it lacks.")] = False,
    app: Annotated[str, Field(description="In place of `table`: a table for each sheet.")] = "",
    sheets: Annotated[
        tuple[str, ...], Field(description="With `app`: only these, as SHEET or SHEET=TABLE.")
    ] = (),
    sheet: str | None = None,
    delimiter: str | None = None,
    encoding: str | None = None,
    header_line: int | None = None,
    last_line: int | None = None,
    totals: Literal["keep", "skip"] | None = None,
    date_order: Literal["dmy", "mdy", "ymd"] | None = None,
    decimal: Literal[".", ","] | None = None,
    timezone: str | None = None,
    format: Format | None = None,
    types: Annotated[dict[str, str] | None, Field(description='As {"zip": "text"}.')] = None,
    rename: Annotated[dict[str, str] | None, Field(description="Header to column.")] = None,
    skip: tuple[str, ...] = (),
    forget: Annotated[bool, Field(description="Ignore how the last file was read.")] = False,
    dry_run: DryRun = False,
) -> Imported:
    """Load a CSV, workbook, JSON or Parquet file into a table, which is made if need be.

    Types and layout are worked out from the file, and a table remembers its key and options. Give
    those from `sheet` on only when needed, and ask the user rather than guess. With `app`, name a
    column as TABLE.COLUMN. Replacing or overwriting most of a large table waits for an admin, as
    with `write`.
    """
    if bool(table) == bool(app) or (sheet if app else sheets):
        raise Refusal("Give either `table` and perhaps `sheet`, or `app` and perhaps `sheets`.")
    options: dict[str, Any] = {
        "key": key,
        "append": append,
        "replace": replace,
        "add_columns": add_columns,
        "widen": widen,
        "delete_missing": delete_missing,
        "forget": forget,
        "reading": ReadOptions(
            sheet=sheet,
            delimiter=delimiter,
            encoding=encoding,
            header_line=header_line,
            last_line=last_line,
            totals=totals,
            date_order=date_order,
            decimal=decimal,
            timezone=timezone,
            format=format,
            types=types or {},
            rename=rename or {},
            skip=skip,
        ),
    }
    source, by = files.root() / path, toolkit.actor()
    if content is None:
        downloads.require_readable(source, by=by)

    def opened() -> BinaryIO:
        return files.open_ordinary(source) if content is None else io.BytesIO(content.encode())

    if table:
        orders = [importing.ImportOptions(table=TableName.parse(table), **options)]
    else:
        with opened() as file:
            orders = importing.orders_for_sheets(file, source.name, app, sheets, options)

    def load() -> list[importing.ImportedTable]:
        if content is None:
            return file_masks.import_file(source, orders, by=by)
        return importing.import_sheets(opened(), source.name, orders, by=by)

    def is_open() -> bool:
        return content is not None or file_masks.is_open(source, by=by)

    def as_proposal() -> proposals.ProposedImport:
        with opened() as file:
            return proposals.ProposedImport.of(file, source.name, orders, is_open=is_open())

    done = writes.attempt(load, as_proposal, dry_run=dry_run, shows_new_values=is_open)
    return _imported(done, orders, is_one=bool(table))


def _imported(
    done: list[importing.ImportedTable] | Changed,
    orders: list[importing.ImportOptions],
    *,
    is_one: bool,
) -> Imported:
    names = ", ".join(str(order.table) for order in orders)
    if isinstance(done, Changed):
        return Imported(table=names, **dict(done))
    summary, rows = " ".join(each.summary for each in done), sum(each.rows for each in done)
    if is_one:
        return Imported.model_validate(jsonable(done[0]) | {"summary": summary})
    return Imported(
        summary=summary, change=done[0].change, table=names, rows=rows, tables=jsonable(done)
    )
