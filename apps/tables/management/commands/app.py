from typing import Annotated

from django.conf import settings
from django_typer.management import command
from typer import Argument, FileBinaryRead, Option

from apps.core.commands import BulkheadCommand
from apps.core.terminal import Json, Yes, confirm, print_table, read_text, show, warn
from apps.tables import history, queries, rises, schema_files, screening
from apps.tables.names import parse_app

App = Annotated[str, Argument(help="The app, whose schema has the same name.")]


class Command(BulkheadCommand):
    help = "Keep an app's schema as code, in apps/APP/schema.sql in the workspace."

    @command()
    def apply(
        self,
        app: App,
        file: Annotated[FileBinaryRead | None, Option(help="Use this file instead.")] = None,
        dry_run: Annotated[
            bool, Option("--dry-run", help="Only show the plan and any drift.")
        ] = False,
        yes: Yes = False,
        json: Json = False,
    ) -> None:
        """Plan, confirm and apply schema.sql in one transaction. Example: bulkhead app apply crm"""
        app = parse_app(app)
        with file or schema_files.open_for(settings.HOME, app) as source:
            script = read_text(source, max_bytes=queries.MAX_SQL_LENGTH)
        by = self.begin()
        plan, change = schema_files.plan_schema(app, script, by=by), None
        notes = []
        if not plan.is_empty:
            warn(_describe(plan))
        if not (plan.is_empty or dry_run):
            confirm(f"Apply this to {app}?", yes=yes)
            mark = rises.latest()
            change = schema_files.apply_schema(plan, script, by=by)
            notes = screening.notes_since(mark)
        differs = plan.drift or (dry_run and not plan.is_empty)
        unchanged = "Nothing was changed." if differs else f"{app} is up to date."
        document = vars(plan) | {"applied": change is not None, "change": change, "notes": notes}
        outcome = f"Applied, as change {change}." if change else unchanged
        drifted = [schema_files.drift_report(app, plan.drift)] if plan.drift else []
        show(document, json, "\n".join([*drifted, outcome, *notes]))

    @command("history")
    def schema_history(
        self,
        app: Annotated[str | None, Argument(help="Only this app's.")] = None,
        limit: Annotated[int, Option(min=1, max=10_000)] = 50,
        json: Json = False,
    ) -> None:
        """List schema changes by any client. Example: bulkhead app history crm"""
        by = self.begin()
        changes = history.list_schema_changes(app and parse_app(app), limit=limit, by=by)
        rows = [(f"{c.at:%Y-%m-%d %H:%M}", c.by, c.command, c.object) for c in changes]
        show({"changes": changes}, json, lambda: print_table(["when", "who", "what", "on"], rows))


def _describe(plan: schema_files.SchemaPlan) -> str:
    copies = [f"{table} loses data, so a copy of it goes to the trash" for table in plan.copied]
    return "\n".join([plan.diff, *(f"* {line}" for line in (*plan.writes, *copies))]).strip()
