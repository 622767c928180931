"""Queueing notices and changes for their destinations. `delivery` sends them."""

from datetime import timedelta
from pathlib import Path
from typing import Any

from django.db import connections, transaction
from django.db.models import Exists, OuterRef
from django.utils import timezone

from apps.core import channels
from apps.core.channels import Channel
from apps.core.surfaces import Database
from apps.notices.models import Destination, QueuedMessage
from apps.store.notifications import Notice

#: Changes commit out of the order of their ids, so each look goes back this far.
LONGEST_CHANGE = timedelta(days=2)
#: A task that was lost is started again after this.
LEASE = timedelta(minutes=3)
_NEW_CHANGES = Path(__file__).with_suffix(".sql").read_text()


def add_notice(notice: Notice) -> None:
    """In the notice's transaction. One that is for a single person goes only by e-mail."""
    if notice.to:
        return
    shared = Destination.objects.filter(table="").exclude(kind=Destination.Kind.EMAIL)
    facts = {"at": notice.at, "headline": notice.outside_title, "link": notice.outside_link}
    if QueuedMessage.objects.bulk_create(QueuedMessage(destination=to, **facts) for to in shared):
        channels.notify(Channel.DELIVERIES)


def add_changes() -> None:
    with transaction.atomic(using=Database.CONSOLE.alias):
        for destination in Destination.objects.exclude(table="").select_for_update(no_key=True):
            _add_changes(destination)


def _add_changes(destination: Destination) -> None:
    """It follows the table when that is renamed, until another one takes the name."""
    since = max(destination.created_at, destination.looked_at - LONGEST_CHANGE)
    destination.messages.filter(at__lt=since, sent_at__isnull=False).delete()
    destination.looked_at = timezone.now()
    with connections[Database.CONSOLE.alias].cursor() as cursor:
        named = "SELECT max(id) FROM bulkhead.relation WHERE parse_ident(name) = parse_ident(%s)"
        cursor.execute(named, [destination.table])
        latest = cursor.fetchone()[0] or destination.table_id
        wanted: dict[str, Any] = {"to": destination.pk, "since": since}
        wanted["tables"] = [destination.table_id, latest]
        cursor.execute(_NEW_CHANGES, wanted)
    destination.table_id = latest
    destination.save(update_fields=["looked_at", "table_id"])


def start_due() -> None:
    """A slow receiver must not hold up the worker's other listeners, so django-q2 sends."""
    now = timezone.now()
    waiting = QueuedMessage.objects.filter(destination=OuterRef("pk"), sent_at=None)
    with transaction.atomic(using=Database.CONSOLE.alias):
        due = Destination.objects.filter(Exists(waiting), due_at__lte=now)
        for destination in due.select_for_update(no_key=True):
            from django_q.tasks import async_task  # Slow to load, and seldom needed.

            Destination.objects.filter(pk=destination.pk).update(due_at=now + LEASE)
            async_task("apps.notices.delivery.deliver", destination.pk)
