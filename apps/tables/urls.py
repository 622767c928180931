from django.urls import path, register_converter

from apps.tables.views import browse, changes, design, grid, imports, rows, structure
from apps.tables.views.frame import TableNameConverter

register_converter(TableNameConverter, "table")

app_name = "tables"
urlpatterns = [
    path("tables/", browse.index, name="index"),
    path("tables/new/", design.new_table, name="new"),
    path("tables/<table:name>/", grid.show, name="rows"),
    path("tables/<table:name>/grid/rows/", grid.rows, name="grid_rows"),
    path("tables/<table:name>/grid/totals/", grid.totals, name="totals"),
    path("tables/<table:name>/grid/version/", grid.version, name="version"),
    path("tables/<table:name>/grid/choices/", grid.choices, name="choices"),
    path("tables/<table:name>/grid/save/", grid.save, name="save"),
    path("tables/<table:name>/grid/delete/", grid.delete, name="delete"),
    path("tables/<table:name>/grid/undo/<int:change_id>/", grid.take_back, name="take_back"),
    path("tables/<table:name>/export/", browse.export, name="export"),
    path("tables/<table:name>/row/", rows.edit, name="row"),
    path("tables/<table:name>/row/delete/", rows.delete, name="delete_row"),
    path("tables/<table:name>/row/history/", rows.history, name="row_history"),
    path("tables/<table:name>/row/revert/<int:version>/", rows.revert, name="revert_row"),
    path("tables/<table:name>/add/", rows.add, name="add"),
    path("tables/<table:name>/row/file/", rows.file, name="file"),
    path("tables/<table:name>/set/", browse.set_column, name="set_column"),
    path("tables/<table:name>/delete/", browse.delete_all, name="delete_all"),
    path("tables/<table:name>/number/", design.number_rows, name="number_rows"),
    path("tables/<table:name>/column/", design.change_column, name="column"),
    path("tables/<table:name>/column/new/", design.add_column, name="add_column"),
    path("tables/<table:name>/column/split/", design.split_column, name="split_column"),
    path("tables/<table:name>/column/drop/", design.drop_column, name="drop_column"),
    path("tables/<table:name>/columns/", structure.columns, name="columns"),
    path("tables/<table:name>/label/", structure.label, name="label"),
    path("tables/<table:name>/reveal/", structure.reveal, name="reveal"),
    path("tables/<table:name>/rename/", structure.rename, name="rename"),
    path("tables/<table:name>/drop/", structure.drop, name="drop"),
    path("tables/<table:name>/changes/", changes.of_table, name="table_changes"),
    path("import/", imports.upload, name="upload"),
    path("import/<uuid:upload_id>/", imports.preview, name="preview"),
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
