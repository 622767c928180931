"""The tool that imports a file, or a connector's records."""

import io
import tempfile
from typing import Annotated, Any, BinaryIO

from pydantic import Field

from apps.agent import toolkit
from apps.connectors.importing import for_records, import_from_connector
from apps.connectors.paging import Paging, parse_paging
from apps.connectors.tools import PagingArgument
from apps.core import inputs
from apps.core.errors import Refusal
from apps.core.inputs import FieldsOf, Given
from apps.core.jsonable import jsonable
from apps.tables import importing, proposals
from apps.tables.importing import ImportOptions
from apps.tables.names import TableName
from apps.tables.tools import writes
from apps.tables.tools.writes import Changed
from apps.workspace import file_masks, files


class ImportResult(Changed):
    table: str
    #: Neither is sent while nothing has changed.
    rows: int | None = None
    columns: list[dict[str, Any]] | None = None
    #: With `app`, the same of each table.
    tables: list[dict[str, Any]] = []


@toolkit.calls_outside
@inputs.as_parameters
def import_file(
    path: str,
    table: str = "",
    content: str | None = None,
    app: str = "",
    sheets: Annotated[tuple[str, ...], Field(description="SHEET or SHEET=TABLE")] = (),
    connector: str = "",
    paging: PagingArgument = None,
    *,
    given: Annotated[Given, FieldsOf(ImportOptions)],
    dry_run: bool = False,
) -> ImportResult:
    """Load a file, `content`, or a `connector`'s JSON at `path` (all pages) into `table`
    (APP.NAME), or each sheet into `app`. Other options are detected: give one when a refusal asks,
    and ask the user rather than guess.
    """
    if connector or paging:
        if not (connector and table) or app or sheets or content is not None:
            raise Refusal("Give `connector` with `path` and `table`, and no `app` or `content`.")
        options = ImportOptions.into(TableName.parse(table), given)
        return _from_connector(connector, path, parse_paging(paging), options, dry_run=dry_run)
    if bool(table) == bool(app) or (given.get("sheet") if app else sheets):
        raise Refusal("Give either `table` and perhaps `sheet`, or `app` and perhaps `sheets`.")
    return _from_file(path, content, table, app, sheets, given, dry_run=dry_run)


def _from_file(
    path: str,
    content: str | None,
    table: str,
    app: str,
    sheets: tuple[str, ...],
    given: Given,
    *,
    dry_run: bool,
) -> ImportResult:
    source = toolkit.source_file(path) if content is None else files.root() / path
    by = toolkit.actor()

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


def _from_connector(
    connector: str, path: str, paging: Paging, options: ImportOptions, *, dry_run: bool
) -> ImportResult:
    """A proposal holds the records as they were fetched, so approval calls nothing."""
    by, label = toolkit.actor(), toolkit.highest_read() if paging.body else None
    with tempfile.TemporaryFile() as records:

        def load() -> list[importing.ImportedTable]:
            source = (connector, path, paging)
            return [import_from_connector(*source, options, by=by, label=label, records=records)]

        def as_proposal() -> proposals.ProposedImport:
            records.seek(0)
            name, orders = f"{connector} {path}"[:255], [for_records(options)]
            proposed = proposals.ProposedImport.of(records, name, orders, is_open=False)
            return proposed.model_copy(update={"origin": "connector"})

        done = writes.attempt(load, as_proposal, dry_run=dry_run, shows_new_values=lambda: False)
    return _imported(done, [options], is_one=True)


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
