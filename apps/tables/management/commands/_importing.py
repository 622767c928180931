"""`table import`, from a file or from a connector."""

from pathlib import Path
from typing import Annotated, Any

from django_typer.management import command
from typer import Argument, FileBinaryRead, Option

from apps.connectors import terminal as listing
from apps.connectors.paging import Paging
from apps.core.commands import BulkheadCommand
from apps.core.errors import Refusal
from apps.core.progress import progress_bar
from apps.core.terminal import Json, print_table, show, warn
from apps.tables import importing, terminal
from apps.tables.diffs.terminal import DryRun, show_dry_run
from apps.tables.names import TableName


class ImportCommand(BulkheadCommand):
    @command("import")
    def import_file(
        self,
        file: Annotated[FileBinaryRead | None, Argument(help=terminal.FILE_HELP)] = None,
        table: Annotated[str, Option(metavar="APP.NAME", help="It is made if need be.")] = "",
        app: Annotated[str, Option(help="In place of --table: a table for each sheet.")] = "",
        sheet: Annotated[
            list[str] | None, Option(help="The sheet. With --app, each as SHEET or SHEET=TABLE.")
        ] = None,
        key: Annotated[
            list[str] | None, Option(help="Update rows by this column. The table remembers it.")
        ] = None,
        append: terminal.Append = False,
        replace: terminal.Replace = False,
        add_columns: terminal.AddColumns = False,
        widen: terminal.Widen = False,
        delete_missing: Annotated[
            bool, Option("--delete-missing", help="Delete the rows whose key the file lacks.")
        ] = False,
        forget: Annotated[
            bool, Option("--forget", help="Ignore how the table's last file was read.")
        ] = False,
        format: terminal.Format = None,
        delimiter: terminal.Delimiter = None,
        encoding: terminal.Encoding = None,
        header_line: terminal.HeaderLine = None,
        last_line: terminal.LastLine = None,
        totals: terminal.Totals = None,
        date_order: terminal.DateOrder = None,
        decimal: terminal.DecimalMark = None,
        timezone: terminal.Timezone = None,
        types: terminal.Types = None,
        rename: terminal.Rename = None,
        skip: terminal.Skip = None,
        connector: listing.Connector = None,
        path: listing.Path = "",
        method: listing.Method = None,
        body: listing.Body = None,
        records: listing.Records = None,
        next: listing.Next = None,
        cursor_parameter: listing.CursorParameter = None,
        page_parameter: listing.PageParameter = None,
        offset_parameter: listing.OffsetParameter = None,
        ignore: listing.Ignore = None,
        one_page: listing.OnePage = False,
        max_pages: listing.MaxPages = None,
        dry_run: DryRun = False,
        json: Json = False,
    ) -> None:
        """Load a file. Example: bulkhead table import leads.csv --table crm.leads --key email"""
        paging, sheets = listing.paging(locals()), sheet or []
        if not (file or connector) or (file and (connector or path or paging != Paging())):
            raise Refusal(
                "Give either a FILE, or --connector NAME with --path and its paging options."
            )
        if bool(table) == bool(app) or (table and sheets[1:]) or (app and not file):
            raise Refusal(
                "Give either --table APP.NAME, or --app APP for several sheets of a file at once."
            )
        options: dict[str, Any] = {
            "key": tuple(key or ()),
            "append": append,
            "replace": replace,
            "add_columns": add_columns,
            "widen": widen,
            "delete_missing": delete_missing,
            "forget": forget,
            "reading": terminal.read_options(locals() | {"sheet": sheets[0] if sheets else None}),
        }
        orders = [importing.ImportOptions(table=TableName.parse(table), **options)] if table else []
        by = self.begin()
        if file and app:
            orders = importing.orders_for_sheets(file, Path(file.name).name, app, sheets, options)

        def run() -> list[importing.ImportedTable]:
            with progress_bar() as progress:
                if file:
                    name = Path(file.name).name
                    return importing.import_sheets(file, name, orders, by=by, progress=progress)
                # Imported here, because the HTTP client would slow every other use of this command.
                from apps.connectors.importing import import_reply

                return [
                    import_reply(connector or "", path, paging, orders[0], by=by, progress=progress)
                ]

        if dry_run:
            show_dry_run(run, by=by, as_json=json)
            return
        done = run()
        warn(*(f"{each.table}: " * bool(app) + note for each in done for note in each.notes))
        document = {"tables": done, "change": done[0].change} if app else done[0]
        show(document, json, lambda: _draw_import(done))


def _draw_import(done: list[importing.ImportedTable]) -> None:
    for each in done:
        rows = [(column.name, column.type, column.label) for column in each.columns]
        print_table(["column", "type", "label"], rows)
        print(f"\n{each.summary}", end=" " if each is done[-1] else "\n\n")
    print(f"`bulkhead undo {done[0].change}` takes {'them all' if done[1:] else 'it'} back.")
