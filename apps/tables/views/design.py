"""Making tables and columns by clicking."""

from typing import Any

from django import forms
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, QueryDict
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST
from pydantic import ValidationError

from apps.console.forms import confirmation, existing_apps, refusals_shown_on
from apps.console.pages import actor, page, staff_view
from apps.core.actors import Actor, StaffRole
from apps.core.errors import InvalidInput
from apps.tables import kinds, middleware, queries
from apps.tables.design import actions, formulas
from apps.tables.design.columns import ColumnDesign
from apps.tables.kinds import Kind
from apps.tables.names import TableName
from apps.tables.reading.options import DATE_ORDERS, DECIMAL_MARKS
from apps.tables.views import frame


def style_field() -> forms.ChoiceField:
    choices = {"": "Tell from the values"} | DECIMAL_MARKS | DATE_ORDERS
    del choices["ymd"]
    return forms.ChoiceField(label="How the values are written", choices=choices, required=False)


class NewTableForm(forms.Form):
    name = forms.CharField(max_length=200, help_text="What its rows are, such as Deals.")
    app = forms.CharField(
        max_length=200,
        widget=forms.TextInput({"list": "apps", "autocomplete": "off"}),
        help_text="Tables that belong together share an app, such as crm. A new name makes one.",
    )
    pasted = forms.CharField(
        label="Cells to begin with",
        required=False,
        strip=False,
        max_length=actions.MAX_PASTED,
        widget=forms.Textarea({"rows": 6, "wrap": "off"}),
        help_text="Paste them from a spreadsheet, with their headings. Or leave this empty.",
    )
    style = style_field()


class ColumnForm(forms.Form):
    """A field with `data-kinds` is shown only for those kinds."""

    name = forms.CharField(max_length=200)
    kind = forms.ChoiceField(label="It holds")
    currency = forms.RegexField(
        "^[A-Za-z]{3}$",
        required=False,
        widget=forms.TextInput({"data-kinds": Kind.MONEY, "size": 4}),
        help_text="Its three letters, such as EUR, USD or GBP.",
    )
    choices = forms.CharField(
        required=False,
        widget=forms.Textarea({"data-kinds": Kind.CHOICE, "rows": 5}),
        help_text="One on each line, in their order. Left empty, they are the column's values.",
    )
    target = forms.ChoiceField(
        label="Table", required=False, widget=forms.Select({"data-kinds": Kind.LINK})
    )
    formula = forms.CharField(
        required=False,
        widget=forms.TextInput({"data-kinds": Kind.FORMULA, "class": "mono"}),
        help_text='Such as price * quantity, or IF({Close date} > "2026-06-30", "Late", ""). '
        f"It can use + - * / &, and {', '.join(formulas.FUNCTIONS)}.",
    )
    style = style_field()
    description = forms.CharField(required=False, widget=forms.Textarea({"rows": 2}))
    seen = forms.CharField(required=False, widget=forms.HiddenInput)

    def __init__(self, data: QueryDict | None, was: ColumnDesign | None, by: Actor) -> None:
        initial: dict[str, Any] = dict(was or {"kind": Kind.TEXT})
        initial |= {
            "choices": "\n".join(initial.get("choices", ())),
            "target": str(initial.get("target") or ""),
        }
        super().__init__(data, initial=initial)
        offered = [kind for kind in Kind if kind is not Kind.OTHER or initial["kind"] is kind]
        tables = [str(each.name) for each in queries.list_tables(by=by) if each.kind == "table"]
        self.fields["kind"].choices = [(kind, kind.capitalize()) for kind in offered]  # type: ignore[attr-defined]
        self.fields["target"].choices = [(each, each) for each in ["", *tables]]  # type: ignore[attr-defined]
        readable = (Kind.NUMBER, Kind.MONEY, Kind.DATE, Kind.MOMENT)
        self.fields["style"].widget.attrs["data-kinds"] = ",".join(readable)
        if not (was and was.kind is Kind.TEXT):
            del self.fields["style"]

    def design(self) -> ColumnDesign:
        given = {k: v for k, v in self.cleaned_data.items() if k in ColumnDesign.model_fields}
        given["description"] = given["description"].replace("\r\n", "\n")
        given["choices"] = given["choices"].splitlines()
        given["target"] = TableName.parse(given["target"]) if given["target"] else None
        try:
            return ColumnDesign(**given)
        except ValidationError as error:
            raise InvalidInput.from_error(error) from None


class SplitForm(forms.Form):
    new_table = forms.CharField(
        label="Name of the new table",
        max_length=200,
        help_text="It gets a row for each different value. Those that differ only in case, accents "
        "or spaces become one.",
    )


@staff_view(StaffRole.MEMBER, limited=True)
def new_table(request: HttpRequest) -> HttpResponse:
    by = actor(request)
    apps = by.app_list or existing_apps()
    form = NewTableForm(request.POST or None, initial={"app": apps[0] if apps else "team"})
    if form.is_valid():
        labels = dict.fromkeys(("decimal", "date_order"), "style")
        with refusals_shown_on(form, labels), middleware.slot(request, middleware.QUERIES):
            return _back(request, actions.create_table(**form.cleaned_data, by=by))
    trail = [("Tables", reverse("tables:index"))]
    return page(request, "tables/new.html", "New table", {"form": form, "apps": apps}, trail=trail)


@staff_view(StaffRole.MEMBER, limited=True)
def add_column(request: HttpRequest, name: TableName) -> HttpResponse:
    by = actor(request)
    table, form = queries.describe_table(name, by=by), ColumnForm(request.POST or None, None, by)
    if form.is_valid():
        with refusals_shown_on(form):
            return _back(request, actions.add_column(name, form.design(), by=by))
    return frame.table_page(request, "tables/column.html", table, {"form": form}, "New column")


@staff_view(StaffRole.MEMBER, limited=True)
def change_column(request: HttpRequest, name: TableName) -> HttpResponse:
    by = actor(request)
    table = queries.describe_table(name, by=by)
    column = table.column(request.GET.get("name", ""))
    form = ColumnForm(request.POST or None, ColumnDesign.of(table, column), by)
    form.initial["seen"] = actions.fingerprint(column)
    if form.is_valid():
        with refusals_shown_on(form):
            style, seen = form.cleaned_data.get("style", ""), form.cleaned_data["seen"]
            done = actions.change_column(
                name, column.name, form.design(), style, seen, by=by, confirm=confirmation(request)
            )
            return _back(request, done)
    can_split = kinds.kind_of(table, column) in (Kind.TEXT, Kind.CHOICE) and not column.is_computed
    context = {"form": form, "column": column, "can_split": can_split}
    return frame.table_page(
        request, "tables/column.html", table, context, f"The column {column.name}"
    )


@staff_view(StaffRole.MEMBER, limited=True)
def split_column(request: HttpRequest, name: TableName) -> HttpResponse:
    by = actor(request)
    table = queries.describe_table(name, by=by)
    column, form = table.column(request.GET.get("name", "")).name, SplitForm(request.POST or None)
    if form.is_valid():
        with refusals_shown_on(form):
            new, confirm = form.cleaned_data["new_table"], confirmation(request)
            return _back(request, actions.split_column(name, column, new, by=by, confirm=confirm))
    return frame.table_page(
        request, "tables/column.html", table, {"form": form}, f"Make {column} a table"
    )


@require_POST
@staff_view(StaffRole.MEMBER, limited=True)
def drop_column(request: HttpRequest, name: TableName) -> HttpResponse:
    column, confirm = request.GET.get("name", ""), confirmation(request)
    return _back(request, actions.drop_column(name, column, by=actor(request), confirm=confirm))


@require_POST
@staff_view(StaffRole.MEMBER, limited=True)
def number_rows(request: HttpRequest, name: TableName) -> HttpResponse:
    return _back(request, actions.number_rows(name, by=actor(request)))


def _back(request: HttpRequest, done: actions.Designed) -> HttpResponse:
    frame.announce(request, done.summary, done.change)
    for note in done.notes:
        messages.warning(request, note)
    return redirect(frame.to_rows(done.table))
