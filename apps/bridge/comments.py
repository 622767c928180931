"""Comments: the site adds them and reads the approved ones, and the Console moderates them."""

from datetime import datetime
from typing import NamedTuple

from django.db import connections, transaction
from django.db.models import Q, QuerySet
from django.utils import timezone

from apps.bridge.models import ApprovedComment, Comment, CommentStatus
from apps.core import hints
from apps.core.actions import Confirm, action
from apps.core.actors import Actor, StaffRole
from apps.core.errors import NotFound, Outdated
from apps.core.surfaces import Database
from apps.core.text import counted

MAX_SHOWN = 500


class ShownComment(NamedTuple):
    id: int
    author: str
    body: str
    created_at: datetime
    by_staff: bool


class CommentThread(NamedTuple):
    #: The newest ones, oldest first.
    comments: tuple[ShownComment, ...]
    total: int


def submit(slug: str, *, author: str, email: str, body: str, key: int) -> None:
    # The ORM would name every column and read the id back, and the site's role may do neither.
    with connections[Database.BRIDGE.alias].cursor() as cursor:
        cursor.execute(
            "INSERT INTO bridge_entry (slug, author, email, body, key) "
            "VALUES (%s, %s, %s, %s, %s) ON CONFLICT DO NOTHING",
            [slug, author, email, body, key],
        )


def approved(slug: str) -> CommentThread:
    found = ApprovedComment.objects.filter(slug=slug)
    newest = list(found.order_by("-id").values_list(*ShownComment._fields)[:MAX_SHOWN])
    total = len(newest) if len(newest) < MAX_SHOWN else found.count()
    return CommentThread(tuple(ShownComment(*row) for row in reversed(newest)), total)


@action("list comments")
def list_comments(
    status: CommentStatus = CommentStatus.PENDING, search: str = "", *, by: Actor
) -> QuerySet[Comment]:
    """Those on the page `search`, or with it in their name or text. The longest wait first."""
    found = Comment.objects.filter(status=status)
    if search:
        found = found.filter(
            Q(slug=search) | Q(author__icontains=search) | Q(body__icontains=search)
        )
    return found.order_by("id" if status is CommentStatus.PENDING else "-id")


@action("moderate comments", role=StaffRole.MEMBER, agent=False)
def decide_comments(
    ids: list[int], status: CommentStatus, shown_as: CommentStatus | None = None, *, by: Actor
) -> int:
    """Give them the status, and count those that had another. It can be changed again."""
    with transaction.atomic(using=Database.BRIDGE.alias):
        found = Comment.objects.filter(id__in=ids).order_by("id").select_for_update()
        if missing := set(ids) - {each.pk for each in found}:
            listed = hints.command("comment list")
            raise NotFound(f"There is no comment {min(missing)}. See {listed}.")
        changing = [each for each in found if each.status != status]
        if moved := [each for each in changing if shown_as and each.status != shown_as]:
            raise Outdated(
                f"Nothing was changed, because {moved[0].decided_by} has {moved[0].status} "
                f"{counted(len(moved), 'comment')} of these since the list was shown."
            )
        # Staff know internal things, so what they write goes out as a page does.
        if status is CommentStatus.APPROVED and any(each.queued_by for each in changing):
            by.require(StaffRole.ADMIN, "approve a comment that staff wrote")
        return found.exclude(status=status).update(
            status=status, decided_by=by.name, decided_at=timezone.now()
        )


@action("moderate comments", role=StaffRole.MEMBER, agent=False)
def reject_all_comments(search: str, up_to: int, *, by: Actor, confirm: Confirm) -> int:
    """Reject the pending ones that `search` finds, but none that came after the id `up_to`."""
    pending = list_comments(search=search, by=by).filter(id__lte=up_to)
    ids = list(pending.values_list("id", flat=True))
    confirm(f"Reject {counted(len(ids), 'comment')}, those on the other pages included?", ids)
    return decide_comments(ids, CommentStatus.REJECTED, CommentStatus.PENDING, by=by)
