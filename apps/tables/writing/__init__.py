"""Write rows, as psycopg returns them, as CSV, XLSX or JSON Lines. Nothing here needs Django."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from apps.core.errors import Refusal
from apps.tables.writing.delimited import write_csv
from apps.tables.writing.json_lines import write_jsonl
from apps.tables.writing.values import RawJson
from apps.tables.writing.workbook import write_xlsx

__all__ = ["FORMATS", "Format", "RawJson", "write_rows"]


class Format(NamedTuple):
    content_type: str
    extension: str  # Without the dot.


FORMATS = {
    "csv": Format("text/csv; charset=utf-8", "csv"),
    "xlsx": Format("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", "xlsx"),
    "jsonl": Format("application/x-ndjson", "jsonl"),
}
WRITERS = {"csv": write_csv, "xlsx": write_xlsx, "jsonl": write_jsonl}


def write_rows(
    format: str, columns: Sequence[str], rows: Iterable[Sequence[Any]]
) -> Iterator[bytes]:
    """Stream a file in flat memory. What XLSX cannot hold is refused before the first chunk."""
    if format not in FORMATS:
        raise Refusal(f"There is no export format {format!r}. Choose {', '.join(FORMATS)}.")
    return WRITERS[format](columns, rows)
