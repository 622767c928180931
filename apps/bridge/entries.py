"""The site's side of the moderation queue: it adds entries, and reads the approved ones."""

from datetime import datetime
from typing import NamedTuple

from django.db import connections

from apps.bridge.models import ApprovedEntry
from apps.core.surfaces import Database

MAX_SHOWN = 500


class Comment(NamedTuple):
    id: int
    author: str
    body: str
    created_at: datetime
    by_staff: bool


class Thread(NamedTuple):
    #: The newest ones, oldest first.
    comments: tuple[Comment, ...]
    total: int


def submit(slug: str, *, author: str, email: str, body: str) -> None:
    # The ORM would name every column and read the id back, and the site's role may do neither.
    with connections[Database.BRIDGE.alias].cursor() as cursor:
        cursor.execute(
            "INSERT INTO bridge_entry (slug, author, email, body) VALUES (%s, %s, %s, %s)",
            [slug, author, email, body],
        )


def approved(slug: str) -> Thread:
    entries = ApprovedEntry.objects.filter(slug=slug)
    newest = list(entries.order_by("-id").values_list(*Comment._fields)[:MAX_SHOWN])
    total = len(newest) if len(newest) < MAX_SHOWN else entries.count()
    return Thread(tuple(Comment(*row) for row in reversed(newest)), total)
