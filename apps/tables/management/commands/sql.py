import json as json_module
import sys
from dataclasses import replace
from decimal import Decimal
from typing import Annotated, Any

from typer import Argument, Option

from apps.core.commands import BulkheadCommand
from apps.core.terminal import Json, print_table, read_text, show, warn
from apps.tables import querying, sessions
from apps.tables.writing.values import RawJson


class Command(BulkheadCommand):
    help = """Run SQL on the app tables. It only reads, unless you pass --write.

    Example: bulkhead sql 'select country, count(*) from crm.customers group by 1'
    """

    def handle(
        self,
        query: Annotated[str, Argument(help="The SQL, or - to read it from standard input.")],
        write: Annotated[
            bool, Option("--write", help="Allow changes, as one undoable change.")
        ] = False,
        limit: Annotated[int, Option(help="The most rows to show.")] = querying.DEFAULT_ROWS,
        timeout: Annotated[
            float, Option(help="Seconds that a read may take.")
        ] = sessions.READ_SECONDS,
        json: Json = False,
    ) -> None:
        if query == "-":
            query = read_text(sys.stdin.buffer, most_bytes=querying.LONGEST_SQL)
        by = self.begin()
        result: querying.Result
        if write:
            result = querying.write(query, by=by, limit=limit)
        else:
            result = querying.read(query, limit=limit, seconds=timeout)
        if result.truncated:
            warn(f"Only the first {len(result.rows):,} rows are shown. --limit raises that.")
        document = replace(result, rows=_with_json_parsed(result.rows)) if json else result
        show(document, json, lambda: _draw(result))


def _with_json_parsed(value: Any) -> Any:
    if isinstance(value, RawJson):
        return json_module.loads(value, parse_float=Decimal)
    return [_with_json_parsed(item) for item in value] if isinstance(value, list | tuple) else value


def _draw(result: querying.Result) -> None:
    if result.columns:
        print_table(result.columns, result.rows)
    if isinstance(result, querying.WriteResult):
        print(f"{'; '.join(result.statuses)}. This is change {result.change}.")
