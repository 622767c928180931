"""Write rows, as psycopg returns them, as CSV, XLSX or JSON Lines. Nothing here needs Django.

Values are written as text that PostgreSQL reads back exactly.
"""

import math
import re
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import msgspec

from apps.core.errors import Refusal

DOUBLE_DIGITS = 15
DOUBLE_LIMIT = 10**15
ENCODER = msgspec.json.Encoder(decimal_format="number")


class RawJson(str):
    """A json or jsonb value as PostgreSQL printed it, so that its numbers stay exact."""


def survives_a_double(number: int | float | Decimal) -> bool:
    """Whether a spreadsheet or JavaScript, which keep 15 digits, would show the same number."""
    if isinstance(number, int):
        return abs(number) < DOUBLE_LIMIT
    if isinstance(number, float):
        number = Decimal(repr(number))
    if not number.is_finite() or not -300 < number.adjusted() < DOUBLE_DIGITS:
        return False
    return Decimal(format(float(number), f".{DOUBLE_DIGITS}g")) == number


def as_text(value: Any) -> str:
    match value:
        case str():
            return value
        case bool():
            return "true" if value else "false"
        case int() | float() | Decimal():
            return _number(value)
        case datetime():
            return value.isoformat(" ")
        case date() | time():
            return value.isoformat()
        case timedelta():
            return _interval(value)
        case bytes() | bytearray() | memoryview():
            return "\\x" + value.hex()
    return _container(value)


def _number(value: int | float | Decimal) -> str:
    if isinstance(value, Decimal):
        return format(value, "f")
    return repr(value) if isinstance(value, int) or math.isfinite(value) else str(Decimal(value))


def _interval(value: timedelta) -> str:
    sign, length = ("-", -value) if value < timedelta() else ("", value)
    clock = (datetime.min + length % timedelta(days=1)).time()  # noqa: DTZ901
    days = f"{sign}{length.days} day{'' if length.days == 1 else 's'} " if length.days else ""
    return f"{days}{sign}{clock}"


def _container(value: Any) -> str:
    if isinstance(value, list):
        return "{" + ",".join(map(_element, value)) + "}"
    if isinstance(value, dict):
        return ENCODER.encode(as_json(value)).decode()
    return str(value)


def _element(value: Any) -> str:
    if value is None:
        return "NULL"
    if isinstance(value, list | int | float | Decimal):
        return as_text(value)
    return '"' + as_text(value).replace("\\", "\\\\").replace('"', '\\"') + '"'


def as_json(value: Any) -> Any:
    """Prepare a value for ENCODER. A number that many readers would round becomes a string."""
    match value:
        case RawJson():
            return msgspec.Raw(value.replace("\n", " ").replace("\r", " "))
        case None | bool():
            return value
        case str():
            return str(value)
        case float() if math.isfinite(value):
            return value
        case int() | Decimal() if survives_a_double(value):
            return value if isinstance(value, int) else msgspec.Raw(format(value, "f"))
        case datetime():
            return value.isoformat()
        case list() | tuple():
            return [as_json(item) for item in value]
        case dict():
            return {str(key): as_json(item) for key, item in value.items()}
    return as_text(value)


CHUNK_BYTES = 64 * 1024


def in_chunks(lines: Iterable[bytes]) -> Iterator[bytes]:
    chunk = bytearray()
    for line in lines:
        chunk += line
        if len(chunk) >= CHUNK_BYTES:
            yield bytes(chunk)
            chunk.clear()
    if chunk:
        yield bytes(chunk)


Value = TypeVar("Value")

BATCH_ROWS = 500

_FORMULA_STARTS = r"=+\-@\t\r"
# Also what a reader could take for another delimiter, or would trim.
_SPECIAL, _BAD_STARTS, _BAD_ENDS = '",;|\t\r\n\x1f', r"\s\ufeff\\", r"\s\x1a"

# Text that already starts with ' gets another, so that an import can always take one off.
FORMULA = re.compile(rf"'*[{_FORMULA_STARTS}]|'+[0-9][0-9 .,/-]{{2,}}\Z")
# A sign and digits, as in a phone number, have nothing that a spreadsheet could compute.
HARMLESS = re.compile(r"[+-][0-9][0-9 .]*")
NEEDS_QUOTES = re.compile(rf"[{_SPECIAL}]|\A[{_BAD_STARTS}]|[{_BAD_ENDS}]\Z|\A\Z")
# The start or end of a text that may need either, among texts that have NULs round them.
_SUSPECT_EDGE = re.compile(rf"\0(?:['{_FORMULA_STARTS}{_BAD_STARTS}]|(?<=[{_BAD_ENDS}]\0))")


def write_csv(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> Iterator[bytes]:
    """As in PostgreSQL's own CSV, an empty field is NULL and "" is empty text.

    Rows are written in batches, a column at a time, since most columns need no quotes at all and
    one search of the whole batch can tell.
    """
    batches = ([list(map(_value_field, c)) for c in batch] for batch in in_columns(rows))
    return write_fields(columns, batches)


def write_fields(
    columns: Sequence[str], batches: Iterable[Sequence[Sequence[str]]]
) -> Iterator[bytes]:
    """From batches of columns of ready fields. The header waits for the first, which may fail."""
    chunks = map(_lines, batches)
    yield _lines([[_text_field(name)] for name in columns]) + next(chunks, b"")
    yield from chunks


def in_columns(rows: Iterable[Sequence[Value]]) -> Iterator[list[tuple[Value, ...]]]:
    """Batches of the rows, each turned into its columns."""
    rows = iter(rows)
    while batch := list(islice(rows, BATCH_ROWS)):
        yield list(zip(*batch, strict=True))


def plain_fields(values: Sequence[str | None]) -> list[str]:
    """For numbers, dates and times, which need no quotes and can hold no formula."""
    return [value or "" for value in values]


def text_fields(texts: Sequence[str | None]) -> list[str]:
    fields = plain_fields(texts)
    joined = "\0" + "\0".join(fields) + "\0"
    if any(each in joined for each in _SPECIAL) or _SUSPECT_EDGE.search(joined) or "" in texts:
        return ["" if text is None else _text_field(text) for text in texts]
    return fields


def _lines(columns: Sequence[Sequence[str]]) -> bytes:
    return ("\r\n".join(map(",".join, zip(*columns, strict=True))) + "\r\n").encode()


def _value_field(value: Any) -> str:
    if value is None:
        return ""
    text = as_text(value)
    return text if isinstance(value, int | float | Decimal) else _text_field(text)


def _text_field(text: str) -> str:
    if FORMULA.match(text) and not HARMLESS.fullmatch(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if NEEDS_QUOTES.search(text) else text


def write_jsonl(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> Iterator[bytes]:
    keys = _distinct(columns)
    records = (dict(zip(keys, map(as_json, row), strict=True)) for row in rows)
    return in_chunks(ENCODER.encode(record) + b"\n" for record in records)


def _distinct(columns: Sequence[str]) -> list[str]:
    """A query may return two columns of one name, of which an object would keep one."""
    keys: list[str] = []
    for name in columns:
        key, count = str(name), 1
        while key in keys or (count > 1 and key in columns):
            count += 1
            key = f"{name}_{count}"
        keys.append(key)
    return keys


MAX_ROWS = 1_048_575  # Below the header.
MAX_COLUMNS = 16_384
MAX_CELL_LENGTH = 32_767
EXPORT_PROPERTY = "Exported by Bulkhead"  # Tells an import that text cells are meant as they are.
WAY_OUT = "Export as csv or jsonl instead."


def write_xlsx(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> Iterator[bytes]:
    """A value that a cell would round or shift is written as text."""
    import xlsxwriter  # type: ignore[import-untyped]

    if len(columns) > MAX_COLUMNS:
        raise Refusal(f"A sheet holds at most {MAX_COLUMNS:,} columns. {WAY_OUT}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "export.xlsx")
        options = {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
        book = xlsxwriter.Workbook(path, options)
        _Sheet(book, columns).fill(rows)
        book.close()
        with path.open("rb") as file:
            while chunk := file.read(CHUNK_BYTES):
                yield chunk


class _Sheet:
    def __init__(self, book: Any, columns: Sequence[str]) -> None:
        book.set_custom_property(EXPORT_PROPERTY, True)
        self.columns, self.sheet = columns, book.add_worksheet()
        self.style = cache(lambda code: book.add_format({"num_format": code}))
        self.sheet.set_row(0, None, book.add_format({"bold": True}))
        self.sheet.set_column(0, max(len(columns) - 1, 0), 20)
        self.sheet.freeze_panes(1, 0)

    def fill(self, rows: Iterable[Sequence[Any]]) -> None:
        try:
            self._write_row(0, self.columns)
            for number, row in enumerate(rows, start=1):
                if number > MAX_ROWS:
                    raise Refusal(f"A sheet holds at most {MAX_ROWS:,} rows. {WAY_OUT}")
                self._write_row(number, row)
        except BaseException:
            self.sheet.row_data_fh.close()
            raise

    def _write_row(self, row: int, values: Sequence[Any]) -> None:
        for column, value in enumerate(values):
            if isinstance(value, bool):
                self.sheet.write_boolean(row, column, value)
            elif isinstance(value, int | float | Decimal) and survives_a_double(value):
                self.sheet.write_number(row, column, float(value), self.style(_digits(value)))
            elif isinstance(value, date | time) and (code := _clock(value)):
                self.sheet.write_datetime(row, column, value, self.style(code))
            elif value is not None:
                self._write_text(row, column, as_text(value))

    def _write_text(self, row: int, column: int, text: str) -> None:
        # Excel counts an emoji as two characters.
        if len(text) > MAX_CELL_LENGTH // 2 and len(text.encode("utf-16-le")) > 2 * MAX_CELL_LENGTH:
            raise Refusal(
                f"Row {row:,} of column {self.columns[column]} is longer than the "
                f"{MAX_CELL_LENGTH:,} characters that a cell holds. {WAY_OUT}"
            )
        self.sheet.write_string(row, column, text, self.style("@") if row else None)


def _digits(value: int | float | Decimal) -> str:
    """A number format that shows every digit, where the default would show 1.2E+11."""
    if isinstance(value, float):
        return "General"
    decimals = len(as_text(value).partition(".")[2])
    return "General" if decimals > 30 else f"0.{'0' * decimals}".rstrip(".")


def _clock(value: date | time) -> str | None:
    """The number format, or None: a cell has no zone, no microseconds and no years before 1900."""
    if isinstance(value, datetime | time) and (value.tzinfo or value.microsecond):
        return None
    if isinstance(value, time):
        return "hh:mm:ss"
    if value.year <= 1900:
        return None
    return "yyyy-mm-dd hh:mm:ss" if isinstance(value, datetime) else "yyyy-mm-dd"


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
