"""Loading rows that a CHECK would no longer let in, such as `CHECK (due > now())`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import psycopg
from psycopg.rows import class_row

from apps.backups.databases import clients
from apps.core.home import Home
from apps.core.surfaces import Database, Role

_CHECKS = Path(__file__).with_suffix(".sql").read_text()


class Check(NamedTuple):
    title: str
    remove: str
    add: str
    comment: str


@contextmanager
def lifted(home: Home, notes: list[str]) -> Iterator[None]:
    """Afterwards, a check that its rows fail is NOT VALID: it binds new and changed rows only."""
    with clients.connect(home, Database.CONSOLE, Role.STAFF) as staff:
        checks = staff.cursor(row_factory=class_row(Check)).execute(_CHECKS).fetchall()
        for check in checks:
            staff.execute(check.remove)
        yield
        for check in checks:
            try:
                staff.execute(check.add)
            except psycopg.Error as error:
                staff.execute(f"{check.add} NOT VALID")
                notes.append(
                    f"The check {check.title} binds only new and changed rows now: "
                    f"{error.diag.message_primary}."
                )
            staff.execute(check.comment)
