"""`table import`, from a file or from a connector."""

from pathlib import Path
from typing import Annotated

from django_typer.management import command
from typer import Argument, FileBinaryRead, Option

from apps.connectors.paging import Paging
from apps.core import inputs
from apps.core.commands import BulkheadCommand
from apps.core.errors import Refusal
from apps.core.inputs import FieldsOf, Given
from apps.core.progress import progress_bar
from apps.core.terminal import Json, print_table, show, warn
from apps.tables import importing, terminal
from apps.tables.importing import ImportOptions
from apps.tables.names import TableName
from apps.tables.reading import ReadOptions
from apps.tables.terminal import DryRun, show_dry_run

API = "From a connector"

Writing = Annotated[Given, FieldsOf(ImportOptions, without=ReadOptions.model_fields)]
Reading = Annotated[Given, FieldsOf(ReadOptions, without=["sheet"], panel=terminal.READING_PANEL)]


class ImportCommand(BulkheadCommand):
    @command("import")
    @inputs.as_options
    def import_file(
        self,
        file: Annotated[FileBinaryRead | None, Argument(help=terminal.FILE_HELP)] = None,
        table: Annotated[str, Option(metavar="APP.NAME", help="It is made if need be.")] = "",
        app: Annotated[str, Option(help="In place of --table: a table for each sheet.")] = "",
        sheet: Annotated[
            list[str] | None, Option(help="The sheet. With --app, each as SHEET or SHEET=TABLE.")
        ] = None,
        *,
        writing: Writing,
        reading: Reading,
        connector: Annotated[
            str | None, Option(help="Read its JSON in place of a file.", rich_help_panel=API)
        ] = None,
        path: Annotated[
            str, Option(help="The first page, as /users?limit=100.", rich_help_panel=API)
        ] = "",
        listing: Annotated[Given, FieldsOf(Paging, panel=API)],
        dry_run: DryRun = False,
        json: Json = False,
    ) -> None:
        """Load a file. Example: bulkhead table import leads.csv --table crm.leads --key email"""
        paging, sheets = inputs.build(Paging, listing), sheet or []
        if not (file or connector) or (file and (connector or path or paging != Paging())):
            raise Refusal(
                "Give either a FILE, or --connector NAME with --path and its paging options."
            )
        if bool(table) == bool(app) or (table and sheets[1:]) or (app and not file):
            raise Refusal(
                "Give either --table APP.NAME, or --app APP for several sheets of a file at once."
            )
        given = writing | reading | {"sheet": sheets[0] if sheets else None}
        imports = [ImportOptions.into(TableName.parse(table), given)] if table else []
        by = self.begin()
        if file and app:
            imports = importing.options_for_sheets(file, Path(file.name).name, app, sheets, given)

        def run() -> list[importing.ImportedTable]:
            with progress_bar() as progress:
                if file:
                    name = Path(file.name).name
                    return importing.import_tables(
                        name, imports, file=file, by=by, progress=progress
                    )
                # Imported here, because the HTTP client would slow every other use of this command.
                from apps.agent import audit
                from apps.connectors.importing import import_from_connector

                call = {"name": connector, "method": paging.verb, "path": path}
                with audit.command(by, "call_connector", **call) as outcome:
                    source = (connector or "", path, paging)
                    done = import_from_connector(*source, imports[0], by=by, progress=progress)
                    outcome(f"Read the records of {connector}, for {done.table}.")
                return [done]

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
