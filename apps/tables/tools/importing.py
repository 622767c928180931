"""The tool that imports a file."""

import io
from typing import Annotated, Any, BinaryIO

from pydantic import Field

from apps.agent import toolkit
from apps.core import inputs
from apps.core.errors import Refusal
from apps.core.inputs import FieldsOf, Given
from apps.core.jsonable import jsonable
from apps.tables import importing, proposals
from apps.tables.importing import ImportOptions
from apps.tables.names import TableName
from apps.tables.tools import writes
from apps.tables.tools.writes import Changed, DryRun, TableArgument
from apps.workspace import downloads, file_masks, files


class ImportResult(Changed):
    table: str
    rows: int = 0
    columns: list[dict[str, Any]] = []
    notes: list[str] = []
    #: With `app`, the same of each table.
    tables: list[dict[str, Any]] = []


@toolkit.changes_data
@inputs.as_parameters
def import_file(
    path: Annotated[str, Field(description="Such as uploads/leads.csv, or an absolute path.")],
    table: TableArgument = "",
    content: Annotated[
        str | None, Field(description="The text of a small file. `path` then only names it.")
    ] = None,
    app: Annotated[str, Field(description="In place of `table`: a table for each sheet.")] = "",
    sheets: Annotated[
        tuple[str, ...], Field(description="With `app`: only these, as SHEET or SHEET=TABLE.")
    ] = (),
    *,
    given: Annotated[Given, FieldsOf(ImportOptions)],
    dry_run: DryRun = False,
) -> ImportResult:
    """Load a CSV, workbook, JSON or Parquet file into a table, which is made if need be.

    Types and layout are worked out from the file, and a table remembers its key and options. Give
    those from `format` on only when needed, and ask the user rather than guess. With `app`, name a
    column as TABLE.COLUMN. Replacing or overwriting most of a large table waits for an admin, as
    with `write`.
    """
    if bool(table) == bool(app) or (given.get("sheet") if app else sheets):
        raise Refusal("Give either `table` and perhaps `sheet`, or `app` and perhaps `sheets`.")
    source = toolkit.source_file(path) if content is None else files.root() / path
    by = toolkit.actor()
    if content is None:
        downloads.require_readable(source, by=by)

    def opened() -> BinaryIO:
        return files.open_ordinary(source) if content is None else io.BytesIO(content.encode())

    if table:
        imports = [ImportOptions.into(TableName.parse(table), given)]
    else:
        with opened() as file:
            imports = importing.options_for_sheets(file, source.name, app, sheets, given)

    def load() -> list[importing.ImportedTable]:
        if content is None:
            return file_masks.import_file(source, imports, by=by)
        return importing.import_tables(source.name, imports, file=opened(), by=by)

    def is_open() -> bool:
        return content is not None or file_masks.is_open(source, by=by)

    def as_proposal() -> proposals.ProposedImport:
        with opened() as file:
            return proposals.ProposedImport.of(file, source.name, imports, is_open=is_open())

    done = writes.attempt(load, as_proposal, dry_run=dry_run, shows_new_values=is_open)
    return _imported(done, imports, is_one=bool(table))


def _imported(
    done: list[importing.ImportedTable] | Changed, imports: list[ImportOptions], *, is_one: bool
) -> ImportResult:
    names = ", ".join(str(each.table) for each in imports)
    if isinstance(done, Changed):
        return ImportResult(table=names, **dict(done))
    summary, rows = " ".join(each.summary for each in done), sum(each.rows for each in done)
    if is_one:
        return ImportResult.model_validate(jsonable(done[0]) | {"summary": summary})
    return ImportResult(
        summary=summary, change=done[0].change, table=names, rows=rows, tables=jsonable(done)
    )
