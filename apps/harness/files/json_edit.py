"""Where each value stands in a JSON text, and changing values while the rest of the text stays."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from apps.harness.files.jsonc import STRING
from apps.harness.files.validation import Location

_TOKEN = re.compile(rf"//[^\n]*|{STRING}|[\[\]{{}},]|[\w.+-]+")


@dataclass
class JsonNode:
    start: int
    end: int
    items: list["JsonItem"] = field(default_factory=list)


@dataclass
class JsonItem:
    """A member of an object, which starts at its key, or an element of a list."""

    key: str | int
    start: int
    node: JsonNode
    comma: int | None = None


def parse_positions(text: str) -> JsonNode:
    tokens = (token for token in _TOKEN.finditer(text) if not token[0].startswith("//"))
    return _node(next(token for token in tokens if token[0] != ","), tokens)


def comments(text: str) -> Iterator[re.Match[str]]:
    return (token for token in _TOKEN.finditer(text) if token[0].startswith("//"))


def walk(node: JsonNode, at: Location = ()) -> Iterator[tuple[Location, JsonNode]]:
    yield at, node
    for item in node.items:
        yield from walk(item.node, (*at, item.key))


def _node(first: re.Match[str], tokens: Iterator[re.Match[str]]) -> JsonNode:
    node = JsonNode(*first.span())
    if first[0] not in ("{", "["):
        return node
    while (token := next(tokens))[0] not in ("}", "]"):
        if token[0] == ",":
            if node.items:
                node.items[-1].comma = token.start()
        elif first[0] == "{":
            node.items.append(
                JsonItem(json.loads(token[0]), token.start(), _node(next(tokens), tokens))
            )
        else:
            node.items.append(JsonItem(len(node.items), token.start(), _node(token, tokens)))
    node.end = token.end()
    return node


TextEdit = tuple[int, int, str]

_MARGIN = re.compile(r"[ \t]*")
_REST_OF_LINE = re.compile(r"[ \t]*,?[ \t]*\r?\n")


def rewrite(text: str, old: Any, new: Any) -> str:
    """`text`, which says `old`, changed to say `new`."""
    return apply_edits(text, _Splicer(text).edits(parse_positions(text), old, new))


def apply_edits(text: str, edits: Iterable[TextEdit]) -> str:
    pieces, position = [], 0
    for start, end, replacement in sorted(edits, key=lambda edit: edit[:2]):
        pieces += [text[position:start], replacement]
        position = max(position, end)
    return "".join(pieces) + text[position:]


def same(one: Any, other: Any) -> bool:
    """Equality as JSON has it, where true is not 1."""
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same(one[key], other[key]) for key in one)
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same, one, other))
    return bool(one == other) and isinstance(one, bool) == isinstance(other, bool)


class _Splicer:
    def __init__(self, text: str) -> None:
        self.text = text
        self.newline = "\r\n" if "\r\n" in text else "\n"
        first_indent = re.search(r'\n([ \t]+)"', text)
        self.step = first_indent[1] if first_indent else "  "

    def edits(self, node: JsonNode, old: Any, new: Any) -> Iterator[TextEdit]:
        if same(old, new):
            return
        if isinstance(old, dict) and isinstance(new, dict):
            kept = {key: new[key] for key in old if key in new}
            added = [(key, new[key]) for key in new if key not in old]
            yield from self._container(node, old, kept, added)
        elif isinstance(old, list) and isinstance(new, list):
            kept = _align(old, new)
            yield from self._container(node, old, kept, [(None, v) for v in new[len(kept) :]])
        else:
            yield node.start, node.end, self._dump(new, self._margin(node.start))

    def _container(
        self, node: JsonNode, old: Any, kept: dict[Any, Any], added: list[tuple[Any, Any]]
    ) -> Iterator[TextEdit]:
        # Of two members with one key, the last is the one that counts.
        for key, item in {item.key: item for item in node.items if item.key in kept}.items():
            yield from self.edits(item.node, old[key], kept[key])
        for item in node.items:
            if item.key not in kept:
                yield from self._remove(item)
        trailing_comma = bool(node.items) and node.items[-1].comma is not None
        last = next((item for item in reversed(node.items) if item.key in kept), None)
        if last and last.comma is None and added:
            yield last.node.end, last.node.end, ","
        elif last and last.comma is not None and not added and not trailing_comma:
            yield last.comma, last.comma + 1, ""
        if added:
            yield self._append(node, added, "," if trailing_comma else "")

    def _remove(self, item: JsonItem) -> Iterator[TextEdit]:
        start = item.start
        while self.text[start - 1] in " \t":
            start -= 1
        if self.text[start - 1] == "\n":
            alone = _REST_OF_LINE.match(self.text, item.node.end)
            start = start - 1 - (self.text[start - 2] == "\r") if alone else item.start
        yield start, item.node.end, ""
        if item.comma is not None:
            yield item.comma, item.comma + 1, ""

    def _append(self, node: JsonNode, added: list[tuple[Any, Any]], ending: str) -> TextEdit:
        inside = self.text[node.start : node.end - 1]
        at = node.start + len(inside.rstrip(" \t\r\n"))
        if node.items and "\n" not in inside:
            return at, at, " " + ", ".join(self._member(k, v, None) for k, v in added) + ending
        outer = self._margin(node.start)
        margin = self._margin(node.items[-1].start) if node.items else outer + self.step
        lines = ",".join(self.newline + margin + self._member(k, v, margin) for k, v in added)
        if "\n" in inside:
            return at, at, lines + ending
        return at, node.end - 1, lines + self.newline + outer

    def _member(self, key: str | None, value: Any, margin: str | None) -> str:
        return ("" if key is None else f"{self._dump(key, None)}: ") + self._dump(value, margin)

    def _dump(self, value: Any, margin: str | None) -> str:
        text = json.dumps(value, ensure_ascii=False, indent=None if margin is None else self.step)
        # Half a surrogate pair has no UTF-8 form, but JSON can write it as an escape.
        text = text.encode(errors="backslashreplace").decode()
        return text.replace("\n", self.newline + (margin or ""))

    def _margin(self, position: int) -> str:
        match = _MARGIN.match(self.text, self.text.rfind("\n", 0, position) + 1)
        return match[0] if match else ""


def _align(old: list[Any], new: list[Any]) -> dict[int, Any]:
    """Pair old positions with the first elements of `new`, so comments stay with their models."""
    old_names, new_names = [_identity(item) for item in old], [_identity(item) for item in new]
    unplaced, wanted = Counter(old_names), Counter(new_names)
    kept: dict[int, Any] = {}
    for position, name in enumerate(old_names):
        if len(kept) == len(new):
            break
        following = new_names[len(kept)]
        if name == following or not (unplaced[following] or wanted[name]):
            kept[position] = new[len(kept)]
            wanted[following] -= 1
        unplaced[name] -= 1
    return kept


def _identity(item: Any) -> str:
    return json.dumps(item.get("id", item) if isinstance(item, dict) else item, sort_keys=True)
