import json

from hypothesis import given, settings
from hypothesis import strategies as st

from apps.harness.files import json_edit, jsonc
from tests.harness.strategies import KEYS, VALUES, scattered


def loads(text):
    return jsonc.loads(text, "test", comments=True)


def edited(text, edit):
    new = loads(text)
    edit(new)
    return json_edit.rewrite(text, loads(text), new)


@settings(max_examples=250)
@given(st.dictionaries(KEYS, VALUES), st.dictionaries(KEYS, VALUES), st.data())
def test_any_text_can_be_made_to_say_any_value(old, new, data):
    text = scattered(old, data.draw)
    assert json_edit.rewrite(text, old, old) == text
    assert json_edit.same(loads(json_edit.rewrite(text, old, new)), new)
    strict = json.dumps(old, indent=data.draw(st.sampled_from([None, 2])))
    assert json_edit.same(json.loads(json_edit.rewrite(strict, old, new)), new)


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
