"""A table's columns and labels, dropping it, and the trash."""

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from apps.console.forms import refusals_shown_on
from apps.console.pages import actor, page, rights, staff_view
from apps.core.actors import StaffRole
from apps.tables import connections, erasing, labels, trash
from apps.tables.names import ColumnName, TableName
from apps.tables.views import frame, links
from apps.tables.views.fields import TableNameField


class RestoreForm(forms.Form):
    name = TableNameField(label="Restore as")


@staff_view()
def columns(request: HttpRequest, name: TableName) -> HttpResponse:
    table = frame.look_up(name)
    targets = {c: k.target for k in table.foreign_keys if k.source == name for c in k.columns}
    reveals = labels.reveals_of(table)
    context = {
        "columns": [(c, targets.get(c.name), reveals.get(c.name)) for c in table.columns],
        "choices": labels.CHOICES,
        "meanings": labels.MEANINGS.items(),
        "days": connections.undo_period().days,
    }
    return frame.table_page(request, "tables/columns.html", table, context)


@require_POST
@staff_view(StaffRole.MEMBER)
def label(request: HttpRequest, name: TableName) -> HttpResponse:
    column = ColumnName(name, request.POST.get("column", ""))
    chosen = labels.parse(request.POST.get("label", ""))
    done = labels.label_column(column, chosen, by=actor(request))
    if done.request:
        messages.info(request, f"Lowering the label of {column} waits for an admin's approval.")
    else:
        messages.success(request, f"{column} is now {chosen}.")
    for note in done.notes:
        messages.warning(request, note)
    return redirect("tables:columns", name)


@require_POST
@staff_view(StaffRole.ADMIN)
def reveal(request: HttpRequest, name: TableName) -> HttpResponse:
    column, by = ColumnName(name, request.POST.get("column", "")), actor(request)
    if "mask" in request.POST:
        labels.mask_again(column, by=by)
        messages.success(request, f"The agent gets {column} as placeholders again.")
    else:
        messages.success(request, labels.reveal_column(column, by=by).message)
    return redirect("tables:columns", name)


@require_POST
@staff_view(StaffRole.MEMBER)
def drop(request: HttpRequest, name: TableName) -> HttpResponse:
    moved = trash.drop_table(name, by=actor(request))
    frame.announce(request, f"{moved.table} is in the trash.", moved.change)
    return redirect("tables:index")


@staff_view()
def trashed(request: HttpRequest) -> HttpResponse:
    with connections.reading() as connection:
        context = {"entries": trash.entries(connection), "days": connections.undo_period().days}
    return page(request, "tables/trash.html", "Trash", context | rights(request))


@staff_view(StaffRole.MEMBER)
def restore(request: HttpRequest, entry_id: int) -> HttpResponse:
    entry = trash.entry(entry_id)
    form = RestoreForm(request.POST or None, initial={"name": entry.table})
    if form.is_valid():
        with refusals_shown_on(form):
            name = form.cleaned_data["name"]
            moved = trash.restore_table(
                entry.table, by=actor(request), new_name=name, entry_id=entry.id
            )
            frame.announce(request, " ".join([f"Restored {name}.", *moved.notes]), moved.change)
            return redirect(links.to_rows(name))
    return page(request, "tables/restore.html", f"Restore {entry.table}", {"form": form})


@staff_view(StaffRole.ADMIN)
def erase(request: HttpRequest, entry_id: int) -> HttpResponse:
    entry = trash.entry(entry_id)
    if request.method == "POST":
        erasing.erase_trashed(entry.id, by=actor(request))
        messages.success(request, f"Erased {entry.table} from the trash.")
        return redirect("tables:trash")
    context = {
        "what": f"{entry.table} as it is in the trash, with its past",
        "back": "tables:trash",
    }
    return page(request, "tables/erase.html", "Erase for good", context)
