"""Following foreign keys, to count what deleting some rows would do without deleting them."""

from dataclasses import dataclass
from pathlib import Path

from psycopg import sql
from psycopg.rows import class_row

from apps.core.postgres import Connection
from apps.retention.targets.base import Forecast
from apps.tables.catalog import Table
from apps.tables.names import respell

REFERENCES = Path(__file__).with_name("references.sql").read_text()

# A row is known by its table, its partition and its place. UNION counts it once, however many
# paths lead to it, and ends a cycle. A recursive query may name itself only once, hence `last`.
_FORECAST = """
    WITH RECURSIVE doomed (owner, part, place) AS (
        SELECT {oid}::oid, tableoid, ctid FROM {table} t WHERE {condition}
        UNION (WITH last AS (TABLE doomed) {cascades})
    )
    SELECT effect, owner, count(*) FROM (SELECT 'deleted' AS effect, * FROM doomed {others}) rows
    GROUP BY effect, owner
"""
_REFERRING = """
    SELECT {source_oid}::oid, source.tableoid, source.ctid FROM {rows} d
    JOIN {target} target
      ON (d.owner, d.part, d.place) = ({target_oid}::oid, target.tableoid, target.ctid)
    JOIN {source} source ON {condition}
"""


@dataclass(frozen=True)
class Reference:
    source_oid: int
    source: str
    target_oid: int
    target: str
    #: What happens to a referring row: it is deleted, detached, or blocking.
    effect: str
    #: SQL over `source` and `target`, as PostgreSQL has spelled it.
    condition: str


def references_to(connection: Connection, table: Table) -> list[Reference]:
    """The foreign keys that lead to the table, or to any that a deletion from it cascades to."""
    cursor = connection.cursor(row_factory=class_row(Reference))
    return cursor.execute(REFERENCES, {"table": table.oid}).fetchall()


def forecast(connection: Connection, table: Table, condition: sql.Composable) -> Forecast:
    counting = sql.SQL("SELECT count(*), count(*) FILTER (WHERE {}) FROM {} t")
    total, old = next(connection.execute(counting.format(condition, table.name.sql)))
    counts: dict[str, dict[str, int]] = {"deleted": {str(table.name): old}}
    if old and (references := references_to(connection, table)):
        names = {each.source_oid: respell(each.source) for each in references}
        names[table.oid] = str(table.name)
        for effect, oid, rows in connection.execute(_query(table, condition, references)):
            counts.setdefault(effect, {})[names[oid]] = rows
    return Forecast(total=total, **counts)


def _query(table: Table, condition: sql.Composable, references: list[Reference]) -> sql.Composed:
    def referring(effect: str, rows: str) -> sql.Composed:
        queries = [_referring(each, rows) for each in references if each.effect == effect]
        return sql.SQL(" UNION ALL ").join([*queries, sql.SQL(f"SELECT * FROM {rows} WHERE false")])

    staying = sql.SQL(" UNION ALL SELECT {}, * FROM (({}) EXCEPT TABLE doomed) staying")
    return sql.SQL(_FORECAST).format(
        oid=table.oid,
        table=table.name.sql,
        condition=condition,
        cascades=referring("deleted", "last"),
        others=sql.Composed(
            [staying.format(e, referring(e, "doomed")) for e in ("detached", "blocking")]
        ),
    )


def _referring(reference: Reference, rows: str) -> sql.Composed:
    parts = {k: sql.SQL(v) if isinstance(v, str) else v for k, v in vars(reference).items()}
    return sql.SQL(_REFERRING).format(rows=sql.SQL(rows), **parts)
