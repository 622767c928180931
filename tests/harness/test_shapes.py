"""The shape checker, held against JSON Schema."""

from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from apps.harness import shapes
from tests.harness.strategies import damaged

#: A shape, the schema that says the same, and a value that fits both.
RULES = [
    (shapes.TEXT, {"type": "string"}, ""),
    (shapes.NAME, {"type": "string", "minLength": 1}, "a"),
    (shapes.BOOLEAN, {"type": "boolean"}, False),
    (shapes.NUMBER, {"type": "number"}, -1),
    (shapes.POSITIVE, {"type": "number", "exclusiveMinimum": 0}, 0.5),
    (shapes.COUNT, {"type": "integer", "minimum": 1}, 2.0),
    (shapes.one_of("7", "b"), {"enum": ["7", "b"]}, "b"),
    (
        shapes.either("", shapes.NULL, [{}]),
        {"anyOf": [{"type": "null"}, {"type": "array", "items": {"type": "object"}}]},
        [],
    ),
]


def around(inner):
    shape, schema, value = inner
    an_object = {"type": "object", "properties": {"a": schema}}
    nullable = {"if": {"type": "null"}, "else": schema}
    return st.sampled_from(
        [
            ([shape], {"type": "array", "items": schema}, [value, value]),
            ({"a": shape}, an_object, {"a": value, "unknown": 1}),
            ({"a!": shape}, an_object | {"required": ["a"]}, {"a": value}),
            ({"*": shape}, {"type": "object", "additionalProperties": schema}, {"*!": value}),
            (shapes.Nullable(shape), nullable, value),
        ]
    )


@settings(max_examples=200)
@given(st.recursive(st.sampled_from(RULES), lambda inner: inner.flatmap(around)), st.data())
def test_faults_are_where_json_schema_finds_them(case, data):
    shape, schema, sound = case
    value = data.draw(damaged([sound, sound]))

    errors = Draft202012Validator({"items": schema}).iter_errors(value)

    expected = {(*e.absolute_path, *"a"[: e.validator == "required"]) for e in errors}
    assert {at for at, _ in shapes.faults(value, [shape])} == expected
