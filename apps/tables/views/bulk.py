"""Acting on the ticked rows, or on all that the search and the filters match."""

from django import forms
from django.http import HttpRequest, HttpResponseBase, QueryDict
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from apps.console.forms import refusals_shown_on
from apps.console.pages import actor, staff_view
from apps.core.actors import StaffRole
from apps.core.errors import Refusal
from apps.tables.browsing import addresses, editing, grid
from apps.tables.browsing.selection import Selection
from apps.tables.catalog import Table
from apps.tables.masks import reading
from apps.tables.names import TableName
from apps.tables.views import browse, frame, links
from apps.tables.views.row_form import ValueField


class SetForm(forms.Form):
    column = forms.ChoiceField()
    value = forms.CharField(required=False, strip=False, help_text="Leave it blank to empty them.")

    def __init__(self, table: Table, data: QueryDict | None) -> None:
        super().__init__(data)
        self.table = table
        settable = [
            (c.name, f"{c.name} ({c.type})")
            for c in table.columns
            if not (c.is_computed or c.is_masked)
        ]
        self.fields["column"] = forms.ChoiceField(choices=[("", ""), *settable])

    @property
    def typed(self) -> editing.Texts:
        column = self.table.column(self.cleaned_data["column"])
        return {column.name: ValueField(column).to_python(self.cleaned_data["value"])}


@require_POST
@staff_view()
def act(request: HttpRequest, name: TableName) -> HttpResponseBase:
    by, action = actor(request), request.POST.get("action", "")
    table = reading.look_up(name, by=by)
    selection = Selection.parse(table, request.GET.dict())
    ticked, everything = request.POST.getlist("row"), bool(request.POST.get("everything"))
    if not (ticked or everything):
        raise Refusal("No row is ticked. Go back and tick some.")
    where = selection.where if everything else addresses.condition(table, ticked)
    if action not in ("set", "delete"):
        return browse.download(request, selection, where, action)

    by.require(StaffRole.MEMBER, "change tables")
    back = links.to_rows(
        name, {key: value for key, value in request.GET.dict().items() if key != "page"}
    )
    data = request.POST if "confirmed" in request.POST else None
    form = SetForm(table, data) if action == "set" else forms.Form(data)
    if form.is_valid():
        with refusals_shown_on(form):
            if isinstance(form, SetForm):
                done = editing.update_all(table, where, form.typed, by=by)
            else:
                done = editing.delete_all(table, where, by=by)
            frame.announce(request, done.summary, done.change)
            return redirect(back)
    with reading.table(name, by=by) as (connection, seen):
        count = grid.count(connection, seen, where, None)
    context = {
        "form": form,
        "action": action,
        "ticked": ticked,
        "everything": everything,
        "count": count,
        "back": back,
        "dependants": sorted({key.source for key in table.foreign_keys if key.target == name}),
    }
    title = "Set a column" if action == "set" else "Delete rows"
    return frame.table_page(request, "tables/bulk.html", table, context, title)
