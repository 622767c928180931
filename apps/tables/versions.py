"""Telling cheaply whether a table's rows may have changed, by the records that undo keeps."""

from apps.core.actions import action
from apps.core.actors import Actor
from apps.tables.connections import platform_rows
from apps.tables.names import TableName


@action("read tables", limited=True)
def table_version(name: TableName, *, by: Actor) -> str:
    """It changes with its rows, with those that it links to, and with any schema or label."""
    by.require_app(name.app)
    return str(platform_rows("SELECT bulkhead.table_version(%s, %s)", name.app, name.name)[0][0])
