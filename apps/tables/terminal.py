"""What the commands that read files and print rows share."""

import sys
from collections.abc import Callable
from typing import Annotated

from typer import Argument, FileBinaryRead, Option

from apps.core.actors import Actor
from apps.core.terminal import print_table, read_text, show, warn
from apps.tables import queries

FILE_HELP = "CSV, a workbook, JSON or Parquet, also as gzip or zip; - for stdin."
READING_PANEL = "Where the file alone does not tell"

File = Annotated[FileBinaryRead, Argument(help=FILE_HELP)]

DryRun = Annotated[bool, Option("--dry-run", help="Show what it would do, and keep nothing.")]
Query = Annotated[str, Argument(help="The SQL, or - to read it from standard input.")]
Limit = Annotated[int, Option(help="The most rows to show.")]
Timeout = Annotated[float, Option(help="Seconds that a read may take.")]


def query_text(argument: str) -> str:
    if argument == "-":
        return read_text(sys.stdin.buffer, max_bytes=queries.MAX_SQL_LENGTH)
    return argument


def show_result(result: queries.QueryResult, as_json: bool) -> None:
    if result.truncated:
        warn(f"Only the first {len(result.rows):,} rows are shown. --limit raises that.")
    if result.note:
        warn(result.note)
    document = {name: value for name, value in vars(result).items() if name != "note"}
    document["rows"] = queries.with_json_parsed(result.rows) if as_json else result.rows
    if not result.masked:
        del document["masked"]
    show(document, as_json, lambda: _draw(result))


def show_dry_run(
    action: Callable[[], object], *, by: Actor, as_json: bool, limit: int | None = None
) -> None:
    from apps.tables.diffs import dry_run, terminal  # Slow to load, and most runs are not dry.

    tried = dry_run(action, by=by, limit=terminal.rows_wanted(limit, as_json))
    terminal.show_preview(tried, as_json)


def _draw(result: queries.QueryResult) -> None:
    if result.columns:
        print_table(result.columns, result.rows)
    if isinstance(result, queries.WriteResult):
        print(f"{'; '.join(result.statuses)}. This is change {result.change}.")
