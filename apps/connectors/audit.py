"""Reading and exporting the connector audit."""

from collections.abc import Iterator
from datetime import datetime
from itertools import chain

from django.utils import timezone

from apps.connectors import client
from apps.core.actors import Actor
from apps.core.errors import Refusal
from apps.system.api import operations
from apps.system.api.audit import (
    MAX_PAGE_SIZE,
    Acceptance,
    AuditEntry,
    AuditPage,
    AuditSearch,
    ChainStatus,
)
from apps.system.api.protocol import Nothing

COLUMNS = list(AuditEntry.model_fields)


def search(wanted: AuditSearch, *, by: Actor) -> AuditPage:
    return client.ask(operations.SEARCH_AUDIT, wanted, by=by)


def verify(*, by: Actor) -> ChainStatus:
    return client.ask(operations.VERIFY_AUDIT, Nothing(), by=by)


def accept(reason: str, *, by: Actor) -> ChainStatus:
    """Record that the damage found so far is known."""
    return client.ask(operations.ACCEPT_FAULTS, Acceptance(reason=reason), by=by)


def export(wanted: AuditSearch, format: str, *, by: Actor) -> Iterator[bytes]:
    """All that matches, newest first. A refusal comes before anything is given."""
    from apps.tables.writing import write_rows  # Slow to load, and few commands need it.

    rows = ([getattr(entry, name) for name in COLUMNS] for entry in _everything(wanted, by))
    chunks = write_rows(format, COLUMNS, rows)
    return chain([next(chunks, b"")], chunks)


def _everything(wanted: AuditSearch, by: Actor) -> Iterator[AuditEntry]:
    wanted = wanted.model_copy(update={"limit": MAX_PAGE_SIZE, "before": None})
    while True:
        page = search(wanted, by=by)
        yield from page.entries
        if not page.more:
            return
        wanted = wanted.model_copy(update={"before": page.entries[-1].id})


def moment(text: str | None) -> datetime | None:
    """A date or time in ISO 8601, in the installation's time zone unless it names another."""
    if text is None:
        return None
    try:
        parsed = datetime.fromisoformat(text.strip())
    except ValueError:
        raise Refusal(f"{text!r} is not a time such as 2025-03-01 or 2025-03-01T14:30.") from None
    return parsed if parsed.tzinfo else timezone.make_aware(parsed)
