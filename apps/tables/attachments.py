"""The files of a file column. A cell holds `ID/NAME`, and the bytes are in a table of the platform.

So a backup has them, no report or agent can read them, and a label on the column guards them.
"""

import uuid
from contextlib import suppress
from datetime import timedelta

from django.utils import timezone
from psycopg import sql

from apps.core.actions import action
from apps.core.actors import Actor, StaffRole
from apps.core.errors import InvalidInput, NotFound
from apps.tables import catalog, connections, kinds, trash
from apps.tables.models import Attachment
from apps.tables.names import TableName
from apps.tables.rows import grid

MAX_BYTES = 25_000_000
#: Beyond the time for which the cell can come back by undo.
KEPT_UNUSED = timedelta(days=30)


@action("change tables", role=StaffRole.MEMBER, agent=False, limited=True)
def store_file(name: str, *, content: bytes, by: Actor) -> str:
    """Returns what a cell must hold to have it."""
    if len(content) > MAX_BYTES:
        raise InvalidInput(f"A file has at most {MAX_BYTES // 10**6} MB. Store a link to this one.")
    return f"{Attachment.objects.create(name=name, content=content).pk}/{name}"


@action("read tables", agent=False, limited=True)
def read_file(name: TableName, address: str, column: str, *, by: Actor) -> Attachment:
    """By its cell, as `by` sees that."""
    row = grid.read_row(name, address, by=by)
    if kinds.is_file(row.table.column(column)):
        with suppress(ValueError, Attachment.DoesNotExist):
            return Attachment.objects.get(pk=uuid.UUID((row.texts[column] or "")[:36]))
    raise NotFound(f"{column} holds no file that you can open.")


def delete_unused() -> int:
    """A table in the trash cannot be read, so what was in use when it went there is kept."""
    if not Attachment.objects.exists():
        return 0
    with connections.reading(seconds=None) as connection:
        for table in (each for each in catalog.tables(connection) if each.kind != "view"):
            for column in filter(kinds.is_file, table.columns):
                query = sql.SQL("SELECT DISTINCT left({0}, 36) FROM {1} WHERE {0} ~ {2}").format(
                    sql.Identifier(column.name), table.name.sql, r"^[0-9a-f]{8}(-?[0-9a-f]{4}){6}/"
                )
                used = [each for (each,) in connection.execute(query)]
                Attachment.objects.filter(pk__in=used).update(used_at=timezone.now())
        trashed = [each.at for each in trash.entries(connection)]
    cutoff = min([timezone.now() - connections.undo_period(), *trashed]) - KEPT_UNUSED
    return Attachment.objects.filter(used_at__lt=cutoff).delete()[0]
