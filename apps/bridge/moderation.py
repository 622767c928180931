"""The Console's side of the moderation queue."""

from collections.abc import Collection

from django.db.models import Count, Q, QuerySet
from django.utils import timezone

from apps.bridge.models import Entry, Status
from apps.core.actors import Actor, StaffRole
from apps.core.errors import NotFound


def find(status: Status, text: str = "") -> QuerySet[Entry]:
    """Entries on the page `text`, or with it in their name or comment. The longest wait first."""
    entries = Entry.objects.filter(status=status)
    if text:
        entries = entries.filter(Q(slug=text) | Q(author__icontains=text) | Q(body__icontains=text))
    return entries.order_by("id" if status is Status.PENDING else "-id")


def counts() -> dict[Status, int]:
    found = dict(Entry.objects.values_list("status").annotate(Count("id")))
    return {status: found.get(status, 0) for status in Status}


def by_ids(ids: Collection[int]) -> QuerySet[Entry]:
    entries = Entry.objects.filter(id__in=ids)
    if missing := sorted(set(ids) - set(entries.values_list("id", flat=True))):
        raise NotFound(f"There is no comment {missing[0]}. `bulkhead comment list` shows them.")
    return entries


def decide(entries: QuerySet[Entry], status: Status, *, by: Actor) -> int:
    """Give `entries` the status, and count those that had another. It can be changed again."""
    by.require(StaffRole.MEMBER, "moderate comments")
    changing = entries.exclude(status=status)
    # Staff know internal things, so what they write goes out as a page does.
    if status is Status.APPROVED and changing.exclude(queued_by="").exists():
        by.require(StaffRole.ADMIN, "approve a comment that staff wrote")
    return changing.update(status=status, decided_by=by.name, decided_at=timezone.now())
