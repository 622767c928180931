from typing import Annotated

from typer import Option

from apps.core.commands import BulkheadCommand
from apps.core.terminal import Json
from apps.tables import querying, sessions
from apps.tables.terminal import Limit, Query, Timeout, query_text, show_result


class Command(BulkheadCommand):
    help = """Run SQL on the app tables. It only reads, unless you pass --write.

    Example: bulkhead sql 'select country, count(*) from crm.customers group by 1'
    """

    def handle(
        self,
        query: Query,
        write: Annotated[
            bool, Option("--write", help="Allow changes, as one undoable change.")
        ] = False,
        limit: Limit = querying.DEFAULT_ROWS,
        timeout: Timeout = sessions.READ_SECONDS,
        json: Json = False,
    ) -> None:
        query = query_text(query)
        by = self.begin()
        if write:
            show_result(querying.write(query, by=by, limit=limit), json)
        else:
            show_result(querying.read(query, by=by, limit=limit, seconds=timeout), json)
