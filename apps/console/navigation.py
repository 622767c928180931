"""The sidebar, which follows people's jobs and not Django's list of apps.

An app adds its entries from its admin module.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from django.http import HttpRequest
from django.urls import reverse

from apps.console.pages import actor
from apps.core.actors import StaffRole


class Section(StrEnum):
    TOP = ""
    DATA = "Data"
    SITE = "Public site"
    AGENT = "Agent"
    CONNECTIONS = "Connections"
    OPERATIONS = "Operations"


#: Visited seldom, and so folded away unless the page is in them.
FOLDED = {Section.CONNECTIONS, Section.OPERATIONS}


@dataclass(frozen=True)
class Entry:
    section: Section
    position: int
    title: str
    #: The name of a Material Symbol.
    icon: str
    url_name: str
    rank: StaffRole = StaffRole.VIEWER
    #: How many things wait there for the person who is looking.
    waiting: Callable[[HttpRequest], int] | None = None


_entries: list[Entry] = []


def add(*entries: Entry) -> None:
    _entries.extend(entries)
    _entries.sort(key=lambda entry: entry.position)


def sidebar(request: HttpRequest) -> list[dict[str, Any]]:
    links = {entry: reverse(entry.url_name) for entry in _entries if actor(request).has(entry.rank)}
    above = (link for link in links.values() if link != "/" and request.path.startswith(link))
    here = max(above, key=len, default=request.path)
    sections: dict[Section, list[dict[str, Any]]] = {section: [] for section in Section}
    for entry, link in links.items():
        waiting = entry.waiting(request) if entry.waiting else 0
        title = f"{entry.title} ({waiting:,})" if waiting else entry.title
        item = {"title": title, "icon": entry.icon, "link": link, "active": link == here}
        sections[entry.section].append(item)
    return [
        {"title": name.value, "items": items, "collapsible": name in FOLDED}
        for name, items in sections.items()
        if items
    ]
