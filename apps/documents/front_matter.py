"""The YAML settings at the top of a Markdown file, each as the text that was typed.

YAML's own types are not applied, so `title: 1.10` and `title: No` stay what they look like.
"""

import re
from collections import deque
from collections.abc import Iterator

import yaml

from apps.core.configuration import YAML_FAULTS
from apps.core.errors import Refusal
from apps.core.text import UNSTORABLE

MAX_LENGTH = 10_000
MAX_DEPTH = 10
FORM = "Write it as `name: value` lines, between two lines of ---."

_OPENING = re.compile(r"(?:\s*\n)?(?P<indent>[^\S\n]*)---[^\S\n]*\n")
_HASH = re.compile(r" +#\S")


class NoSettings(Refusal):
    """The text begins with a line of ---, but what follows is not front matter."""


class FrontMatter:
    """Names are in lower case. A value is judged only when it is asked for."""

    def __init__(self, text: str = "") -> None:
        self._text = text.replace("\xa0", " ").replace("\t", " ")
        self._nodes: dict[str, list[yaml.Node]] = {}
        self._entries = _entries(self._text)
        for key, node in self._entries:
            if isinstance(key, yaml.ScalarNode):
                self._nodes.setdefault(key.value.lower(), []).append(node)

    def __iter__(self) -> Iterator[str]:
        return iter(self._nodes)

    def get(self, name: str, *, prose: bool = False) -> str:
        """The value on one line, or nothing. In `prose`, "Our #1 market" is not "Our"."""
        if name not in self._nodes:
            return ""
        node, *others = self._nodes[name]
        if others:
            raise Refusal(f"The front matter gives `{name}` twice. Keep one.")
        if not isinstance(node, yaml.ScalarNode) or (prose and self._loses_words(node)):
            raise Refusal(f"Put the value of `{name}` in the front matter in quotes.")
        if UNSTORABLE.search(node.value):
            raise Refusal(f"A backslash in `{name}` stands for no character of text. Remove it.")
        return " ".join(node.value.split())

    def leaves(self) -> Iterator[tuple[tuple[str, ...], str]]:
        """Every value at any depth, after the names that lead to it, as they were typed."""
        waiting: deque[tuple[tuple[str, ...], yaml.Node]] = deque(_named((), self._entries))
        # An alias can repeat a list without end.
        for _ in range(MAX_LENGTH):
            if not waiting:
                return
            path, node = waiting.popleft()
            if isinstance(node, yaml.ScalarNode):
                yield path, node.value
            elif isinstance(node, yaml.MappingNode):
                waiting.extend(_named(path, node.value))
            else:
                waiting.extend((path, item) for item in node.value)
            if len(waiting) > MAX_LENGTH or len(path) > MAX_DEPTH:
                break
        raise Refusal("The front matter is nested too deeply. Simplify it.")

    def _loses_words(self, node: yaml.ScalarNode) -> bool:
        """Outside quotes, YAML takes !word for a tag, &word for an anchor and #1 for a comment."""
        start, end = node.start_mark.index, node.end_mark.index
        is_marked = self._text.startswith(("!", "&"), start)
        return not node.style and (is_marked or bool(_HASH.match(self._text, end)))


def split(text: str) -> tuple[FrontMatter, str]:
    """The settings, and the rest with blank lines in their place, so that line numbers hold."""
    text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
    if not (opening := _OPENING.match(text)):
        return FrontMatter(), text
    # A line that is indented further is part of a value.
    indent = rf"[^\S\n]{{0,{len(opening['indent']) + 1}}}"
    ending = re.compile(rf"^{indent}(?:---|\.\.\.(?:\n---)?)[^\S\n]*$", re.M)
    if not (closing := ending.search(text, opening.end(), opening.end() + MAX_LENGTH)):
        raise NoSettings(f"The front matter does not end within {MAX_LENGTH:,} characters. {FORM}")
    settings = "\n" * opening[0].count("\n") + text[opening.end() : closing.start()]
    return FrontMatter(settings), "\n" * text.count("\n", 0, closing.end()) + text[closing.end() :]


def _named(
    path: tuple[str, ...], entries: list[tuple[yaml.Node, yaml.Node]]
) -> list[tuple[tuple[str, ...], yaml.Node]]:
    return [((*path, key.value), node) for key, node in entries if isinstance(key, yaml.ScalarNode)]


def _entries(text: str) -> list[tuple[yaml.Node, yaml.Node]]:
    """Nodes show where a value ends, and a name that is given twice."""
    try:
        root = yaml.compose(text, yaml.BaseLoader)
    except YAML_FAULTS as error:
        mark = getattr(error, "problem_mark", None)
        raise Refusal(
            f"The front matter is not valid YAML{f' on line {mark.line + 1}' if mark else ''}. "
            "Put a space after each name's colon, and a value that has a colon in quotes."
        ) from None
    if root is not None and not isinstance(root, yaml.MappingNode):
        raise NoSettings(f"The front matter has no settings in it. {FORM}")
    return list(root.value) if root else []
