"""Holding a body against a connector's JSON Schema."""

import json
from contextlib import suppress

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from apps.core.errors import Refusal
from apps.system.proxy import schemas
from tests.system.strategies import documents

KEYWORDS = ["type", "properties", "items", "required", "multipleOf", "pattern", "$ref", "$schema"]
SETTINGS = [
    "integer",
    "#",
    "#/type",
    "#/properties",
    "#/required/x",
    "#/none",
    "(",
    0.5,
    True,
    "\0",
]
SCHEMAS = st.dictionaries(
    st.sampled_from(KEYWORDS),
    documents(st.sampled_from(KEYWORDS), st.sampled_from(SETTINGS)),
    max_size=2,
)
BODIES = st.sampled_from([b"1e999", b"9" * 5000, b'{"type": [1]}', b'"a"', b"NaN", b"\xff", b""])


@settings(max_examples=150)
@given(SCHEMAS, BODIES)
@example({"$schema": []}, b"1")
@example({"$schema": "http://["}, b"1")
@example({"multipleOf": 0.5}, b"1e999")
@example({"type": "integer", "$ref": "#/type"}, b"1")
@example({"required": ["a"], "$ref": "#/required/x"}, b"1")
def test_any_schema_is_refused_or_has_a_verdict_on_any_body(schema, body):
    with suppress(Refusal):
        schemas.check_schema("reply", schema)
        fault = schemas.fault(schema, body)
        assert fault is None or fault.startswith(("is ", "does not fit", "has "))


@given(documents(st.sampled_from("nm"), st.sampled_from([1, 2.5, "é", None])), st.booleans())
def test_a_body_passes_if_its_document_fits(document, as_ascii):
    schema = {"type": "object", "additionalProperties": {"$ref": "#/$defs/n"}}
    schema["$defs"] = {"n": {"type": "number"}}
    schemas.check_schema("request", schema)
    fits = isinstance(document, dict) and all(each in (1, 2.5) for each in document.values())
    body = json.dumps(document, ensure_ascii=as_ascii).encode()
    assert (schemas.fault(schema, body) is None) == fits


def test_a_schema_that_could_never_be_used_or_stored_is_refused_at_once():
    deep = {}
    for _ in range(150):
        deep = {"items": deep}
    for schema, fault in (
        ({"$ref": "#/$defs/user"}, r"refers to #/\$defs/user"),
        ({"properties": {"\0": {}}}, "NUL"),
        (deep, "too deeply"),
    ):
        with pytest.raises(Refusal, match=fault):
            schemas.check_schema("request", schema)
    schemas.check_schema("request", {"pattern": r"^[^\u0000]*$"})
