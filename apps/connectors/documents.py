"""Finding things in a JSON reply, and leaving its records exactly as they were written."""

import re
from collections.abc import Callable, Iterator, Sequence

import msgspec
from msgspec import Raw

from apps.core import hints
from apps.core.errors import Refusal

#: How far down a reply its records, and word of a next page, are looked for.
MAX_DEPTH = 8
#: Lists that come beside the records: HAL's and Laravel's links, JSON:API's related objects.
_SIDE_LISTS = {"links", "_links", "included", "includes", "errors", "warnings"}

Keys = tuple[str, ...]

_EMPTY = re.compile(rb'null|""|\[\s*]|{\s*}')
_OBJECTS = re.compile(rb"\[\s*{")
_SCALAR: msgspec.json.Decoder[str | int] = msgspec.json.Decoder(str | int)


def parse(content: bytes) -> Raw:
    """Raises ValueError if it is not JSON in UTF-8."""
    try:
        return msgspec.json.decode(content.decode("utf-8-sig"), type=Raw)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(error) from None


def encode(value: str | int) -> Raw:
    return Raw(msgspec.json.encode(value))


def is_list(node: Raw) -> bool:
    return memoryview(node)[0] == ord("[")


def is_object(node: Raw) -> bool:
    return memoryview(node)[0] == ord("{")


def is_empty(node: Raw) -> bool:
    return bool(_EMPTY.fullmatch(node))


def is_list_of_objects(node: Raw) -> bool:
    return bool(_OBJECTS.match(node))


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
    except (msgspec.DecodeError, ValueError):
        return None


def whole_number(value: object) -> int | None:
    found = re.fullmatch(r"([0-9]{1,30})(\.0+)?", str(value).strip())
    return int(found[1]) if found else None


def leaves(
    node: Raw, skip: Callable[[Keys], bool] = lambda keys: False, above: Keys = ()
) -> Iterator[tuple[Keys, Raw]]:
    """Each value that is not an object with members, and the keys that lead to it."""
    for key, child in members(node).items():
        if skip(keys := (*above, key)):
            continue
        if len(keys) < MAX_DEPTH and is_object(child) and not is_empty(child):
            yield from leaves(child, skip, keys)
        else:
            yield keys, child


def records_field(document: Raw) -> str | None:
    """Where the one list of records is: empty for the document itself, None if there is none."""
    if is_list(document):
        return ""
    lists = [keys for keys, node in leaves(document) if is_list_of_objects(node)]
    main = [keys for keys in lists if _SIDE_LISTS.isdisjoint(keys)]
    if not main and empty_list_field(document) is None:
        main = [keys for keys in lists if keys[-1] == "links"]
    names = [".".join(keys) for keys in main]
    if len(names) > 1:
        listed = ", ".join(names[:10])[:500]
        way_out = f"Choose one with {hints.option('records')}."
        raise Refusal(f"The reply has the lists {listed}. {way_out}", field="records")
    return names[0] if names else None


def empty_list_field(document: Raw) -> str | None:
    """Where a reply with no records would have had them."""
    lists = (keys for keys, node in leaves(document) if is_list(node) and is_empty(node))
    return next((".".join(keys) for keys in lists if _SIDE_LISTS.isdisjoint(keys)), None)


def with_value(node: Raw, keys: Sequence[str], value: Raw) -> Raw:
    """A copy of an object with one value set. All else keeps its exact spelling."""
    if not keys:
        return value
    children = members(node)
    children[keys[0]] = with_value(children.get(keys[0], Raw(b"{}")), keys[1:], value)
    return Raw(msgspec.json.encode(children))
