"""The Console's pages for app tables."""

from typing import Any

from django.http import HttpRequest
from django.urls import path, register_converter

from apps.console import navigation, overview, pages
from apps.console.navigation import Entry, Section
from apps.core.actors import StaffRole
from apps.tables import catalog, history, sessions
from apps.tables.admin import (
    browse,
    bulk,
    changes,
    imports,
    rows,
    safeguard,
    sql,
    structure,
    undoing,
)
from apps.tables.admin.links import TableNameConverter

register_converter(TableNameConverter, "table")

pages.mount(
    "",
    "tables",
    [
        path("tables/", browse.index, name="index"),
        path("tables/<table:name>/", browse.rows, name="rows"),
        path("tables/<table:name>/export/", browse.export, name="export"),
        path("tables/<table:name>/row/", rows.edit, name="row"),
        path("tables/<table:name>/row/history/", rows.history, name="row_history"),
        path("tables/<table:name>/row/revert/<int:version>/", rows.revert, name="revert_row"),
        path("tables/<table:name>/add/", rows.add, name="add"),
        path("tables/<table:name>/bulk/", bulk.act, name="bulk"),
        path("tables/<table:name>/columns/", structure.columns, name="columns"),
        path("tables/<table:name>/label/", structure.label, name="label"),
        path("tables/<table:name>/reveal/", structure.reveal, name="reveal"),
        path("tables/<table:name>/drop/", structure.drop, name="drop"),
        path("tables/<table:name>/changes/", changes.of_table, name="table_changes"),
        path("import/", imports.upload, name="upload"),
        path("import/<uuid:upload_id>/", imports.preview, name="preview"),
        path("sql/", sql.run, name="sql"),
        path("changes/", changes.of_rows, name="changes"),
        path("changes/<int:change_id>/", changes.detail, name="change"),
        path("changes/<int:change_id>/undo/", undoing.undo, name="undo"),
        path("changes/rewind/", undoing.rewind_to, name="rewind"),
        path("changes/<int:change_id>/erase/", changes.erase, name="erase"),
        path("changes/schema/", changes.of_schemas, name="schema_changes"),
        path("changes/safeguard/", safeguard.switch, name="safeguard"),
        path("trash/", structure.trashed, name="trash"),
        path("trash/<int:entry_id>/restore/", structure.restore, name="restore"),
        path("trash/<int:entry_id>/erase/", structure.erase, name="erase_trashed"),
    ],
)

navigation.add(
    Entry(Section.DATA, 10, "Tables", "table", "tables:index"),
    Entry(Section.DATA, 20, "Import", "upload", "tables:upload", StaffRole.MEMBER),
    Entry(Section.DATA, 30, "SQL", "terminal", "tables:sql"),
    Entry(Section.DATA, 40, "Changes", "undo", "tables:changes"),
    Entry(Section.DATA, 50, "Trash", "delete", "tables:trash"),
)


@overview.card("tables/cards/tables.html", position=85)
def tables_card(request: HttpRequest) -> dict[str, Any]:
    with sessions.reading() as connection:
        return {"tables": [each for each in catalog.tables(connection) if not each.is_partition]}


@overview.card("tables/cards/changes.html", position=90)
def changes_card(request: HttpRequest) -> dict[str, Any]:
    with sessions.reading() as connection:
        return {"changes": history.changes(connection, by=pages.actor(request), limit=5)}
