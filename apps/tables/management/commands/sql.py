from functools import partial
from typing import Annotated

from typer import Option

from apps.core.actors import Actor
from apps.core.commands import BulkheadCommand
from apps.core.errors import Refusal
from apps.core.terminal import Json, show
from apps.tables import connections, queries
from apps.tables.terminal import DryRun, Query, Timeout, query_text, show_dry_run, show_result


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
        dry_run: DryRun = False,
        propose: Annotated[
            bool, Option("--propose", help="Change nothing yet, and ask an admin to approve it.")
        ] = False,
        limit: Annotated[int | None, Option(help="The most rows to show (1,000).")] = None,
        timeout: Timeout = connections.READ_SECONDS,
        json: Json = False,
    ) -> None:
        query = query_text(query)
        if dry_run and not write:
            raise Refusal("--dry-run shows what a write would do. Add --write.")
        if propose and not write:
            raise Refusal("--propose asks for approval of a write. Add --write.")
        by, rows = self.begin(), queries.DEFAULT_ROWS if limit is None else limit
        action = partial(queries.write_sql, query, by=by, limit=rows)
        if dry_run:
            show_dry_run(action, by=by, as_json=json, limit=limit)
        elif propose:
            _propose(query, by, json)
        elif write:
            show_result(action(), json)
        else:
            show_result(queries.read_sql(query, by=by, limit=rows, seconds=timeout), json)


def _propose(query: str, by: Actor, as_json: bool) -> None:
    # Imported here, because they load the importer, which a query has no use for.
    from apps.console.approvals import workflow
    from apps.tables import proposals

    request = proposals.propose(proposals.ProposedSql(sql=query), by=by)
    document = request.summary() | {"change": None, "url": request.url}
    show(document, as_json, f"Nothing has changed yet. {workflow.status(request)}")
