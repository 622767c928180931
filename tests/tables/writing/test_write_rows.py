import csv
import io
import json
import random
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from itertools import count
from uuid import UUID

import openpyxl
import pytest

from apps.core.errors import Refusal
from apps.tables import writing
from apps.tables.writing import FORMATS, RawJson, write_rows
from tests.tables.reading.tables import read

LONG_ID, LONG_DECIMAL = 1161380288898609914, Decimal("12345678901234567890.123")
CELLS = ["=1+1", "@SUM(A1)", "-2+3", "+34600111222", -42, Decimal("-9.80"), LONG_ID, LONG_DECIMAL]


def export(kind, *rows, columns=None):
    columns = columns or [f"c{n}" for n in range(len(rows[0]))]
    return b"".join(write_rows(kind, columns, rows))


def test_csv_guards_formulas_but_not_numbers_or_phones():
    header, row = csv.reader(io.StringIO(export("csv", CELLS, columns=["=x"] * 8).decode()))
    assert header[0] == "'=x"
    assert row == ["'=1+1", "'@SUM(A1)", "'-2+3", *map(str, CELLS[3:])]


def test_xlsx_has_no_formulas_and_keeps_long_numbers_as_text():
    row = openpyxl.load_workbook(io.BytesIO(export("xlsx", CELLS))).active[2]
    assert "".join(cell.data_type for cell in row) == "ssssnnss"
    assert [cell.value for cell in row] == [*CELLS[:5], -9.8, str(LONG_ID), str(LONG_DECIMAL)]


def test_jsonl_is_exact_even_for_a_reader_that_has_only_doubles():
    record = json.loads(export("jsonl", CELLS), parse_int=float)
    assert list(record.values()) == [*CELLS[:5], -9.8, str(LONG_ID), str(LONG_DECIMAL)]


def test_jsonl_embeds_json_as_it_is_on_one_line():
    line = export("jsonl", [RawJson('{"a":\n1.10}'), [Decimal("1.10"), None], float("nan")])
    assert line == b'{"c0":{"a": 1.10},"c1":[1.10,null],"c2":"NaN"}\n'


def test_jsonl_keeps_both_columns_of_one_name():
    assert json.loads(export("jsonl", [1, 2], columns=["id", "id"])) == {"id": 1, "id_2": 2}


@pytest.mark.parametrize("kind", FORMATS)
def test_an_export_is_read_back_with_its_types_and_values(kind):
    columns = {
        "bigint": [LONG_ID, -42],
        "numeric": [LONG_DECIMAL, Decimal("-0.5")],
        "boolean": [True, False],
        "date": [date(1850, 1, 2), date(2026, 2, 5)],
        "time": [time(0), time(9, 30, 0, 123456)],
        "timestamp": map(datetime.fromisoformat, ["2026-02-05 10:00:01", "2026-02-05 10:00:01.5"]),
        "timestamptz": [datetime(2026, 2, 5, tzinfo=UTC), None],
        "text": ["007", "=1+1"],
    }
    rows = list(zip(*columns.values(), strict=True))
    table = read(export(kind, *rows), f"a.{FORMATS[kind].extension}")
    assert table.types == list(columns)
    for written, texts in zip(rows, table.rows, strict=True):
        assert tuple(map(parse_like, written, texts)) == written


def parse_like(value, text):
    if value is None or isinstance(value, bool):
        return text and text == "true"
    return getattr(type(value), "fromisoformat", type(value))(text)


@pytest.mark.parametrize("kind", FORMATS)
def test_other_types_come_back_as_postgresql_spells_them(kind):
    values = {
        "interval": (-timedelta(days=1, seconds=5), "-1 day -00:00:05"),
        "bytea": (b"\0a", "\\x0061"),
        "uuid": (UUID(int=1), "00000000-0000-0000-0000-000000000001"),
        "text[]": ([['a "b"', None]], '{{"a \\"b\\"",NULL}}'),
        "jsonb": (RawJson('"x"'), '"x"'),
        "json": (RawJson("-1.10"), "-1.10"),
        "double precision": (0.1 + 0.2, "0.30000000000000004"),
        "numeric": (Decimal("NaN"), "NaN"),
    }
    existing = {f"c{n}": name for n, name in enumerate(values)}
    table = read(export(kind, [value for value, _ in values.values()]), f"a.{kind}", existing)
    assert table.rows == [[text for _, text in values.values()]]


@pytest.mark.parametrize("kind", FORMATS)
def test_any_text_is_read_back_unchanged(kind):
    rng = random.Random(1)
    pieces = [*"a1é😀 ,;|\"'=+-@\t\r\n\\.<&\x01\xa0\ufeff", "_x0041_", "<r>", "</r>"]
    texts = ["".join(rng.choices(pieces, k=rng.randrange(5))) for _ in range(1500)]
    texts += ["<r>&\r</r>", "<r>" + "&" * 32_000 + "</r>", None]
    table = read(export(kind, *enumerate(texts)), f"a.{kind}")
    assert table.values == texts


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
def test_the_first_chunk_does_not_wait_for_the_last_row(kind):
    numbers = count()
    assert next(write_rows(kind, ["n"], ([n] for n in numbers)))
    assert next(numbers) < 50_000


def test_what_a_sheet_cannot_hold_is_refused_before_any_byte(monkeypatch):
    with pytest.raises(Refusal, match=r"Row 1 of column x .* 32,767"):
        next(write_rows("xlsx", ["x"], [["😀" * 20_000]]))
    monkeypatch.setattr(writing, "MAX_ROWS", 2)
    assert export("xlsx", [1], [2])
    with pytest.raises(Refusal, match="at most 2 rows"):
        next(write_rows("xlsx", ["x"], [[1], [2], [3]]))


def test_an_unknown_format_is_refused_with_the_choices():
    with pytest.raises(Refusal, match="csv, xlsx, jsonl"):
        write_rows("pdf", [], [])
