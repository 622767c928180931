"""Choosing the changes that a rewind takes back: an app's since some point, or a conversation's."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from typing import Self

from django.utils import timezone

from apps.core import hints
from apps.core.errors import InvalidInput, NotFound, Refusal
from apps.core.postgres import Connection
from apps.tables import catalog, connections, history

# An app is any schema that has had its name since, and its tables are all that have lain there.
_APP = """
    WITH app AS (
        SELECT id FROM bulkhead.object WHERE (kind, name) = ('schema', %(app)s)
        UNION SELECT object_id FROM bulkhead.alteration
              WHERE phase > %(position)s AND before ->> 'kind' = 'schema'
                AND before ->> 'name' = %(app)s),
    altered AS (
        SELECT change_id, phase, relation_id,
               (before -> 'app')::bigint IN (TABLE app) OR (after -> 'app')::bigint IN (TABLE app)
               AS is_own
        FROM bulkhead.alteration WHERE phase > %(position)s),
    tables AS (
        SELECT known_id AS id FROM bulkhead.object WHERE kind = 'table' AND app_id IN (TABLE app)
        UNION SELECT relation_id FROM altered WHERE is_own AND relation_id IS NOT NULL
        UNION SELECT relation_id FROM bulkhead.trash WHERE app = %(app)s)
"""
_OF_APP = f"""{_APP}
    SELECT id, erased OR erased_from && ARRAY(TABLE tables),
           EXISTS (SELECT FROM altered WHERE change_id = c.id),
           EXISTS (SELECT FROM altered WHERE change_id = c.id AND is_own IS NOT TRUE)
           OR EXISTS (SELECT FROM bulkhead.chunk
                      WHERE change_id = c.id AND relation_id NOT IN (TABLE tables))
    FROM bulkhead.change c, bulkhead.position_of(id) AS position
    WHERE (id IN (SELECT change_id FROM altered WHERE is_own
                  UNION SELECT change_id FROM bulkhead.chunk WHERE relation_id IN (TABLE tables)
                  UNION SELECT change_id FROM bulkhead.step WHERE relation_id IN (TABLE tables)
                  UNION SELECT change_id FROM bulkhead.schema_change
                        WHERE app = %(app)s AND NOT c.has_alterations AND command <> 'LABEL')
           OR erased_from && ARRAY(TABLE tables))
      AND CASE WHEN %(to)s::bigint IS NULL THEN began_at > %(at)s
               WHEN position = 0 OR %(position)s = 0 THEN id > %(to)s
               ELSE (position, id) > (%(position)s, %(to)s) END
    ORDER BY position DESC, id DESC
"""
_OTHER_TABLES = f"""{_APP}
    SELECT DISTINCT relation_id FROM bulkhead.chunk WHERE relation_id NOT IN (TABLE tables)
"""
_LOCKS = """
    SELECT r.name FROM bulkhead.relation r JOIN pg_class c ON c.oid = relid
    WHERE relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = %s) AND relkind <> 'm'
    ORDER BY r.id
"""
_OF_CONVERSATION = """
    SELECT id FROM bulkhead.change c, bulkhead.position_of(id) AS position
    WHERE conversation = %s AND id <> %s AND (position > 0 OR erased)
      AND NOT EXISTS (SELECT FROM bulkhead.undone WHERE change_id = c.id)
      -- An undo of the conversation's own change only cancels that.
      AND NOT EXISTS (SELECT FROM bulkhead.reversal JOIN bulkhead.change o ON o.id = change_id
                      WHERE undo_id = c.id AND o.conversation = c.conversation)
    ORDER BY position DESC, id DESC
"""
_POSITION_AT = """
    SELECT coalesce(min(place) - 1, 9223372036854775807) FROM bulkhead.change c, LATERAL (
        SELECT min(phase) AS place FROM bulkhead.alteration WHERE change_id = c.id) first
    WHERE began_at > %s
"""
_CANCELLED = """
    SELECT change_id, undo_id FROM bulkhead.undone u
    WHERE ARRAY[change_id, undo_id] <@ %(ids)s::bigint[]
      AND (SELECT count(*) FROM bulkhead.reversal WHERE undo_id = u.undo_id) = 1
"""
_OWN_ID = "SELECT max(id) FROM bulkhead.change WHERE xid = pg_current_xact_id()"


@dataclass(frozen=True)
class RewindPoint:
    app: str
    #: As a summary names it.
    name: str
    #: For the queries: `app`, `position`, and `to` or `at`.
    parameters: dict[str, object]

    @classmethod
    def after_change(cls, app: str, change_id: int) -> Self:
        with connections.reading() as connection:
            history.change(connection, change_id)
            position = history.position_of(connection, change_id)
        parameters = {"app": app, "position": position, "to": change_id, "at": None}
        return cls(app, f"change {change_id}", parameters)

    @classmethod
    def at_time(cls, app: str, moment: datetime) -> Self:
        moment = moment if timezone.is_aware(moment) else timezone.make_aware(moment)
        if moment < timezone.now() - (period := connections.undo_period()):
            raise InvalidInput(
                f"Changes are kept for {period.days} days, so {app} cannot go back that far. "
                "Restore a backup instead.",
                field="at",
            )
        if moment > timezone.now():
            raise InvalidInput("That time has not come yet. Choose one in the past.", field="at")
        with connections.reading() as connection:
            (position,) = next(connection.execute(_POSITION_AT, [moment]))
        parameters = {"app": app, "position": position, "to": None, "at": moment}
        return cls(app, f"{timezone.localtime(moment):%Y-%m-%d %H:%M:%S}", parameters)


def changes_in(conversation: str, only: Collection[int], connection: Connection) -> list[int]:
    (own_id,) = next(connection.execute(_OWN_ID))
    ids = [id for (id,) in connection.execute(_OF_CONVERSATION, [conversation or None, own_id])]
    if strays := set(only) - set(ids):
        raise NotFound(f"Change {min(strays)} is not in effect, or not of that conversation.")
    if not ids:
        raise NotFound(f"The conversation {conversation} has no change that is still in effect.")
    return [id for id in ids if id in only or not only]


def other_apps_tables(point: RewindPoint, connection: Connection) -> set[int]:
    return {id for (id,) in connection.execute(_OTHER_TABLES, point.parameters)}


def changes_since(point: RewindPoint, connection: Connection) -> list[int]:
    """The app's changes, newest first. Undos count too, so it retraces the states it had."""
    app, wanted = point.app, point.parameters
    if not connection.execute(f"{_APP} TABLE app", wanted).rowcount:
        raise NotFound(f"There is no app {app}. See {hints.command('table list')}.")
    catalog.lock_app(connection, app)
    if tables := [name for (name,) in connection.execute(_LOCKS, [app])]:
        connection.execute(f"LOCK TABLE {', '.join(tables)} IN EXCLUSIVE MODE")
    found = connection.execute(_OF_APP, wanted).fetchall()
    # One that cannot be split is passed over together with its undo, if it has had that.
    whole = [id for id, _, has_altered, reaches_further in found if has_altered and reaches_further]
    cancelled = {id for pair in connection.execute(_CANCELLED, {"ids": whole}) for id in pair}
    found = [row for row in found if row[0] not in cancelled]
    for change_id, is_erased, has_altered, reaches_further in found:
        if is_erased:
            raise Refusal(
                f"What change {change_id} removed is no longer kept, so {app} cannot go back to "
                "before it. Rewind to a later point, or restore a backup."
            )
        if has_altered and reaches_further:
            raise Refusal(
                f"Change {change_id} altered a schema and reached beyond {app}, so it can only be "
                f"taken back whole. Rewind {app} to that change, and then undo it."
            )
    if not found:
        raise Refusal(f"{app} has not changed since {point.name}: there is nothing to take back.")
    return [change_id for change_id, *_ in found]
