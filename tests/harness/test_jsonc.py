import json
import math
from functools import reduce
from operator import getitem

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.core.errors import Refusal
from apps.harness.files import json_edit, jsonc
from tests.harness.strategies import VALUES, scattered
from tests.strategies import made_of

ONLY_PYTHONS = st.sampled_from([[math.nan], {"a": -math.inf}])
SLIPS = [*',"\\/[]{}:\r\n\u00a0\ufeff\x1c-.0', "//", "/**/", "NaN", "Infinity", "e5", "\\u", "'a'"]


def loads(text):
    return jsonc.loads(text, "test", comments=True)


@settings(max_examples=200)
@given(VALUES | ONLY_PYTHONS, made_of(*SLIPS, most=2), st.sampled_from(["", "\ufeff"]), st.data())
def test_a_text_says_what_it_says_to_pi_or_is_refused_like_there(oracle, value, slip, bom, data):
    text = scattered(value, data.draw) if data.draw(st.booleans()) else json.dumps(value)
    at = data.draw(st.integers(0, len(text)))
    text = bom + text[:at] + slip + text[at + data.draw(st.integers(0, 1)) :]

    for reader in ("models", "settings"):
        try:
            ours = [jsonc.loads(text, "test", comments=reader == "models")]
        except Refusal:
            ours = None
        assert json_edit.same(ours, oracle(reader, text))


@given(VALUES, st.data())
def test_the_scanner_finds_each_value_comma_and_comment_where_it_stands(value, data):
    text = "\ufeff" + scattered(value, data.draw)

    for at, node in json_edit.walk(json_edit.parse_positions(text)):
        inner = reduce(getitem, at, value)
        assert json_edit.same(loads(text[node.start : node.end]), inner)
        assert len(node.items) == (len(inner) if isinstance(inner, dict | list) else 0)
        assert all(text[item.comma] == "," for item in node.items[:-1])
    assert [found[0] for found in json_edit.comments(text)] == ['// note ", ]'] * text.count("note")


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
