"""Counting and checksumming rows, to show later that a restored table is the one that was saved."""

import zlib
from collections.abc import Iterable, Iterator, Mapping

from apps.backups.manifest import Tally
from apps.core.postgres import Connection
from apps.core.progress import Progress

_TABLES = """
    SELECT format('%I.%I', nspname, relname)
    FROM pg_class JOIN pg_namespace n ON n.oid = relnamespace
    WHERE relkind = 'r' AND nspname !~ '^(pg_|information_schema$)' ORDER BY 1
"""


def tables(connection: Connection) -> list[str]:
    """Those that hold rows, by names that PostgreSQL has quoted."""
    return [name for (name,) in connection.execute(_TABLES)]


def take(connection: Connection, names: Iterable[str], progress: Progress) -> dict[str, Tally]:
    found, wanted = {}, list(names)
    for done, name in enumerate(wanted):
        progress(f"Counting the rows of {connection.info.dbname}", done, len(wanted))
        found[name] = _tally(connection, name)
    return found


def differences(
    connection: Connection, saved: Mapping[str, Tally], progress: Progress
) -> Iterator[str]:
    found = take(connection, filter(saved.__contains__, tables(connection)), progress)
    for name, tally in saved.items():
        table = f"{name} in {connection.info.dbname}"
        if name not in found:
            yield f"{table} is missing."
        elif found[name].rows != tally.rows:
            yield f"{table} has {found[name].rows:,} rows, and had {tally.rows:,}."
        elif found[name] != tally:
            yield f"{table} has other values than it had."


def _tally(connection: Connection, name: str) -> Tally:
    rows = checksum = 0
    # Not a query, because planning one runs the functions in a table's index expressions.
    with connection.cursor().copy(f"COPY {name} TO STDOUT") as copy:
        for row in copy:
            rows += 1
            checksum += zlib.crc32(row)
    return Tally(rows=rows, checksum=checksum)
