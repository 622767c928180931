import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.core.errors import Refusal
from apps.harness.files import jsonc, splice

KEYS = st.sampled_from(["id", "a", "b", "// x", 'q"', "é"])
VALUES = st.recursive(
    st.sampled_from([None, True, False, 0, 1, -2.5e-7, "", "a", "http://x, ]", "\u2028\\"]),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(KEYS, inner, max_size=4),
    max_leaves=12,
)
GAPS = st.sampled_from(["", " ", "\n", "\r\n\t", ' // note ", ]\n'])


def loads(text):
    return jsonc.loads(text, "test", comments=True)


def edited(text, edit):
    new = loads(text)
    edit(new)
    return splice.rewrite(text, loads(text), new)


def scattered(value, draw):
    """`value` with comments, odd spacing and trailing commas wherever pi allows them."""
    if isinstance(value, dict):
        items = [f"{json.dumps(k)}{draw(GAPS)}:{scattered(v, draw)}" for k, v in value.items()]
    elif isinstance(value, list):
        items = [scattered(item, draw) for item in value]
    else:
        return draw(GAPS) + json.dumps(value) + draw(GAPS)
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    ending = "," if items and draw(st.booleans()) else ""
    return opening + draw(GAPS) + ",".join(items) + ending + draw(GAPS) + closing


@settings(max_examples=250)
@given(st.dictionaries(KEYS, VALUES), st.dictionaries(KEYS, VALUES), st.data())
def test_any_text_can_be_made_to_say_any_value(old, new, data):
    text = scattered(old, data.draw)
    assert splice.rewrite(text, old, old) == text
    assert splice.same(loads(splice.rewrite(text, old, new)), new)
    strict = json.dumps(old, indent=data.draw(st.sampled_from([None, 2])))
    assert splice.same(json.loads(splice.rewrite(strict, old, new)), new)


def test_an_addition_follows_the_files_own_style():
    text = '\ufeff{\r\n\t"a": 1.50, // why\r\n}\r\n'
    expected = '\ufeff{\r\n\t"a": 1.50, // why\r\n\t"b": {\r\n\t\t"c": 2\r\n\t},\r\n}\r\n'
    assert edited(text, lambda value: value.update(b={"c": 2})) == expected


def test_a_comma_goes_before_the_comment_on_its_line():
    text = '{\n  "a": 1 // why\n}'
    assert edited(text, lambda value: value.update(b=2)) == '{\n  "a": 1, // why\n  "b": 2\n}'


def test_removing_a_model_keeps_the_comments_of_its_neighbours():
    text = '[\n  {"id": "a"},\n  // the good one\n  {"id": "b"}, // cheap\n  {"id": "c"}\n]'
    expected = '[\n  // the good one\n  {"id": "b"} // cheap\n]'
    assert edited(text, lambda value: (value.pop(), value.pop(0))) == expected


def test_of_a_repeated_key_the_last_is_changed_and_all_are_removed():
    text = '{"a": 1, "b": 0, "a": 2}'
    assert edited(text, lambda value: value.update(a=3)) == '{"a": 1, "b": 0, "a": 3}'
    assert loads(edited(text, lambda value: value.pop("a"))) == {"b": 0}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{\n// fine\n/* no */ "a": 1}', r"line 3: pi does not accept /\* \*/"),
        ('{\n"a": 1\n"b": 2}', "line 3: expecting ','"),
        ('{\n"a": NaN}', "line 2: not a JSON number"),
        ("", "empty"),
        ("[" * 100_000, "nested more than"),
        ('{"a": "' + '\\"' * 200_000, "unterminated"),
    ],
    ids=range(6),
)
def test_what_pi_cannot_parse_is_refused_with_its_line(text, message):
    with pytest.raises(Refusal, match=message):
        loads(text)
