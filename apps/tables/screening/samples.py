"""Samples of the values that were written, from the undo records or from the table itself."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

from psycopg import sql
from psycopg.types.composite import RecordLoader

from apps.core.postgres import Connection
from apps.tables.screening.evidence import ScreenedTable

ROWS = 1_000
#: At least this many rows of each change are looked at, however many changes wait.
ROWS_OF_EACH = 20
PAGES = 40
MAX_LENGTH = 2_000

#: By attribute.
Values = dict[int, list[str]]

_WRITTEN = Path(__file__).with_suffix(".sql").read_text()
_SIZE = "SELECT sum(pg_relation_size(part)) / 8192 FROM unnest(%s::oid[]) AS part"
_RECORDED = """
    SELECT DISTINCT change_id FROM bulkhead.chunk
    WHERE change_id = ANY (%s::bigint[]) AND relation_id = %s AND side = 'new'
      -- Or only some of its rows may have a record.
      AND NOT EXISTS (SELECT FROM bulkhead.relation
                      WHERE (id, created_in) = (relation_id, change_id))
"""


def written(connection: Connection, table_id: int, changes: Collection[int]) -> dict[int, Values]:
    """By change, some of the values that it put in. A change with no undo records is left out."""
    recorded = [change for (change,) in connection.execute(_RECORDED, [list(changes), table_id])]
    found: dict[int, Values] = {change: defaultdict(list) for change in recorded}
    rows = max(ROWS_OF_EACH, ROWS // max(1, len(recorded)))
    for change, attribute, value in _new_values(connection, table_id, recorded, rows):
        found[change][attribute].append(value[:MAX_LENGTH])
    return found


def written_columns(connection: Connection, table_id: int, change: int) -> set[int] | None:
    """All the attributes in which the change put a value. None if it has no undo records."""
    if not connection.execute(_RECORDED, [[change], table_id]).rowcount:
        return None
    return {attribute for _, attribute, _ in _new_values(connection, table_id, [change], 2**62)}


def stored(reader: Connection, table: ScreenedTable) -> Values:
    """Values from the table's first rows, and from pages all over it."""
    columns = [column for column in table.columns if column.type != "bytea"]
    if not (columns and table.filled and table.is_readable):
        return {}
    (pages,) = next(reader.execute(_SIZE, [table.oids]))
    # concat() spells a value as its type does, where a cast could run an app's function.
    texts = sql.SQL(", ").join(
        sql.SQL("left(concat({}), {})").format(sql.Identifier(each.name), MAX_LENGTH)
        for each in columns
    )
    query = sql.SQL(
        "(SELECT {0} FROM {1} LIMIT {2} / 10) UNION ALL "
        "(SELECT {0} FROM {1} TABLESAMPLE SYSTEM ({3}) REPEATABLE (0) "
        "ORDER BY md5(ctid::text) LIMIT {2})"
    ).format(texts, table.table_name.sql, ROWS, min(100, 100 * PAGES / max(1, int(pages or 0))))
    rows = reader.execute(query).fetchall()
    return {each.id: [row[at] for row in rows if row[at]] for at, each in enumerate(columns)}


def _new_values(
    connection: Connection, table_id: int, changes: list[int], rows: int
) -> Iterator[tuple[int, int, str]]:
    if not changes:
        return
    loader, wanted = RecordLoader(0, connection), {"table": table_id, "changes": changes}
    with connection.transaction(), connection.cursor("written") as cursor:
        cursor.itersize = ROWS
        for change, attributes, new, old in cursor.execute(_WRITTEN, wanted | {"rows": rows}):
            before = dict(zip(attributes, loader.load(old.encode()), strict=False)) if old else {}
            for attribute, value in zip(attributes, loader.load(new.encode()), strict=False):
                if value and value != before.get(attribute):
                    yield change, attribute, value
