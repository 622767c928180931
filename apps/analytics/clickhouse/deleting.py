"""Deleting old rows. ClickHouse keeps no copy of them."""

import time
from datetime import UTC, datetime, timedelta

from clickhouse_driver import Client

from apps.analytics.clickhouse import tables
from apps.analytics.clickhouse.storage import Stored
from apps.analytics.clickhouse.tables import Layout
from apps.analytics.events import Kind
from apps.core.errors import Refusal

MAX_SECONDS = 3600
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def before(stored: Stored, cutoff: str) -> str:
    """A condition. 18.16 would delete the rows for which one is NULL."""
    if stored.form is Kind.INTEGER:
        number = int(cutoff)
    else:
        moment = datetime.fromisoformat(cutoff)
        number = (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1)
    return f"ifNull({_as_number(stored)} < {number}, 0)"


def nth_newest(client: Client, layout: Layout, stored: Stored, n: int) -> str | None:
    rows = client.execute(
        f"SELECT {stored.as_text} FROM {layout.sql} WHERE {stored.name} IS NOT NULL "
        f"ORDER BY {_as_number(stored)} DESC LIMIT {n - 1}, 1"
    )
    return next((str(text) for (text,) in rows), None)


def delete(client: Client, layout: Layout, condition: str) -> int:
    """Return once the rows are gone, which ClickHouse sees to in the background."""
    deadline = time.monotonic() + MAX_SECONDS
    if count := tables.count(client, layout.name, condition):
        client.execute(f"ALTER TABLE {layout.sql} DELETE WHERE {condition}")
    while tables.count(client, layout.name, condition):
        if time.monotonic() > deadline:
            raise Refusal("ClickHouse is still deleting. See its table system.mutations.")
        time.sleep(0.3)
    return count


def _as_number(stored: Stored) -> str:
    if stored.form is Kind.INTEGER:
        return stored.name
    micros = 86_400_000_000 if stored.form is Kind.DATE else 1_000_000
    return f"toInt64(toUInt32({stored.name})) * {micros} + {stored.fraction or 0}"
