"""Where faults are found, held against JSON Schema."""

from typing import Literal, Required

from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from apps.harness.files import validation
from apps.harness.files.validation import Count, Name, Number, Positive, record
from tests.harness.strategies import damaged

#: A type, the schema that says the same, and a value that fits both.
RULES = [
    (str, {"type": "string"}, ""),
    (Name, {"type": "string", "minLength": 1}, "a"),
    (bool, {"type": "boolean"}, False),
    (Number, {"type": "number"}, -1),
    (Positive, {"type": "number", "exclusiveMinimum": 0}, 0.5),
    (Count, {"type": "integer", "minimum": 1}, 2.0),
    (Literal["7", "b"], {"enum": ["7", "b"]}, "b"),
    (str | bool, {"type": ["string", "boolean"]}, True),
]


def around(inner):
    shape, schema, value = inner
    an_object = {"type": "object", "properties": {"a": schema}}
    nullable = {"if": {"type": "null"}, "else": schema}
    return st.sampled_from(
        [
            (list[shape], {"type": "array", "items": schema}, [value, value]),
            (record(a=shape), an_object, {"a": value, "unknown": 1}),
            (record(a=Required[shape]), an_object | {"required": ["a"]}, {"a": value}),
            (dict[str, shape], {"type": "object", "additionalProperties": schema}, {"*!": value}),
            (shape | None, nullable, value),
        ]
    )


@settings(max_examples=200)
@given(st.recursive(st.sampled_from(RULES), lambda inner: inner.flatmap(around)), st.data())
def test_faults_are_where_json_schema_finds_them(case, data):
    shape, schema, sound = case
    value = data.draw(damaged([sound, sound]))

    errors = Draft202012Validator({"items": schema}).iter_errors(value)

    expected = {(*e.absolute_path, *"a"[: e.validator == "required"]) for e in errors}
    assert {at for at, _ in validation.faults(value, list[shape])} == expected


def test_a_fault_names_its_key_and_never_quotes_the_value():
    kind = dict[str, record(type=Literal["api_key"])]
    found = list(validation.faults({"acme": {"type": "sk-secret"}}, kind))
    assert found == [(("acme", "type"), "must be one of api_key")]
