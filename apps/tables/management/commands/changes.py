from typing import Annotated

from typer import Option

from apps.core.commands import BulkheadCommand
from apps.core.terminal import Json, print_table, show
from apps.tables import history
from apps.tables.names import TableName


class Command(BulkheadCommand):
    help = """List the changes that can be undone, newest first.

    Example: bulkhead changes --table crm.leads
    """

    def handle(
        self,
        table: Annotated[str | None, Option(metavar="APP.NAME", help="Only this table's.")] = None,
        conversation: Annotated[
            str | None, Option(metavar="ID", help="Only those of this MCP conversation.")
        ] = None,
        limit: Annotated[int, Option(min=1, max=10_000)] = 20,
        before: Annotated[int | None, Option(help="Only those before this id.")] = None,
        json: Json = False,
    ) -> None:
        by, name = self.begin(), TableName.parse(table) if table else None
        changes = history.list_changes(name, conversation, before, limit, by=by)
        rows = [(each.id, f"{each.at:%Y-%m-%d %H:%M}", each.by, _what(each)) for each in changes]
        show({"changes": changes}, json, lambda: print_table(["id", "when", "who", "what"], rows))


def _what(change: history.PastChange) -> str:
    if change.erased and not change.is_thinned:
        return "(erased)"
    return change.outcome + (f" ({change.state})" if change.state else "")
