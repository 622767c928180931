"""What the commands that read files and print rows share."""

import sys
from collections.abc import Mapping
from typing import Annotated, Any

from typer import Argument, FileBinaryRead, Option

from apps.core.errors import Refusal
from apps.core.terminal import print_table, read_text, show, warn
from apps.tables import queries
from apps.tables.reading.options import FORMATS, ReadOptions, parse_types


def _reading(help: str, *names: str) -> Any:
    return Option(*names, help=help, rich_help_panel="Where the file alone does not tell")


FILE_HELP = "CSV, a workbook, JSON or Parquet, also as gzip or zip; - for stdin."

File = Annotated[FileBinaryRead, Argument(help=FILE_HELP)]
Append = Annotated[bool, Option("--append", help="Add the rows to the table.")]
Replace = Annotated[bool, Option("--replace", help="Replace the table.")]
AddColumns = Annotated[bool, Option("--add-columns", help="Add new columns.")]
Widen = Annotated[bool, Option("--widen", help="Widen columns that are too narrow for the file.")]
Format = Annotated[str | None, _reading(f"{', '.join(FORMATS)}.")]
Sheet = Annotated[str | None, _reading("The workbook's sheet.")]
Delimiter = Annotated[str | None, _reading("Such as ; or tab.")]
Encoding = Annotated[str | None, _reading("Such as cp1250.")]
HeaderLine = Annotated[int | None, _reading("0 if there is no header.")]
LastLine = Annotated[int | None, _reading("The line on which the table ends.")]
Totals = Annotated[str | None, _reading("keep or skip every row that is called a total.")]
DateOrder = Annotated[str | None, _reading("dmy, mdy or ymd.")]
DecimalMark = Annotated[str | None, _reading("The decimal mark: . or ,")]
Timezone = Annotated[str | None, _reading("Of times that name none.")]
Types = Annotated[list[str] | None, _reading("COLUMN=TYPE, as zip=text.", "--type")]
Rename = Annotated[list[str] | None, _reading("OLD=NEW. It also matches a column to the table's.")]
Skip = Annotated[list[str] | None, _reading("A column to leave out.")]

Query = Annotated[str, Argument(help="The SQL, or - to read it from standard input.")]
Limit = Annotated[int, Option(help="The most rows to show.")]
Timeout = Annotated[float, Option(help="Seconds that a read may take.")]


def read_options(arguments: Mapping[str, Any]) -> ReadOptions:
    """From a command's arguments, which have the names of its fields."""
    given = {name: arguments[name] for name in ReadOptions.model_fields}
    given["types"] = parse_types(given["types"] or ())
    given["rename"] = dict(map(_old_and_new, given["rename"] or ()))
    return ReadOptions.model_validate(given | {"skip": given["skip"] or ()})


def _old_and_new(pair: str) -> tuple[str, str]:
    old, _, new = map(str.strip, pair.rpartition("="))
    if not (old and new):
        raise Refusal(f"--rename takes OLD=NEW, such as 'E-Mail=email', and not {pair!r}.")
    return old, new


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


def _draw(result: queries.QueryResult) -> None:
    if result.columns:
        print_table(result.columns, result.rows)
    if isinstance(result, queries.WriteResult):
        print(f"{'; '.join(result.statuses)}. This is change {result.change}.")
