import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any, BinaryIO

from django_typer.management import command
from typer import Argument, FileBinaryRead, Option

from apps.core.commands import BulkheadCommand
from apps.core.errors import Refusal
from apps.core.progress import progress_bar
from apps.core.terminal import Json, Yes, confirm, print_table, show, warn
from apps.tables import (
    altering,
    catalog,
    erasing,
    exporting,
    importing,
    label_requests,
    labels,
    sessions,
    terminal,
    trash,
)
from apps.tables.names import ColumnName, TableName
from apps.tables.reading.options import ReadOptions, parse_types

Name = Annotated[str, Argument(metavar="APP.NAME")]


def fetching(help: str, *names: str) -> Any:
    return Option(*names, help=help, rich_help_panel="From a connector")


class Command(BulkheadCommand):
    help = "Import, export, label, drop and restore app tables."

    @command("import")
    def import_file(
        self,
        table: Annotated[str, Option(metavar="APP.NAME", help="It is made if need be.")],
        file: Annotated[
            FileBinaryRead | None, Argument(help="CSV, TSV, XLSX, JSON or JSON Lines; - for stdin.")
        ] = None,
        key: Annotated[list[str] | None, Option(help="Update rows by this column.")] = None,
        append: terminal.Append = False,
        replace: terminal.Replace = False,
        add_columns: terminal.AddColumns = False,
        format: terminal.Format = None,
        sheet: terminal.Sheet = None,
        delimiter: terminal.Delimiter = None,
        encoding: terminal.Encoding = None,
        header_line: terminal.HeaderLine = None,
        date_order: terminal.DateOrder = None,
        decimal: terminal.DecimalMark = None,
        timezone: terminal.Timezone = None,
        types: terminal.Types = None,
        connector: Annotated[str | None, fetching("Read its JSON in place of a file.")] = None,
        path: Annotated[str, fetching("The first page, as /users?limit=100.")] = "",
        records: Annotated[str | None, fetching("The list's field, as data.items.")] = None,
        next: Annotated[str | None, fetching("The field with the next address or cursor.")] = None,
        cursor_parameter: Annotated[str | None, fetching("Send the cursor in this.")] = None,
        page_parameter: Annotated[str | None, fetching("Count pages in this.")] = None,
        offset_parameter: Annotated[str | None, fetching("Count records in this.")] = None,
        one_page: Annotated[bool, fetching("Read the first page alone.", "--one-page")] = False,
        max_pages: Annotated[int | None, fetching("Refuse past this many (10,000).")] = None,
        json: Json = False,
    ) -> None:
        """Load a file. Example: bulkhead table import leads.csv --table crm.leads --key email"""
        options = {
            "format": format,
            "sheet": sheet,
            "delimiter": delimiter,
            "encoding": encoding,
            "header_line": header_line,
            "date_order": date_order,
            "decimal": decimal,
            "timezone": timezone,
            "types": parse_types(types or ()),
        }
        order = importing.Order(
            table=TableName.parse(table),
            key=tuple(key or ()),
            append=append,
            replace=replace,
            add_columns=add_columns,
            reading=ReadOptions.model_validate(options),
        )
        paging = {
            "records": records,
            "next": next,
            "cursor_parameter": cursor_parameter,
            "page_parameter": page_parameter,
            "offset_parameter": offset_parameter,
            "one_page": one_page,
            "max_pages": max_pages,
        }
        load = _loader(file, connector, path, paging)
        by = self.begin()
        with progress_bar() as progress:
            done = load(order, by=by, progress=progress)
        for note in done.notes:
            warn(note)
        show(done, json, lambda: _draw_import(done))

    @command()
    def export(
        self,
        name: Name,
        format: Annotated[str, Option(help="csv, xlsx or jsonl.")] = "csv",
        include_restricted: Annotated[bool, Option("--include-restricted")] = False,
    ) -> None:
        """Write a table to standard output. Example: bulkhead table export crm.leads > leads.csv"""
        if format == "xlsx" and sys.stdout.isatty():
            raise Refusal("A workbook is not text. Send it to a file, with > NAME.xlsx.")
        by = self.begin()
        export = exporting.prepare(
            TableName.parse(name), by=by, include_restricted=include_restricted
        )
        if export.left_out:
            warn(f"Left out, being restricted: {', '.join(export.left_out)}.")
        sys.stdout.buffer.writelines(export.chunks(format))

    @command("list")
    def list_tables(self, json: Json = False) -> None:
        """List the tables and views. Example: bulkhead table list"""
        self.begin()
        with sessions.reading() as connection:
            tables = catalog.tables(connection)
        keys = ["table", "kind", "columns", "estimated_rows"]
        rows = [(str(t.name), t.kind, len(t.columns), t.estimated_rows) for t in tables]
        document = {"tables": [dict(zip(keys, row, strict=True)) for row in rows]}
        show(document, json, lambda: print_table(keys, rows))

    @command()
    def describe(self, name: Name, json: Json = False) -> None:
        """Show the columns and their labels. Example: bulkhead table describe crm.leads"""
        self.begin()
        with sessions.reading() as connection:
            table = catalog.table(connection, TableName.parse(name))
        keys = ["name", "type", "label", "key"]
        rows = [(c.name, c.type, c.label, c.name in table.key) for c in table.columns]
        columns = [dict(zip(keys, row, strict=True)) for row in rows]
        document = {"table": str(table.name), "kind": table.kind, "columns": columns}
        show(document, json, lambda: print_table(keys, rows))

    @command()
    def label(
        self,
        name: Annotated[str, Argument(metavar="APP.NAME.COLUMN")],
        level: Annotated[str, Argument(help="public, internal, confidential or restricted.")],
        json: Json = False,
    ) -> None:
        """Label a column. Example: bulkhead table label crm.leads.salary confidential"""
        column, label = ColumnName.parse(name), labels.parse(level)
        request = label_requests.change(column, label, by=self.begin())
        waiting = request.pk if request else None
        document = {"column": str(column), "label": labels.current(column), "request": waiting}
        asked = f"Lowering a label needs an admin's approval. This is request {waiting}."
        show(document, json, asked if request else f"{column} is now {label}.")

    @command()
    def alter(
        self,
        name: Name,
        action: Annotated[str, Argument(help="What follows ALTER TABLE NAME.")],
        json: Json = False,
    ) -> None:
        """Alter a table, keeping a copy in the trash if that loses data.

        Example: bulkhead table alter crm.leads 'DROP COLUMN fax'
        """
        done = altering.alter(TableName.parse(name), action, by=self.begin())
        kept = f" A copy is in the trash: `bulkhead undo {done.change}`." if done.copied else ""
        show(done, json, f"Altered {done.table}.{kept}")

    @command()
    def drop(self, name: Name, yes: Yes = False, json: Json = False) -> None:
        """Move a table to the trash; it asks nothing. Example: bulkhead table drop crm.leads"""
        done = trash.drop(TableName.parse(name), by=self.begin())
        show(done, json, f"{done.table} is in the trash. `bulkhead table restore` brings it back.")

    @command()
    def restore(
        self,
        name: Name,
        new_name: Annotated[str | None, Option("--as", metavar="APP.NAME")] = None,
        entry: Annotated[int | None, Option("--id", help="If not the latest of that name.")] = None,
        json: Json = False,
    ) -> None:
        """Bring a table back. Example: bulkhead table restore crm.leads --as crm.old_leads"""
        target = TableName.parse(new_name) if new_name else None
        done = trash.restore(
            TableName.parse(name), by=self.begin(), new_name=target, entry_id=entry
        )
        show(done, json, "\n".join([f"Restored {done.table}.", *done.notes]))

    @command("trash")
    def list_trash(self, json: Json = False) -> None:
        """List the tables in the trash. Example: bulkhead table trash"""
        self.begin()
        with sessions.reading() as connection:
            entries = trash.entries(connection)
        keys = ["id", "table", "is_copy", "by", "at", "kept_until"]
        rows = [(e.id, str(e.table), e.is_copy, e.by, e.at, e.kept_until) for e in entries]
        document = {"trash": [dict(zip(keys, row, strict=True)) for row in rows]}
        show(document, json, lambda: print_table(keys, rows))

    @command()
    def erase(self, name: Name, yes: Yes = False, json: Json = False) -> None:
        """Erase a table's past for good. Example: bulkhead table erase crm.leads"""
        table, by = TableName.parse(name), self.begin(agent_may=False)
        confirm(f"Erase all that is kept of {table}'s past, for good?", yes=yes)
        erasing.erase_table(table, by=by)
        show({"erased": str(table)}, json, f"Erased the past of {table}.")


def _loader(
    file: BinaryIO | None, connector: str | None, path: str, paging: dict[str, Any]
) -> Callable[..., importing.Imported]:
    given = {name: value for name, value in paging.items() if value}
    if file and not (connector or path or given):
        return partial(importing.import_file, file, Path(file.name).name)
    if file or not connector:
        raise Refusal("Give either a FILE, or --connector NAME with --path and its paging options.")
    # Imported here, because the HTTP client would slow every other use of this command.
    from apps.connectors.importing import import_reply
    from apps.connectors.paging import Paging

    return partial(import_reply, connector, path, Paging.model_validate(given))


def _draw_import(done: importing.Imported) -> None:
    rows = [(column.name, column.type, column.label) for column in done.columns]
    print_table(["column", "type", "label"], rows)
    print(f"\n{done.summary} `bulkhead undo {done.change}` takes it back.")
