"""Holding a request or a reply against its connector's JSON Schema."""

import json
from collections.abc import Iterator
from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.validators import validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import DRAFT202012, specification_with

from apps.core.errors import Refusal
from apps.system.api.connectors import Schema


def check_schema(side: str, schema: Schema | None) -> None:
    try:
        objection = schema and next(_objections(schema), None)
    except SchemaError as error:
        objection = f"is not a JSON Schema: at {error.json_path}, {error.message[:200]}"
    except ValueError as error:
        objection = f"has an address that cannot be read: {error}"
    except RecursionError:
        objection = "is nested too deeply"
    if objection:
        raise Refusal(f"The {side} schema {objection}.", field=f"{side}_schema")


def _objections(schema: Schema) -> Iterator[str]:
    if not isinstance(schema.get("$schema", ""), str):
        yield "has a $schema that is not an address"
    dialect = validator_for(schema, Draft202012Validator)
    dialect.check_schema(schema)
    specification = specification_with(schema.get("$schema", ""), DRAFT202012)
    resolver = Registry().resolver_with_root(specification.create_resource(schema))
    nodes = list(_nodes(schema))
    if any(isinstance(node, str) and "\0" in node for node in nodes):
        yield r"has a NUL character, which PostgreSQL cannot keep. In a pattern, write \\u0000"
    references = (node.get("$ref") for node in nodes if isinstance(node, dict))
    for to in sorted({each for each in references if isinstance(each, str)}):
        try:
            dialect.check_schema(resolver.lookup(to).contents)
        except (Unresolvable, SchemaError, ValueError, TypeError):
            yield f"refers to {to}, which is not a schema inside it. Put that in its $defs"


def _nodes(node: Any) -> Iterator[Any]:
    """It, and every key and value below it."""
    yield node
    children = [*node, *node.values()] if isinstance(node, dict) else node
    for child in children if isinstance(children, list) else ():
        yield from _nodes(child)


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
    except OverflowError:
        return "has a number that is too large to be checked"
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
