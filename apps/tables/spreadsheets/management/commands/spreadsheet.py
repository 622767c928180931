from typing import Annotated

from django_typer.management import command
from typer import Argument, Option

from apps.console.tokens.actions import DEFAULT_DAYS
from apps.core.actions import agreed
from apps.core.commands import BulkheadCommand
from apps.core.terminal import Json, print_table, show
from apps.tables.names import TableName
from apps.tables.spreadsheets import actions
from apps.tables.spreadsheets.models import SpreadsheetAddress


class Command(BulkheadCommand):
    help = "Manage the addresses from which spreadsheets fetch a table or a query."

    @command()
    def create(
        self,
        table: Annotated[str, Argument(help="APP.NAME")] = "",
        query: Annotated[str, Option(help="SQL, in place of a table.")] = "",
        title: Annotated[str, Option(help="What it is for.")] = "",
        confidential: Annotated[
            bool, Option("--confidential", help="Show confidential columns too.")
        ] = False,
        days: Annotated[int, Option(help="Until it expires.")] = DEFAULT_DAYS,
        json: Json = False,
    ) -> None:
        """Make an address, and show it once. Example: bulkhead spreadsheet create crm.deals"""
        by, name = self.begin(agent_may=False), TableName.parse(table) if table else None
        issued = actions.create_address(name, query, title, confidential, days, by=by)
        text = f"Address {issued.address.pk}, shown only now:\n{issued.url}\n{issued.note}"
        facts = {"url": issued.url, "closed": issued.closed}
        show(_describe(issued.address) | facts, json, text.strip())

    @command("list")
    def list_addresses(self, json: Json = False) -> None:
        """List the addresses, without their secrets. Example: bulkhead spreadsheet list"""
        found = list(map(_describe, actions.list_addresses(by=self.begin(agent_may=False))))
        keys = ["id", "title", "state", "maker", "confidential", "expires_at", "last_used_at"]
        rows = [[each[key] for key in [*keys, "fault"]] for each in found]
        headers = [*keys[:-2], "expires", "used", "fault"]
        show({"addresses": found}, json, lambda: print_table(headers, rows))

    @command()
    def revoke(self, number: int, json: Json = False) -> None:
        """End an address at once. Example: bulkhead spreadsheet revoke 3"""
        address = actions.revoke_address(number, by=self.begin(agent_may=False), confirm=agreed)
        show(_describe(address), json, f"Address {address.pk} is revoked.")


def _describe(address: SpreadsheetAddress) -> dict[str, object]:
    return {
        "id": address.pk,
        "title": address.title,
        "state": address.state,
        "table": address.table or None,
        "query": address.query or None,
        "columns": address.columns,
        "confidential": address.shows_confidential,
        "maker": address.maker_name,
        "expires_at": address.expires_at,
        "last_used_at": address.last_used_at,
        "fault": address.fault or None,
    }
