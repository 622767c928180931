"""Queueing notices and changes for their destinations. `delivery` sends them."""

from datetime import timedelta
from pathlib import Path

from django.db import connections, transaction
from django.db.models import Exists, OuterRef
from django.utils import timezone

from apps.core import channels
from apps.core.channels import Channel
from apps.core.surfaces import Database
from apps.notices.models import Destination, QueuedMessage
from apps.store.notifications import Notice
from apps.tables.names import TableName

#: Changes commit out of the order of their ids, so a look goes back as far as this.
LONGEST_CHANGE = timedelta(days=2)
#: A task that was lost is started again after this.
LEASE = timedelta(minutes=3)
_NEW_CHANGES = Path(__file__).with_suffix(".sql").read_text()
# Transaction ids start again in a restored cluster, so those of an earlier server do not count.
_STATE = """
    SELECT (SELECT id FROM bulkhead.relation WHERE name = format('%%I.%%I', %s::text, %s::text)),
           pg_snapshot_xmin(pg_current_snapshot())::text::bigint, pg_postmaster_start_time()
"""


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


def pass_over_changes(destination: Destination) -> None:
    """For a new webhook, which gets only what commits from now on."""
    _add_changes(destination)
    destination.messages.update(sent_at=timezone.now())


def _add_changes(destination: Destination) -> None:
    """It follows the table when that is renamed, until another one takes the name."""
    name, now = TableName.parse(destination.table), timezone.now()
    since = destination.looked_at - LONGEST_CHANGE
    destination.messages.filter(at__lt=since, sent_at__isnull=False).delete()
    with connections[Database.CONSOLE.alias].cursor() as cursor:
        cursor.execute(_STATE, [name.app, name.name])
        named, oldest_xid, started_at = cursor.fetchone()
        latest = named or destination.table_id
        is_as_before = latest == destination.table_id and started_at < destination.looked_at
        wanted = {
            "to": destination.pk,
            "app": name.app,
            "name": name.name,
            "table": destination.table_id,
            "latest": latest,
            "since": since,
            "oldest_xid": destination.oldest_xid if is_as_before else 0,
        }
        cursor.execute(_NEW_CHANGES, wanted)
    destination.table_id, destination.looked_at, destination.oldest_xid = latest, now, oldest_xid
    destination.save(update_fields=["table_id", "looked_at", "oldest_xid"])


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
