"""Sending what is queued: at least once, and in order, since nothing passes a failed message."""

import logging
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db.models import F
from django.utils import timezone

from apps.connectors import client
from apps.core import channels
from apps.core.actors import SCHEDULER, Actor
from apps.core.channels import Channel
from apps.core.errors import NotFound, Refusal
from apps.core.jsonable import dumps
from apps.core.locks import try_lock
from apps.notices.models import Destination, QueuedMessage
from apps.store import notifications
from apps.system.api import operations
from apps.system.api.destinations import Outgoing, OutgoingMessage, SendResult
from apps.tables import connections, diffs
from apps.tables.masks import ANY_VIEWER

logger = logging.getLogger(__name__)

AT_ONCE = 50
#: Of one change. A batch stops growing at the same number of bytes.
MAX_ROWS, MAX_BYTES = 1_000, 400_000
#: A chat gets one message for a batch, which lists this many.
MAX_LISTED = 10
LONGEST_PAUSE_MINUTES = 60
FAILURES_BEFORE_NOTICE = 3
#: After so many, a change goes without its rows, or it would hold up all the others for ever.
MAX_FAILED_READS = 5
_ON_RECORD = """
    SELECT actor, NOT erased AND (%s = ANY (erased_from)) IS NOT TRUE AND began_at > now() - %s
    FROM bulkhead.change WHERE id = %s
"""


def deliver(pk: int) -> None:
    """Send one batch, and ask to be started again if that went well."""
    with try_lock(f"destination:{pk}") as taken:
        destination = Destination.objects.filter(pk=pk).first()
        if not (taken and destination and destination.waiting.exists()):
            return
        try:
            fault = _send_batch(destination)
        except Exception as error:
            fault = _explain(error, destination)
        record(destination, fault)


def send(name: str, messages: list[OutgoingMessage], *, by: Actor = SCHEDULER) -> SendResult:
    return client.ask(operations.SEND, Outgoing(name=name, messages=messages), by=by)


def record(destination: Destination, fault: str) -> None:
    """Note how a try went. After a failure, the pause before the next one doubles."""
    row, now = Destination.objects.filter(pk=destination.pk), timezone.now()
    if not fault:
        row.update(sent_at=now, due_at=now, failures=0, fault="")
        channels.notify(Channel.DELIVERIES)
        return
    pause = timedelta(minutes=min(2**destination.failures, LONGEST_PAUSE_MINUTES))
    row.update(due_at=now + pause, failures=F("failures") + 1, fault=fault)
    if destination.failures + 1 >= FAILURES_BEFORE_NOTICE and destination.waiting.exists():
        notifications.notify(
            f"Messages to {destination} are not arriving",
            f"{fault} They are kept, and tried again.",
            headline="Messages to a destination are not arriving",
            link=destination.get_absolute_url(),
            key=f"destination:{destination.pk}:{destination.sent_at}",
        )


def _explain(error: Exception, destination: Destination) -> str:
    if isinstance(error, Refusal):
        return str(error)
    logger.exception("Sending to %s failed", destination)
    return f"An unexpected {type(error).__name__} stopped it."


def _send_batch(destination: Destination) -> str:
    batch = list(destination.waiting[:AT_ONCE])
    if destination.kind == Destination.Kind.WEBHOOK:
        result = send(destination.name, _events(destination, batch))
        sent = batch[: result.sent]
    else:
        result = send(destination.name, [OutgoingMessage(content=_digest(batch))])
        sent = batch * result.sent
    done = QueuedMessage.objects.filter(pk__in=[each.pk for each in sent])
    # A change's row stays for a while, so that it is not queued again.
    done.filter(change=None).delete()
    done.update(sent_at=timezone.now())
    return result.fault


def _digest(batch: list[QueuedMessage]) -> str:
    lines = [f"{each.headline}: {settings.CONSOLE_URL}{each.link}" for each in batch[:MAX_LISTED]]
    if more := len(batch[MAX_LISTED:]):
        lines.append(f"And {more} more: {settings.CONSOLE_URL}{notifications.PAGE}")
    return "\n".join(lines)


def _events(destination: Destination, batch: list[QueuedMessage]) -> list[OutgoingMessage]:
    """The first of the batch, up to one that cannot be read, or until they are large."""
    events, size = list[OutgoingMessage](), 0
    for queued in batch:
        try:
            events.append(_event(destination, queued))
        except Exception as error:
            if events:
                break
            QueuedMessage.objects.filter(pk=queued.pk).update(failed_reads=F("failed_reads") + 1)
            raise Refusal(f"{queued} could not be read. {_explain(error, destination)}") from error
        if (size := size + len(events[-1].content.encode())) > MAX_BYTES:
            break
    return events


def _event(destination: Destination, queued: QueuedMessage) -> OutgoingMessage:
    kind, facts = "notice", {"title": queued.headline}
    if queued.change:
        kind, facts = "table.changed", _change(queued.change, queued, destination.table)
    data = {"sequence": queued.pk, "url": settings.CONSOLE_URL + queued.link} | facts
    content = _encode({"type": kind, "timestamp": queued.at, "data": data}).decode()
    return OutgoingMessage(content=content, id=f"msg_{queued.pk}_{queued.at:%Y%m%d%H%M%S%f}")


def _change(number: int, queued: QueuedMessage, table_name: str) -> dict[str, Any]:
    """As a viewer would see it now, so a label that has risen or an erasure holds here too."""
    found, is_readable = [], queued.failed_reads < MAX_FAILED_READS
    if is_readable:
        with suppress(NotFound):
            found = diffs.show_diff(
                number, MAX_ROWS, table_id=queued.table_id, by=ANY_VIEWER
            ).tables
    # Only now, since it may have been erased while it was read.
    kept = connections.platform_rows(_ON_RECORD, queued.table_id, connections.undo_period(), number)
    by, is_on_record = kept[0] if kept else (None, False)
    is_complete = is_readable and is_on_record and queued.is_complete
    blank = diffs.TableDiff(table_name, queued.table_id or 0, is_withheld=not is_complete)
    table = replace(found[0], by_column=[]) if found else blank
    while table.rows and len(_encode(table.document())) > MAX_BYTES:
        table = replace(table, rows=table.rows[: len(table.rows) // 2])
    # A diff has a note when it cannot show something.
    is_truncated = table.truncated or bool(table.note) or not is_complete
    return {"change": number, "by": by} | table.document() | {"truncated": is_truncated}


def _encode(document: object) -> bytes:
    """A json column can hold half a surrogate pair, which UTF-8 cannot. This keeps its escape."""
    return dumps(document).encode(errors="backslashreplace")
