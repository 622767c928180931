"""What has been done to app tables: changes of their rows, and changes of their schemas."""

import re
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Self

from psycopg.rows import class_row
from pydantic import BaseModel, ConfigDict, Json

from apps.core.actors import Actor
from apps.core.errors import NotFound
from apps.core.postgres import Connection
from apps.core.wording import counted
from apps.tables import grace
from apps.tables.catalog import Table
from apps.tables.masks import Mask
from apps.tables.masks.reading import mask_of

QUERY = Path(__file__).with_suffix(".sql").read_text()
#: The summaries that Bulkhead words itself. Any other may be SQL, which may hold people's data.
WORDED = r"^(Import|Apply|Undo) "
# Along a chain of undos, every second one does the first change again.
_LATER_CHANGES = """
    WITH RECURSIVE chain (id, stands) AS (
        SELECT id, true FROM bulkhead.change
        WHERE id > %(change)s AND coalesce(undoes <= %(change)s, true)
        UNION ALL
        SELECT c.id, NOT stands FROM bulkhead.change c JOIN chain ON c.undoes = chain.id
    )
    SELECT c.id FROM chain c, bulkhead.relation r
    WHERE relid = %(table)s AND stands AND EXISTS (
        SELECT FROM bulkhead.chunk WHERE (change_id, relation_id) = (c.id, r.id)
        UNION ALL
        -- Making a table, or rewriting it after a copy, records no rows.
        SELECT FROM bulkhead.step WHERE change_id = c.id
        AND ((action, relation_id) = ('made', r.id) OR (action, step.name) = ('copied', r.name)))
      AND NOT EXISTS (SELECT FROM bulkhead.change WHERE undoes = c.id)
    ORDER BY 1 DESC LIMIT %(most)s
"""


class Effect(BaseModel, frozen=True, defer_build=True):
    table: str
    #: Of rows: inserted, updated or deleted. Of a table: made, trashed, restored or copied.
    action: str
    rows: int | None

    def __str__(self) -> str:
        if self.rows is None:
            return f"{self.action} {self.table}"
        return f"{self.action} {counted(self.rows, 'row')} in {self.table}"


class PastChange(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    id: int
    at: datetime
    by: str
    summary: str
    effects: list[Json[Effect]]
    undoes: int | None
    undone_by: int | None
    erased: bool

    @property
    def can_be_undone(self) -> bool:
        return bool(self.effects) and not (self.erased or self.undone_by)

    def masked_by(self, mask: Mask) -> Self:
        if re.match(WORDED, self.summary):
            return self
        return self.model_copy(update={"summary": mask.statement(self.summary)})


@dataclass(frozen=True)
class SchemaChange:
    id: int
    at: datetime
    by: str
    command: str
    object: str
    statement: str


def changes(
    connection: Connection,
    *,
    by: Actor,
    table: Table | None = None,
    before: int | None = None,
    limit: int = 50,
) -> list[PastChange]:
    """The newest first. `before` is a change's id, for the next page."""
    mask = mask_of(by)
    found = _select(connection, table=table.oid if table else None, before=before, limit=limit)
    return [each.masked_by(mask) for each in found]


def change(connection: Connection, change_id: int) -> PastChange:
    for found in _select(connection, id=change_id) if abs(change_id) < 2**63 else ():
        return found
    raise NotFound(
        f"There is no change {change_id}. `bulkhead changes` lists those of the last "
        f"{grace.period().days} days."
    )


def standing_since(
    connection: Connection, table_oid: int, change_id: int, *, most: int | None = 5
) -> list[int]:
    """The latest changes of a table's rows after this one, less those that cancel each other."""
    wanted = {"table": table_oid, "change": change_id, "most": most}
    return [later for (later,) in connection.execute(_LATER_CHANGES, wanted)]


def undone_among(connection: Connection, change_ids: list[int | None]) -> list[int]:
    query = "SELECT undoes FROM bulkhead.change WHERE undoes = ANY (%s::bigint[])"
    return [undone for (undone,) in connection.execute(query, [change_ids])]


def schema_changes(
    connection: Connection,
    *,
    by: Actor,
    app: str | None = None,
    before: int | None = None,
    limit: int = 50,
) -> list[SchemaChange]:
    query = """
        SELECT id, at, actor AS by, command, object, statement FROM bulkhead.schema_change
        WHERE (%(app)s::text IS NULL OR app = %(app)s)
          AND (%(before)s::bigint IS NULL OR id < %(before)s)
        ORDER BY id DESC LIMIT %(limit)s
    """
    cursor = connection.cursor(row_factory=class_row(SchemaChange))
    found = cursor.execute(query, {"app": app, "before": before, "limit": limit}).fetchall()
    mask = mask_of(by)
    return [replace(each, statement=mask.statement(each.statement)) for each in found]


def _select(connection: Connection, **wanted: int | None) -> list[PastChange]:
    parameters = dict.fromkeys(("id", "table", "before", "limit")) | wanted
    return (
        connection.cursor(row_factory=class_row(PastChange)).execute(QUERY, parameters).fetchall()
    )
