"""What has been done to app tables: changes of their rows, and changes of their schemas."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Annotated, Self

from psycopg.rows import class_row
from pydantic import BaseModel, Field, Json

from apps.core import hints
from apps.core.actions import action
from apps.core.actors import Actor
from apps.core.errors import NotFound
from apps.core.postgres import Connection
from apps.core.text import counted
from apps.tables import catalog, connections, objects
from apps.tables.masks import Mask
from apps.tables.masks.reading import mask_of
from apps.tables.names import TableName
from apps.tables.objects import Alteration

QUERY = Path(__file__).with_suffix(".sql").read_text()
#: The summaries that Bulkhead words itself. Any other may be SQL, which may hold people's data.
WORDED = r"^(Import|Apply|Undo|Rewind|Revert) "
# An undo of what came later itself only cancels that.
_IN_EFFECT_SINCE = """
    SELECT id FROM bulkhead.change c
    WHERE id <> ALL (%(own)s::bigint[]) AND id IN (
        SELECT change_id FROM bulkhead.chunk
        WHERE (statement, change_id) > (%(position)s, %(change)s) AND relation_id = %(table)s
        UNION ALL
        SELECT change_id FROM bulkhead.alteration
        WHERE phase > %(position)s AND object_id = ANY (%(objects)s::bigint[])
        UNION ALL
        -- Making a table, or rewriting it after a copy, records no rows.
        SELECT change_id FROM bulkhead.step JOIN bulkhead.relation r ON r.id = %(whole)s
        WHERE (phase, change_id) > (%(position)s, %(change)s)
          AND ((action, relation_id) = ('made', r.id) OR (action, step.name) = ('copied', r.name)))
      AND NOT EXISTS (SELECT FROM bulkhead.undone WHERE change_id = c.id)
      AND (SELECT bool_and((position, change_id) >= (%(position)s, %(change)s))
           FROM bulkhead.reversal WHERE undo_id = c.id) IS NOT TRUE
    ORDER BY 1 DESC
"""
_AT_STAKE = """
    SELECT coalesce(sum(rows), 0) FROM (
        SELECT change_id, relation_id, row_count FROM bulkhead.chunk
        WHERE (operation, side) <> ('UPDATE', 'new')
        UNION ALL SELECT change_id, original_id, row_count FROM bulkhead.trash
        UNION ALL SELECT change_id, relation_id, greatest(reltuples, 0)::bigint FROM bulkhead.step
                  JOIN bulkhead.relation r ON r.id = relation_id JOIN pg_class ON oid = relid
    ) touched (change_id, relation_id, rows) JOIN bulkhead.change c ON c.id = change_id
    WHERE c.id = %(change)s::bigint OR conversation = %(conversation)s::text
       OR (c.id > %(to)s::numeric OR began_at > %(at)s::timestamptz) AND relation_id IN (
           SELECT t.known_id FROM bulkhead.object t JOIN bulkhead.object app ON app.id = t.app_id
           WHERE (t.kind, app.name) = ('table', %(app)s::text))
"""
_APPS = """
    SELECT name FROM bulkhead.object app JOIN (
        SELECT app_id, change_id, statement FROM bulkhead.chunk
        JOIN bulkhead.object ON (known_id, kind) = (relation_id, 'table')
        UNION ALL
        SELECT app_id, change_id, phase FROM bulkhead.alteration
        JOIN bulkhead.object ON id = object_id) touched ON touched.app_id = app.id
    WHERE change_id >= %(change)s GROUP BY name
    HAVING max(statement) > max(statement) FILTER (WHERE change_id = %(change)s) ORDER BY name
"""
_SCHEMA_CHANGES = """
    SELECT id, at, actor AS by, command, object, statement,
           (SELECT id FROM bulkhead.change WHERE id = s.change_id) AS change
    FROM bulkhead.schema_change s
    WHERE (%(app)s::text IS NULL OR app = %(app)s)
      AND (%(before)s::bigint IS NULL OR id < %(before)s)
      AND (%(apps)s::text[] IS NULL
           OR app = ANY (%(apps)s)
              AND (change_id IS NULL OR bulkhead.is_within(change_id, %(apps)s)))
    ORDER BY id DESC LIMIT %(limit)s
"""
_IN_EFFECT = """
    SELECT DISTINCT conversation FROM bulkhead.change c
    WHERE conversation = ANY (%s::text[]) AND bulkhead.position_of(id) > 0
      AND NOT EXISTS (SELECT FROM bulkhead.undone WHERE change_id = c.id)
      AND NOT EXISTS (SELECT FROM bulkhead.reversal JOIN bulkhead.change o ON o.id = change_id
                      WHERE undo_id = c.id AND o.conversation = c.conversation)
"""

PastId = Annotated[int, Field(ge=0, lt=2**63)]
Limit = Annotated[int, Field(ge=1, le=10_000)]


class Effect(BaseModel, frozen=True, defer_build=True):
    #: Or the view, function, type, sequence or schema.
    table: str
    #: Of rows: inserted, updated or deleted. Of a table: made, trashed, restored or copied. Of any
    #: other object: made, dropped, renamed or altered.
    action: str
    rows: int | None
    #: The object of a schema that it is about, such as "column crm.leads.fax".
    object: str = ""

    def __str__(self) -> str:
        if self.rows is None:
            return f"{self.action} {self.object or self.table}"
        return f"{self.action} {counted(self.rows, 'row')} in {self.table}"


@dataclass(frozen=True)
class HistoryPoint:
    """A point in the order of all writes: one statement or one phase of a change."""

    change: int
    position: int
    #: The change that is looking back at it.
    seen_from: int


class PastChange(BaseModel, frozen=True, defer_build=True):
    id: int
    at: datetime
    by: str
    summary: str
    effects: list[Json[Effect]]
    #: The changes that it took back. A rewind has several.
    takes_back: list[int]
    #: The same, if that is one.
    undoes: int | None
    undone_by: int | None
    #: The undo that left some of its rows alone. Another undo tries those again.
    partly_undone_by: int | None
    erased: bool
    #: It is erased because it was one of many that rebuilt a table.
    is_thinned: bool
    alters_schema: bool
    #: The agent's conversation, if it came over MCP.
    conversation: str
    #: If it was proposed first: the request's number, and the admin who approved it.
    request: int | None
    approved_by: str | None

    @property
    def can_be_undone(self) -> bool:
        has_done = bool(self.effects or self.alters_schema or self.takes_back)
        return has_done and not (self.erased or self.undone_by)

    @property
    def state(self) -> str:
        """Empty while all of it is in effect and on record."""
        if self.undone_by:
            return f"undone by {self.undone_by}"
        if self.partly_undone_by and not self.erased:
            return f"partly undone by {self.partly_undone_by}"
        return "no longer kept" if self.is_thinned else "erased" if self.erased else ""

    @property
    def outcome(self) -> str:
        """Its first five effects, in words."""
        told = [each for each in self.effects if each.action != "copied"] or self.effects
        more = [f"and {len(told) - 5:,} more"] if len(told) > 5 else []
        return "; ".join([*map(str, told[:5]), *more])

    def masked_by(self, mask: Mask) -> Self:
        return self.model_copy(update={"summary": summary_for(self.summary, mask)})


@dataclass(frozen=True)
class SchemaChange:
    id: int
    at: datetime
    by: str
    command: str
    object: str
    statement: str
    #: Its change, for as long as that is kept.
    change: int | None


def text_array(terms: list[str]) -> str:
    """The SQL for a row as undo records are read: an array of the text of its cells."""
    return f"ARRAY[{', '.join(terms)}]::text[]"


def summary_for(summary: str, mask: Mask) -> str:
    return summary if re.match(WORDED, summary) else mask.statement(summary)


@action("list changes", limited=True)
def list_changes(
    table: TableName | None = None,
    conversation: str | None = None,
    before: PastId | None = None,
    limit: Limit = 50,
    *,
    by: Actor,
) -> list[PastChange]:
    """The newest first. `before` is a change's id, for the next page."""
    mask = mask_of(by)
    with connections.reading() as connection:
        table_id = (catalog.table(connection, table, by=by).id or 0) if table else None
        found = _select(
            connection,
            table=table_id,
            conversation=conversation,
            before=before,
            limit=limit,
            apps=by.app_list,
        )
    return [each.masked_by(mask) for each in found]


@action("see a change", limited=True)
def show_change(change_id: int, *, by: Actor) -> PastChange:
    """Who made it, and what it did in all. `diffs.show_diff` has its rows."""
    with connections.reading() as connection:
        found = change(connection, change_id, by=by)
    return found.masked_by(mask_of(by))


@action("list schema changes", limited=True)
def list_schema_changes(
    app: str | None = None, before: PastId | None = None, limit: Limit = 50, *, by: Actor
) -> list[SchemaChange]:
    """The newest first."""
    if app:
        by.require_app(app)
    with connections.reading() as connection:
        cursor = connection.cursor(row_factory=class_row(SchemaChange))
        wanted = {"app": app, "before": before, "limit": limit, "apps": by.app_list}
        found = cursor.execute(_SCHEMA_CHANGES, wanted).fetchall()
    mask = mask_of(by)
    return [replace(each, statement=mask.statement(each.statement)) for each in found]


def change(connection: Connection, change_id: int, *, by: Actor | None = None) -> PastChange:
    """Give `by` wherever someone has chosen the id."""
    for found in _select(connection, id=change_id) if abs(change_id) < 2**63 else ():
        if by and not within(connection, [change_id], by=by):
            by.require_every_app(f"see or take back change {change_id}, which touched another app")
        return found
    raise NotFound(
        f"There is no change {change_id}. See {hints.command('changes')} for those of the last "
        f"{connections.undo_period().days} days."
    )


def within(connection: Connection, change_ids: Collection[int], *, by: Actor) -> set[int]:
    """Those of the changes that touched only apps that `by` may use."""
    if not by.is_limited:
        return set(change_ids)
    query = "SELECT id FROM unnest(%s::bigint[]) AS id WHERE bulkhead.is_within(id, %s)"
    return {id for (id,) in connection.execute(query, [list(change_ids), by.app_list])}


def position_of(connection: Connection, change_id: int) -> int:
    """Of its last write, in the order of all writes. It is 0 for a change that left no record."""
    return int(next(connection.execute("SELECT bulkhead.position_of(%s)", [change_id]))[0])


def in_effect_since(
    connection: Connection,
    moment: HistoryPoint,
    *,
    table_id: int | None = None,
    object_ids: Collection[int] = (),
    whole_table_id: int | None = None,
) -> list[int]:
    """The later changes that are in effect, newest first.

    They are those that wrote rows of `table_id`, altered one of the objects, or made or rewrote
    `whole_table_id`.
    """
    wanted = {
        "change": moment.change,
        "position": moment.position,
        "own": [moment.change, moment.seen_from],
        "table": table_id,
        "objects": list(object_ids),
        "whole": whole_table_id,
    }
    return [later for (later,) in connection.execute(_IN_EFFECT_SINCE, wanted)]


def altered_since(
    connection: Connection, moment: HistoryPoint, object_ids: Collection[int]
) -> list[Alteration]:
    """What the later changes that are in effect have done to these objects in all, newest first."""
    later = in_effect_since(connection, moment, object_ids=object_ids)
    found = objects.alterations_of(connection, object_ids, later) if later else []
    net = objects.in_all(each for each in found if each.phase > moment.position)
    return sorted(net, key=lambda each: (-each.phase, each.object_id))


def undo_first(later: list[int]) -> str:
    """A sentence that names the later changes to undo first."""
    more = f" and {len(later) - 5:,} more" if len(later) > 5 else ""
    return f"Undo change {', '.join(map(str, later[:5]))}{more} first."


def undone_among(connection: Connection, change_ids: list[int | None]) -> list[int]:
    """Those of the changes that are wholly undone. The record of that never expires."""
    query = "SELECT change_id FROM bulkhead.undone WHERE change_id = ANY (%s::bigint[])"
    return [undone for (undone,) in connection.execute(query, [change_ids])]


def rows_at_stake(
    connection: Connection,
    *,
    change: int | None = None,
    conversation: str | None = None,
    app: str | None = None,
    to: int | None = None,
    at: str | None = None,
) -> int:
    """Roughly how many rows it takes to undo the change, or to rewind. It is quick."""
    wanted = {"change": change, "conversation": conversation, "app": app, "to": to, "at": at}
    return int(next(connection.execute(_AT_STAKE, wanted))[0])


def apps_changed_after(connection: Connection, change_id: int) -> list[str]:
    """The apps that both this change and a later one touched."""
    return [app for (app,) in connection.execute(_APPS, {"change": change_id})]


def conversations_in_effect(connection: Connection, conversations: Collection[str]) -> set[str]:
    """The conversations among these that have a change which is not undone."""
    return {found for (found,) in connection.execute(_IN_EFFECT, [list(conversations)])}


def _select(connection: Connection, **wanted: object) -> list[PastChange]:
    parameters = dict.fromkeys(("id", "table", "conversation", "before", "limit", "apps")) | wanted
    return (
        connection.cursor(row_factory=class_row(PastChange)).execute(QUERY, parameters).fetchall()
    )
