"""App tables. All of their SQL runs under the narrow roles, like any other that touches them."""

from collections.abc import Iterator

from psycopg import sql

from apps.retention.targets import batches, cascades
from apps.retention.targets.base import Column, Forecast, Kind, Sweep, Target
from apps.tables import catalog, connections
from apps.tables.catalog import Label, Table

_KINDS = {
    "date": Kind.DATE,
    "timestamp without time zone": Kind.LOCAL_TIME,
    "timestamp with time zone": Kind.MOMENT,
    "integer": Kind.COUNTER,
    "bigint": Kind.COUNTER,
}


class AppTable(Target):
    has_undo = True

    def __init__(self, table: Table) -> None:
        self.table, self.name, self.aliases = table, str(table.name), _aliases(table)
        self.id = table.id
        known = [column for column in table.columns if column.base_type in _KINDS]
        self.columns = [
            Column(c.name, _KINDS[c.base_type], c.label or Label.UNLABELLED, c.id, c.identity)
            for c in known
        ]

    def nth_newest(self, column: str, n: int) -> str | None:
        query = sql.SQL(
            "SELECT concat({0}) FROM {1} t WHERE {0} IS NOT NULL "
            "ORDER BY {0} DESC OFFSET {2} LIMIT 1"
        ).format(sql.Identifier("t", column), self.table.name.sql, n - 1)
        with connections.reading(seconds=None) as connection:
            return next((value for (value,) in connection.execute(query)), None)

    def forecast(self, column: str, cutoff: str | None) -> Forecast:
        with connections.reading(seconds=None) as connection:
            return cascades.forecast(connection, self.table, _is_old(column, cutoff))

    def delete(self, sweep: Sweep) -> dict[str, int]:
        return batches.delete(self.table, _is_old(sweep.column, sweep.cutoff), sweep)

    def identities(self) -> list[int]:
        with connections.reading() as connection:
            references = cascades.references_to(connection, self.table)
            oids = [self.table.oid, *(r.source_oid for r in references if r.effect == "deleted")]
            query = "SELECT id FROM bulkhead.relation WHERE relid = ANY (%s::oid[]) ORDER BY id"
            return [identity for (identity,) in connection.execute(query, [oids])]


def all_tables() -> Iterator[Target]:
    with connections.reading() as connection:
        tables = catalog.tables(connection)
    return (AppTable(each) for each in tables if each.kind == "table" and not each.is_partition)


def _aliases(table: Table) -> list[str]:
    return [table.name.name, f'"{table.name.name}"']


def _is_old(column: str, cutoff: str | None) -> sql.Composed:
    """A row on the cutoff stays, and so does one with no time."""
    return sql.SQL("{} < {}").format(sql.Identifier("t", column), cutoff)
