"""Read JSON and JSON Lines. One pass finds the columns, and a second spools the rows."""

import io
import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from decimal import Decimal
from itertools import chain
from typing import Any, BinaryIO

import ijson  # type: ignore[import-untyped]

from apps.core import hints
from apps.core.errors import Refusal
from apps.core.text import UNSTORABLE
from apps.tables.reading import limits
from apps.tables.reading.columns import plan_columns
from apps.tables.reading.messages import listed, quoted, quoted_cell
from apps.tables.reading.options import ColumnType, ReadContext
from apps.tables.reading.source import SourceFile, choose_encoding, decode
from apps.tables.reading.spool import Cells, FormatHints, RawTable, Spool, is_long_number
from apps.tables.writing import ENCODER, as_text

Records = Iterator[tuple[int, Any]]
DEPTH_CHANGE = {"start_map": 1, "start_array": 1, "end_map": -1, "end_array": -1}
# ijson reads half of a surrogate pair as "?", and fails badly on an integer too long for Python.
ESCAPE = re.compile(rb"(?i)\\(?:\\|ud[89ab]..\\ud[c-f]|(ud[89a-f]))")
DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)


def read_json(source: SourceFile, context: ReadContext, scratch: BinaryIO) -> RawTable:
    notes: list[str] = []
    encoding = choose_encoding(source, context, notes)
    key, lists, usual = None, [], context.remembered.sheet
    if context.format == "json":
        outline = JsonStream(decode(source, encoding, 0, 0.1)).outline()
        lists = [name for name, has_records in outline.items() if has_records]
    if lists or context.sheet:
        key = _choose_list(lists, context.sheet or (usual if usual in lists else None))
        notes.append(f"Read the list {quoted(key)}. Line numbers count its records.")
        if around := [name for name in outline if name != key]:
            notes.append(
                f"What is around the list was not read: {listed(around)}. If that says that the "
                "file is one page of a longer listing, the other pages are missing."
            )
    kinds = _find_kinds(JsonStream(decode(source, encoding, 0.1, 0.3)).records(key))
    again = JsonStream(decode(source, encoding, 0.3, 0.5)).records(key)
    if not kinds:
        raise Refusal(f"{source.name} has no records with keys, so it has no columns.")
    headers = list(kinds)
    targets = [field.target for field in plan_columns(headers, context)]
    known = list(map(_hints, kinds.values(), targets))
    spool = Spool(scratch, len(headers))
    spool.add_rows(_rows(again, dict(zip(headers, map(_speller, known, targets), strict=True))))
    return RawTable(headers, spool, known, notes, is_report=False)


def _choose_list(lists: list[str], wanted: str | None) -> str:
    if wanted in lists or (len(lists) == 1 and not wanted):
        return wanted or lists[0]
    option = hints.option("sheet")
    raise Refusal(
        f"The file's lists of records are {listed(lists)}. Choose one with {option}."
        if lists
        else f"The file is not an object with lists in it, so {option} does not apply.",
        field="sheet",
    )


def _find_kinds(records: Records) -> dict[str, set[type]]:
    """The keys, in the order in which they appear, with the kinds of value that each has."""
    kinds: dict[str, set[type]] = defaultdict(set)
    for line, record in records:
        if not isinstance(record, dict):
            raise Refusal(
                f'The value on line {line:,} is not a record such as {{"name": "Ana"}}. '
                "Give a list of objects, or one object on each line."
            )
        for key, value in record.items():
            kind = type(value)
            if kind is int or (kind is str and is_long_number(value)):
                kind = Decimal
            elif kind is dict or kind is list:
                _check_texts(value, line)
            kinds[key].add(kind)
        limits.check_width(len(kinds))
    if any(map(UNSTORABLE.search, kinds)):
        raise Refusal("A key has a NUL character, which PostgreSQL cannot store.")
    return kinds


def _check_texts(value: Any, line: int) -> None:
    if isinstance(value, str) and UNSTORABLE.search(value):
        raise Refusal(
            f"The record on line {line:,} has a NUL character in {quoted_cell(value)}, "
            "which PostgreSQL cannot store. Remove it."
        )
    if isinstance(value, dict | list):
        for item in chain(value, value.values()) if isinstance(value, dict) else value:
            _check_texts(item, line)


def _hints(kinds: set[type], target: ColumnType | None) -> FormatHints:
    return FormatHints(
        decimal_point=Decimal in kinds,
        stored_as_text=not kinds & {Decimal, bool},
        nested=target.base in ("json", "jsonb") if target else bool(kinds & {dict, list}),
    )


def _speller(known: FormatHints, target: ColumnType | None) -> Callable[[Any], str]:
    if known.nested:
        return _json
    return _array if target and target.base.endswith("[]") else _scalar


def _json(value: Any) -> str:
    return ENCODER.encode(value).decode()


def _scalar(value: Any) -> str:
    if type(value) is str:
        return value
    if type(value) is Decimal:
        return format(value, "f") if abs(value.adjusted()) < 400 else str(value)
    return _json(value)


def _array(value: Any) -> str:
    def elements(item: Any) -> Any:
        if isinstance(item, list):
            return list(map(elements, item))
        return None if item is None else _scalar(item)

    return as_text(elements(value))


def _rows(
    records: Records, spellers: dict[str, Callable[[Any], str]]
) -> Iterator[tuple[int, Cells]]:
    for line, record in records:
        for value in record.values():
            if type(value) is str and not value.isprintable():
                _check_texts(value, line)
        values = zip(map(record.get, spellers), spellers.values(), strict=True)
        yield line, [None if value is None else spell(value) for value, spell in values]


class JsonStream:
    """One pass over a text, with ijson. Call either `records` or `outline`."""

    def __init__(self, texts: Iterator[str]) -> None:
        self.line = 1
        self.size = 0  # Of the value that is being parsed.
        self.events = chain.from_iterable(self._parse(texts))

    def records(self, key: str | None = None) -> Records:
        """Each value with its line: of the file, of its list, or of the list under `key`."""
        if key is not None:
            next(self.events)
            for _, name in self.events:
                if next(self.events)[0] in DEPTH_CHANGE and name != key:
                    self._skip()
                elif name == key:
                    yield from enumerate((value for _, value in self._items()), start=1)
                    return
        first = next(self.events)
        if first[0] != "start_array":
            self.events = chain([first], self.events)
        yield from self._items()
        if next(self.events, None):
            raise Refusal(f"Line {self.line:,} has more text after the end of the JSON list.")

    def outline(self) -> dict[str, bool]:
        """If the file is one object, whether each of its keys has a list of records."""
        keys: dict[str, bool] = {}
        if next(self.events)[0] != "start_map":
            return {}
        while (key := next(self.events)[1]) is not None:
            if key in keys:
                raise self._repeated(key, self.line)
            limits.check_width(len(keys))
            keys[key], event = False, next(self.events)[0]
            if event in DEPTH_CHANGE:
                inner = next(self.events)[0]
                keys[key] = (event, inner) == ("start_array", "start_map")
                self._skip(1 + DEPTH_CHANGE.get(inner, 0))
        return {} if next(self.events, None) else keys

    def _skip(self, depth: int = 1) -> None:
        while depth:
            depth += DEPTH_CHANGE.get(next(self.events)[0], 0)
            if depth == 1:
                self.size = 0

    def _items(self) -> Records:
        for event, value in self.events:
            if event == "end_array":
                return
            line, self.size = self.line, 0
            yield line, self._build(event, line, 1) if event in DEPTH_CHANGE else value

    def _build(self, start: str, line: int, depth: int) -> Any:
        if depth > limits.JSON_DEPTH:
            raise Refusal(
                f"The record on line {line:,} is nested more than {limits.JSON_DEPTH} levels "
                "deep, which is the limit."
            )
        members: dict[Any, Any] = {}
        key = None
        for event, value in self.events:
            if event == "map_key":
                if (key := value) in members:
                    raise self._repeated(key, line)
                continue
            if event in DEPTH_CHANGE:
                if DEPTH_CHANGE[event] < 0:
                    break
                value = self._build(event, line, depth + 1)
            members[len(members) if key is None else key] = value
        return members if start == "start_map" else list(members.values())

    def _parse(self, texts: Iterator[str]) -> Iterator[list[tuple[str, Any]]]:
        """ijson does not count lines, so it is given one at a time."""
        events = ijson.sendable_list()
        parser = ijson.basic_parse_coro(events, multiple_values=True)
        try:
            for piece in self._pieces(texts):
                parser.send(piece)
                yield events
                events.clear()
            parser.send(b"\n")  # Or a last string that was cut short would pass.
            parser.close()
            yield events
        except ijson.JSONError as error:
            reason = str(error).partition("\n")[0].partition(": ")[2].rstrip(".")
            if reason == "premature EOF":
                reason = "the file ends too soon"
            elif re.search("NaN|Infinity", str(error)):
                reason += ". JSON has null, but no NaN or Infinity"
            raise Refusal(f"Line {self.line:,} is not valid JSON: {reason}.") from None
        except ArithmeticError:
            raise Refusal(f"Line {self.line:,} has a number that is out of range.") from None

    def _pieces(self, texts: Iterator[str]) -> Iterator[bytes]:
        rest, is_new_line = b"", False
        for text in chain(texts, [None]):
            data = rest + (text or "").encode(errors="surrogatepass")
            # Cut neither a number nor an escape, so that `_check` sees them whole.
            whole = data if text is None else data.rstrip(rb"\u0123456789abcdefABCDEF")
            rest = data[len(whole) :]
            self._check(whole, self.line + is_new_line)
            for piece in io.BytesIO(whole):
                self.line += is_new_line
                self.size += len(piece)
                is_new_line = piece.endswith(b"\n")
                yield piece.replace(b"\x1e{", b" {")  # RFC 7464 puts this before each record.
            if self.size + len(rest) > limits.ROW_BYTES:
                raise Refusal(
                    f"A record on line {self.line:,} is larger than {limits.ROW_BYTES >> 20} MB, "
                    "which is the limit. Save the records as a plain list, or as JSON Lines."
                )

    @staticmethod
    def _check(data: bytes, line: int) -> None:
        half = next((found.start() for found in ESCAPE.finditer(data) if found[1]), -1)
        long = data.translate(DIGITS_AS_ZEROS).find(b"0" * (limits.JSON_DIGITS + 1))
        for at, problem in (
            (half, "half a character, which PostgreSQL cannot store. Remove it"),
            (long, f"more than {limits.JSON_DIGITS:,} digits in a row, which is the limit"),
        ):
            if at >= 0:
                line += data.count(b"\n", 0, at)
                raise Refusal(f"Line {line:,} has {problem}.")

    @staticmethod
    def _repeated(key: str, line: int) -> Refusal:
        return Refusal(
            f"The record on line {line:,} has the key {quoted(key)} twice. Remove or rename one."
        )
