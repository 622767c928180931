"""Making an app table for columns that come from an engine."""

from collections.abc import Sequence

from psycopg import sql

from apps.analytics.events import Column
from apps.core.postgres import Connection
from apps.tables import catalog, labels
from apps.tables.names import TableName


def create(connection: Connection, name: TableName, columns: Sequence[Column]) -> catalog.Table:
    """Each column has at least its label from the start."""
    catalog.ensure_app(connection, name.app)
    # PostgreSQL or the file reader spelled each type.
    definitions = (sql.Identifier(each.name) + sql.SQL(f" {each.type}") for each in columns)
    statement = sql.SQL("CREATE TABLE {} ({})").format(name.sql, sql.SQL(", ").join(definitions))
    connection.execute(statement)
    oid = catalog.table(connection, name).oid
    for column in columns:
        labels.raise_in(connection, oid, column.name, column.label)
    return catalog.table(connection, name)
