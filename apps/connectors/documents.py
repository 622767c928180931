"""Finding things in a JSON reply, and leaving its records exactly as they were written."""

from collections.abc import Iterator

import msgspec
from msgspec import Raw

from apps.core.errors import Refusal

#: How far down a reply its records, and word of a next page, are looked for.
DEEPEST = 3

_SCALAR: msgspec.json.Decoder[str | int] = msgspec.json.Decoder(str | int)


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
    ways = (key for key in children if field.startswith(f"{key}."))
    found = (find(children[key], field[len(key) + 1 :]) for key in ways)
    return next((each for each in found if each is not None), None)


def scalar(node: Raw | None) -> str | int | None:
    """Text or a whole number. Anything else is None."""
    try:
        return None if node is None else _SCALAR.decode(node)
    except msgspec.DecodeError:
        return None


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
