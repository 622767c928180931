from django.urls import path, register_converter

from apps.tables.views import browse, changes, imports, rows, sql, structure
from apps.tables.views.frame import TableNameConverter

register_converter(TableNameConverter, "table")

app_name = "tables"
urlpatterns = [
    path("tables/", browse.index, name="index"),
    path("tables/<table:name>/", browse.rows, name="rows"),
    path("tables/<table:name>/export/", browse.export, name="export"),
    path("tables/<table:name>/row/", rows.edit, name="row"),
    path("tables/<table:name>/row/history/", rows.history, name="row_history"),
    path("tables/<table:name>/row/revert/<int:version>/", rows.revert, name="revert_row"),
    path("tables/<table:name>/add/", rows.add, name="add"),
    path("tables/<table:name>/bulk/", browse.bulk, name="bulk"),
    path("tables/<table:name>/columns/", structure.columns, name="columns"),
    path("tables/<table:name>/label/", structure.label, name="label"),
    path("tables/<table:name>/reveal/", structure.reveal, name="reveal"),
    path("tables/<table:name>/rename/", structure.rename, name="rename"),
    path("tables/<table:name>/drop/", structure.drop, name="drop"),
    path("tables/<table:name>/changes/", changes.of_table, name="table_changes"),
    path("import/", imports.upload, name="upload"),
    path("import/<uuid:upload_id>/", imports.preview, name="preview"),
    path("sql/", sql.run, name="sql"),
    path("changes/", changes.of_rows, name="changes"),
    path("changes/<int:change_id>/", changes.detail, name="change"),
    path("changes/<int:change_id>/undo/", changes.undo, name="undo"),
    path("changes/rewind/", changes.rewind_to, name="rewind"),
    path("changes/<int:change_id>/erase/", changes.erase, name="erase"),
    path("changes/schema/", changes.of_schemas, name="schema_changes"),
    path("changes/safeguard/", structure.switch_safeguard, name="safeguard"),
    path("trash/", structure.trashed, name="trash"),
    path("trash/<int:entry_id>/restore/", structure.restore, name="restore"),
    path("trash/<int:entry_id>/erase/", structure.erase, name="erase_trashed"),
]
