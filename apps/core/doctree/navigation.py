"""The order of the pages, as a tree of folders."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from apps.core.doctree.names import label
from apps.core.doctree.pages import Page


@dataclass(frozen=True)
class Entry:
    """A line of the navigation. A folder has children, and a page only if it has a front page."""

    title: str
    page: Page | None
    children: tuple["Entry", ...] = ()


def arrange(pages: list[Page]) -> tuple[Entry, ...]:
    """A front page's links order its folder, so they must have been rewritten first."""
    front, entries = _folder(pages, "")
    return (Entry(front.title, front), *entries) if front else entries


def reading_order(entries: tuple[Entry, ...]) -> Iterator[Page]:
    for entry in entries:
        if entry.page:
            yield entry.page
        yield from reading_order(entry.children)


def _folder(pages: list[Page], prefix: str) -> tuple[Page | None, tuple[Entry, ...]]:
    """The front page and the entries of the folder `prefix`, which holds all of `pages`."""
    front = next((page for page in pages if page.path == f"{prefix}index"), None)
    entries: dict[str, Entry] = {}
    below: dict[str, list[Page]] = {}
    for page in pages:
        if (name := _first_step(page.path, prefix)).endswith("/"):
            below.setdefault(name, []).append(page)
        elif page is not front:
            entries[name] = Entry(page.title, page)
    for name, members in below.items():
        first, children = _folder(members, prefix + name)
        entries[name] = Entry(first.title if first else label(name[:-1]), first, children)
    linked = [
        _first_step(p, prefix) for p in (front.links if front else ()) if p.startswith(prefix)
    ]
    position = {name: at for at, name in enumerate(dict.fromkeys(linked))}

    def rank(name: str) -> tuple[Any, ...]:
        page = entries[name].page
        order = page.order if page else None
        natural = [int(p) if at % 2 else p for at, p in enumerate(re.split(r"(\d+)", name.lower()))]
        return order is None, order or 0, position.get(name, len(position)), natural

    return front, tuple(entries[name] for name in sorted(entries, key=rank))


def _first_step(path: str, prefix: str) -> str:
    return "".join(path.removeprefix(prefix).partition("/")[:2])
