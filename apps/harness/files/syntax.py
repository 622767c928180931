"""Where each value stands in a JSON text that is known to parse."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from apps.harness.files.jsonc import STRING
from apps.harness.shapes import Location

_TOKEN = re.compile(rf"//[^\n]*|{STRING}|[\[\]{{}},]|[\w.+-]+")


@dataclass
class Node:
    start: int
    end: int
    items: list["Item"] = field(default_factory=list)


@dataclass
class Item:
    """A member of an object, which starts at its key, or an element of a list."""

    key: str | int
    start: int
    node: Node
    comma: int | None = None


def parse(text: str) -> Node:
    tokens = (token for token in _TOKEN.finditer(text) if not token[0].startswith("//"))
    return _node(next(token for token in tokens if token[0] != ","), tokens)


def comments(text: str) -> Iterator[re.Match[str]]:
    return (token for token in _TOKEN.finditer(text) if token[0].startswith("//"))


def walk(node: Node, at: Location = ()) -> Iterator[tuple[Location, Node]]:
    yield at, node
    for item in node.items:
        yield from walk(item.node, (*at, item.key))


def _node(first: re.Match[str], tokens: Iterator[re.Match[str]]) -> Node:
    node = Node(*first.span())
    if first[0] not in ("{", "["):
        return node
    while (token := next(tokens))[0] not in ("}", "]"):
        if token[0] == ",":
            if node.items:
                node.items[-1].comma = token.start()
        elif first[0] == "{":
            node.items.append(
                Item(json.loads(token[0]), token.start(), _node(next(tokens), tokens))
            )
        else:
            node.items.append(Item(len(node.items), token.start(), _node(token, tokens)))
    node.end = token.end()
    return node
