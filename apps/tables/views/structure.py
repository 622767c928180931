"""A table's columns and labels, renaming and dropping it, the trash, and the safeguard."""

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from apps.console.forms import confirmation, refusals_shown_on
from apps.console.pages import actor, page, rights, staff_view
from apps.core.actors import StaffRole
from apps.tables import connections, erasing, labels, masks, queries, safeguard, trash
from apps.tables.design.columns import ColumnDesign
from apps.tables.forms import RenameTableForm, RestoreTableForm
from apps.tables.names import ColumnName, TableName
from apps.tables.views import frame


@staff_view(limited=True)
def columns(request: HttpRequest, name: TableName) -> HttpResponse:
    table = queries.describe_table(name, by=actor(request))
    targets = {c: k.target for k in table.foreign_keys if k.source == name for c in k.columns}
    reveals = labels.reveals_of(table)
    agents = labels.agents_of(name.app)
    context = {
        "masked_agents": [each.name for each in agents if masks.sees_only_open(each)],
        "cleared_agents": [each.name for each in agents if not masks.sees_only_open(each)],
        "columns": [
            (c, ColumnDesign.of(table, c), targets.get(c.name), reveals.get(c.name))
            for c in table.columns
        ],
        "choices": labels.CHOICES,
        "meanings": labels.MEANINGS.items(),
        "days": connections.undo_period().days,
    }
    return frame.table_page(request, "tables/columns.html", table, context)


@require_POST
@staff_view(StaffRole.MEMBER, limited=True)
def label(request: HttpRequest, name: TableName) -> HttpResponse:
    column = ColumnName(name, request.POST.get("column", ""))
    chosen = labels.parse(request.POST.get("label", ""))
    done = labels.label_column(column, chosen, seen=request.POST.get("seen", ""), by=actor(request))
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
        agent = request.POST["mask"] or None
        labels.mask_column(column, agent, by=by)
        messages.success(request, f"{column} is no longer shown to {agent or 'any agent'}.")
    else:
        agent, confirm = request.POST.get("agent"), confirmation(request)
        shown = labels.reveal_column(column, agent=agent, by=by, confirm=confirm)
        messages.success(request, shown.message)
    return redirect("tables:columns", name)


@require_POST
@staff_view(StaffRole.MEMBER, limited=True)
def drop(request: HttpRequest, name: TableName) -> HttpResponse:
    moved = trash.drop_table(name, by=actor(request))
    frame.announce(request, f"{moved.table} is in the trash.", moved.change)
    return redirect("tables:index")


@staff_view(StaffRole.MEMBER, limited=True)
def rename(request: HttpRequest, name: TableName) -> HttpResponse:
    by = actor(request)
    form = RenameTableForm(request.POST or None, initial={"new_name": name})
    if form.is_valid():
        with refusals_shown_on(form):
            done = queries.rename_table(name, **form.cleaned_data, by=by)
            frame.announce(request, f"{name} is now {done.table}.", done.change)
            return redirect(frame.to_rows(done.table))
    table = queries.describe_table(name, by=by)
    return frame.table_page(request, "tables/rename.html", table, {"form": form}, "Rename")


@staff_view(limited=True)
def switch_safeguard(request: HttpRequest) -> HttpResponse:
    if request.method == "POST":
        on = request.POST.get("position") != "off"
        safeguard.set_safeguard(on, by=actor(request))
        messages.success(request, f"Switched the safeguard {'on' if on else 'off'}.")
        return redirect("tables:safeguard")
    is_on = safeguard.is_on()
    context = {"is_on": is_on, "meaning": safeguard.MEANINGS[is_on]} | rights(request)
    return page(request, "tables/safeguard.html", "Changes", context)


@staff_view(limited=True)
def trashed(request: HttpRequest) -> HttpResponse:
    context = {
        "entries": trash.list_trash(by=actor(request)),
        "days": connections.undo_period().days,
    }
    return page(request, "tables/trash.html", "Trash", context | rights(request))


@staff_view(StaffRole.MEMBER, limited=True)
def restore(request: HttpRequest, entry_id: int) -> HttpResponse:
    entry = trash.entry(entry_id, by=actor(request))
    form = RestoreTableForm(entry.table, request.POST or None)
    if form.is_valid():
        with refusals_shown_on(form):
            name = form.cleaned_data["as"]
            moved = trash.restore_table(entry.table, name, entry.id, by=actor(request))
            frame.announce(request, " ".join([f"Restored {name}.", *moved.notes]), moved.change)
            return redirect(frame.to_rows(name))
    return page(request, "tables/restore.html", f"Restore {entry.table}", {"form": form})


@staff_view(StaffRole.ADMIN)
def erase(request: HttpRequest, entry_id: int) -> HttpResponse:
    name = erasing.erase_trashed(entry_id, by=actor(request), confirm=confirmation(request))
    messages.success(request, f"Erased {name} from the trash.")
    return redirect("tables:trash")
