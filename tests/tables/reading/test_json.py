import json
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.core.errors import Refusal
from apps.tables.reading import limits
from apps.tables.reading.formats.json_records import JsonStream
from tests.strategies import made_of
from tests.tables.reading.tables import read, refusal

RECORDS = [{"id": 1, "Name": "José"}, {"Name": "Luc", "id": 2, "seen": "2026-01-31"}]


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (json.dumps(RECORDS), "a.json"),
        (json.dumps(RECORDS, indent=2).encode("utf-16"), "a.json"),
        (json.dumps({"next": None, "data": RECORDS}), "a.json"),
        ("\r\n\r\n".join(map(json.dumps, RECORDS)), "a.jsonl"),
        ("\n".join(map(json.dumps, RECORDS)), "-"),
    ],
)
def test_each_layout_gives_the_same_table(content, name):
    table = read(content, name)
    assert (table.names, table.types) == (["id", "name", "seen"], ["bigint", "text", "date"])
    assert table.rows == [["1", "José", None], ["2", "Luc", "2026-01-31"]]


def test_numbers_are_exact_and_never_ambiguous():
    table = read('[{"a": 1161380288898609914, "b": 1.234, "c": 0.10000000000000000001}]', "a.json")
    assert table.rows == [["1161380288898609914", "1.234", "0.10000000000000000001"]]


def test_strings_stay_strings():
    table = read('[{"a": "12", "b": "1.234", "c": " x ", "d": "", "e": "true"}]', "a.json")
    assert (set(table.types), table.rows) == ({"text"}, [["12", "1.234", " x ", "", "true"]])


def test_one_nested_value_makes_the_whole_column_jsonb():
    table = read('{"a": "x"}\n{"a": null}\n{"a": {"b": [1.10]}}', "a.jsonl")
    assert (table.types, table.values) == (["jsonb"], ['"x"', None, '{"b":[1.10]}'])


def test_lists_fill_an_array_column():
    table = read('{"a": ["x y", null]}', "a.jsonl", existing={"a": "text[]"})
    assert table.values == ['{"x y",NULL}']


def test_sheet_chooses_among_several_lists():
    content = '{"users": [{"a": 1}], "teams": [{"b": 2}]}'
    assert "--sheet" in refusal(content, "a.json")
    assert read(content, "a.json", sheet="teams").names == ["b"]


def test_what_is_around_a_list_is_named_as_unread():
    table = read(json.dumps({"tags": [], "data": RECORDS, "has_more": True}), "a.json")
    assert 'was not read: "tags", "has_more"' in table.notes
    assert "not read" not in read(json.dumps({"data": RECORDS}), "a.json").notes


def test_the_limit_on_a_record_is_not_one_on_a_wrapped_list(small_blocks, monkeypatch):
    monkeypatch.setattr(limits, "ROW_BYTES", 1000)
    assert read(json.dumps({"data": RECORDS * 100}), "a.json").lines == list(range(1, 201))
    for text in ("z" * 2000, "a" * 2000):
        assert "which is the limit" in refusal(json.dumps({"data": [{"a": text}]}), "a.json")


def test_a_wrapped_list_is_checked_to_the_end_of_the_file():
    assert "ends too soon" in refusal('{"data": [{"a": 1}], "next": ', "a.json")
    assert "twice" in refusal('{"data": [{"a": 1}], "data": [{"a": 2}]}', "a.json")


def test_records_with_lists_in_them_are_not_taken_for_a_wrapper():
    assert read('{"a": [{"b": 1}]}\n{"a": []}', "a.json").values == ['[{"b":1}]', "[]"]


@pytest.mark.parametrize("indent", [None, 1])
def test_records_may_straddle_blocks(indent, small_blocks):
    records = [{"n": n, "x": "é" * (n * 7 % 400), "ok": True} for n in range(100)]
    table = read(json.dumps(records, indent=indent), "a.json")
    assert table.rows == [[str(r["n"]), r["x"], "true"] for r in records]
    assert table.lines[-1] == (2 + 99 * 5 if indent else 1)


@pytest.mark.parametrize(
    ("second", "reason"),
    [
        ('{"a": }', "not valid JSON"),
        ('{"a": 1', "not valid JSON"),
        ('{"a": 1, "a": 2}', "twice"),
        ("[1]", "not a record"),
        ('{"a": "\\u0000"}', "NUL"),
        ('{"a": ["\\ud800"]}', "half a character"),
        ('{"a": "\\udc00"}', "half a character"),
        ('{"a": "\\ud800\\u0041"}', "half a character"),
        ('"cut short', "not valid JSON"),
        ('{"a": [NaN]}', "no NaN"),
        ('{"a": 1e99999999999999999999}', "out of range"),
        ('{"a": ' + "1" * 5000 + "}", "4,300 digits"),
        ('{"a": ' + "[" * 200 + "]" * 200 + "}", "levels deep"),
        ('{"a": ' + "[" * 20_000, "levels deep"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_record_is_refused_by_line_and_reason(second, reason, small_blocks):
    message = refusal('{"a": 1}\n' + second, "a.jsonl")
    assert "line 2" in message.lower()
    assert reason in message


def test_a_list_that_was_cut_short_is_refused():
    assert "not valid JSON" in refusal('[{"a": 1}, {"a": 2}', "a.json")


def test_a_fault_in_a_long_list_on_one_line_is_not_taken_for_a_long_record(
    small_blocks, monkeypatch
):
    monkeypatch.setattr(limits, "ROW_BYTES", 1000)
    assert "not valid JSON" in refusal('[{"a": oops}' + ', {"a": 1}' * 500 + "]", "a.json")


SCALARS = st.sampled_from([None, True, False, 1.5e-7]) | st.integers()
VALUES = st.recursive(
    SCALARS | made_of("a", '"', "\\", "\n", "😀", "]", most=9),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text("ab"), inner, max_size=2),
    max_leaves=4,
)
OBJECTS = st.lists(st.dictionaries(st.text("ab"), VALUES, max_size=3), max_size=3)


def exactly(text):
    return json.loads(text, parse_int=Decimal, parse_float=Decimal, parse_constant=Decimal)


def streamed(text, size, key=None):
    stream = JsonStream(text[n : n + size] for n in range(0, len(text), size))
    return [value for _, value in stream.records(key)]


@given(OBJECTS, st.sampled_from([None, 1]), st.integers(1, 9))
def test_the_stream_agrees_with_json_wherever_the_text_is_cut(records, indent, size):
    text = json.dumps(records, indent=indent)
    lines = "\n".join(map(json.dumps, records))

    wrapped = json.dumps({"a": records, "b": {}, "c": 1, "data": records, "d": []})

    assert streamed(text, size) == streamed(wrapped, size, "data") == exactly(text)
    assert not records or streamed(lines, size) == exactly(text)


@settings(max_examples=200)
@given(made_of("{}", '{"a":1}', '{"a":', "[", "]", "}", ",", ",", '"', "\n", "nul", "\\", most=6))
def test_a_list_is_refused_exactly_where_json_refuses_it(inside):
    text = f"[{inside}]"
    try:
        expected = exactly(text)
    except ValueError:
        with pytest.raises(Refusal):
            streamed(text, 2)
    else:
        assert streamed(text, 2) == expected
