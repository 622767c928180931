"""Holding a request or a reply against its connector's JSON Schema."""

import json
from collections.abc import Iterator
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.validators import validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable

from apps.core.errors import Refusal
from apps.system.api.connectors import MEGABYTE, Schema

#: A body that is checked is held in memory, and parsed.
LARGEST_CHECKED = 32 * MEGABYTE


def check_schema(side: str, schema: Schema | None) -> None:
    if schema is None:
        return
    try:
        validator_for(schema, Draft202012Validator).check_schema(schema)
    except SchemaError as error:
        fault = f"at {error.json_path}, {error.message[:200]}"
        raise Refusal(f"The {side} schema is not a JSON Schema: {fault}.") from None
    if outside := next((to for to in _references(schema) if not to.startswith("#")), None):
        raise Refusal(f"The {side} schema refers to {outside}. Put that in its own $defs.")


def _references(node: Any) -> Iterator[str]:
    if isinstance(node, dict):
        if isinstance(node.get("$ref"), str):
            yield node["$ref"]
        node = list(node.values())
    for child in node if isinstance(node, list) else ():
        yield from _references(child)


def fault(schema: Schema, body: bytes) -> str | None:
    """What is wrong with `body`, to finish the sentence "The request …"."""
    # With a registry of its own, the validator fetches nothing.
    validator = validator_for(schema, Draft202012Validator)(schema, registry=Registry())
    try:
        document = json.loads(body, object_pairs_hook=_unambiguous, parse_constant=_no_constant)
        error = next(validator.iter_errors(document), None)
    except ValueError as invalid:
        return f"is not the JSON that the connector's schema asks for: {invalid}"
    except RecursionError:
        return "is nested too deeply to be checked"
    except Unresolvable as missing:
        return f"cannot be checked, because the connector's schema lacks {missing.ref}"
    if error is None:
        return None
    return f"does not fit the connector's schema: at {error.json_path}, {error.message}"


def _unambiguous(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """The upstream might take the first of two values, where the check took the last."""
    members = dict(pairs)
    if len(members) < len(pairs):
        raise ValueError("an object has the same key twice")
    return members


def _no_constant(name: str) -> None:
    raise ValueError(f"{name} is not a JSON value")
