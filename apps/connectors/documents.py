"""Finding things in a JSON reply, and leaving its records exactly as they were written."""

from collections.abc import Iterator
from typing import Any

import msgspec
from msgspec import Raw

from apps.core.errors import Refusal

#: How far down a reply its records, and word of a next page, are looked for.
DEEPEST = 3


def parse(content: bytes) -> Raw:
    """Raises ValueError if it is not JSON in UTF-8."""
    try:
        return msgspec.json.decode(content.decode("utf-8-sig"), type=Raw)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(error) from None


def is_list(node: Raw) -> bool:
    return memoryview(node)[0] == ord("[")


def is_object(node: Raw) -> bool:
    return memoryview(node)[0] == ord("{")


def items(node: Raw) -> list[Raw]:
    return msgspec.json.decode(node, type=list[Raw]) if is_list(node) else []


def members(node: Raw) -> dict[str, Raw]:
    return msgspec.json.decode(node, type=dict[str, Raw]) if is_object(node) else {}


def find(node: Raw, field: str) -> Raw | None:
    """`field` is keys joined by dots, with -1 for a list's last item. A key may have dots too."""
    children = members(node)
    if last := items(node)[-1:]:
        children = {"-1": last[0]}
    if field in children:
        return children[field]
    key, _, rest = field.partition(".")
    return find(children[key], rest) if rest and key in children else None


def scalar(node: Raw | None) -> Any:
    """Text or a whole number. Anything else is None."""
    if node is None or is_list(node) or is_object(node):
        return None
    value = msgspec.json.decode(node)
    return value if type(value) in {str, int} else None


def fields(node: Raw, depth: int = DEEPEST) -> Iterator[tuple[str, Raw]]:
    for key, child in members(node).items() if depth else ():
        yield key, child
        yield from ((f"{key}.{inner}", found) for inner, found in fields(child, depth - 1))


def records_field(document: Raw) -> str:
    """Where the one list of records is. Empty for the document itself."""
    if is_list(document):
        return ""
    lists = [name for name, node in fields(document) if any(map(is_object, items(node)[:1]))]
    if len(lists) == 1:
        return lists[0]
    if lists:
        raise Refusal(f"The reply has the lists {', '.join(lists)}. Choose one with --records.")
    raise Refusal("The reply has no list of records, so there is nothing to import.")
