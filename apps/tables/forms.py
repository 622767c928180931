"""The forms for rows and tables. Those of an import and of a column are with their views."""

from typing import Any

from django import forms
from django.http import QueryDict
from django.urls import reverse
from django.utils.datastructures import MultiValueDict

from apps.core.actors import Actor
from apps.core.errors import Refusal
from apps.tables import attachments, kinds
from apps.tables.catalog import Column, Table
from apps.tables.names import TableName
from apps.tables.rows.edits import RowEdit
from apps.tables.rows.grid import TableRow, Texts
from apps.tables.rows.typed import plain_newlines

ONE_LINE = 100


class TableNameField(forms.CharField):
    widget = forms.TextInput({"placeholder": "crm.customers", "autocapitalize": "none"})

    def clean(self, value: Any) -> TableName:
        try:
            return TableName.parse(super().clean(value))
        except Refusal as refusal:
            raise forms.ValidationError(str(refusal)) from refusal


class ValueField(forms.CharField):
    """A column's value as it is typed."""

    def __init__(self, column: Column, text: str | None = None, **options: Any) -> None:
        self.column = column
        widget = _value_widget(column, text or "")
        super().__init__(initial=text, required=False, strip=False, widget=widget, **options)

    def has_changed(self, initial: Any, data: Any) -> bool:
        return not self.disabled and plain_newlines(initial) != plain_newlines(data)


class RowForm(forms.Form):
    """A field for each column of the table, under the column's name."""

    #: A column may be called anything that the page also posts.
    PREFIX = "value:"

    def __init__(
        self,
        table: Table,
        row: TableRow | None,
        data: QueryDict | None,
        files: MultiValueDict[str, Any] | None = None,
        *,
        editable: bool = True,
    ) -> None:
        super().__init__(None if data is None else data.dict(), files)
        self.table = table
        for column in table.columns:
            if row or not column.is_computed:
                self.fields[column.name] = _value_field(table, column, row, editable)

    def add_prefix(self, field_name: str) -> str:
        return self.PREFIX + field_name

    def clean(self) -> None:
        for key, text in self.data.items():
            name = key.removeprefix(self.PREFIX)
            is_typed = name != key and text != self.data.get(self.add_initial_prefix(name), "")
            if is_typed and (name not in self.fields or self.fields[name].disabled):
                lost = f"{name} can no longer be edited here, so nothing was saved."
                self.add_error(None, f"{lost} You typed “{text}”. Save again to leave that out.")

    def edit(self, address: str | None, *, by: Actor) -> RowEdit:
        """Only what the person changed, so that a save never rewrites the rest."""
        given = {name: self.cleaned_data[name] for name in self.changed_data}
        exact = (n for n in given if self.table.reference(n) or kinds.is_file(self.table.column(n)))
        values: Texts = {name: given[name] or None for name in exact}
        for name in self.fields:
            if file := self.files.get(f"file:{name}"):
                content = file.read(attachments.MAX_BYTES + 1)
                values[name] = attachments.store_file(file.name or "", content=content, by=by)
        typed = {name: text for name, text in given.items() if name not in values}
        seen = {
            name: self.data.get(self.add_initial_prefix(name)) or None for name in [*values, *typed]
        }
        return RowEdit(address=address, values=values, typed=typed, seen=seen if address else {})

    def note_seen(self, name: str, text: str | None) -> None:
        """The person is being shown a colleague's value, so their next save may replace it."""
        self.data = {**self.data, self.add_initial_prefix(name): text or ""}


def _value_field(table: Table, column: Column, row: TableRow | None, editable: bool) -> ValueField:
    is_cut = bool(row and row.is_cut(column.name))
    facts = {
        column.comment: column.comment,
        kinds.currency_of(column): kinds.currency_of(column),
        f"{column.label}, and so masked": column.is_masked,
        "filled in by itself": column.is_computed,
        "required": column.not_null and not (column.has_default or row),
        "filled in if left empty": column.has_default and not row,
        "too long to show or edit in full here": is_cut,
    }
    field = ValueField(
        column,
        row.texts[column.name] if row else None,
        label=kinds.heading(table, column.name),
        help_text=", ".join(fact for fact, holds in facts.items() if holds),
        disabled=not editable or column.is_computed or column.is_masked or is_cut,
        show_hidden_initial=editable and bool(row),
    )
    if kinds.kind_of(table, column) is kinds.Kind.LINK:
        choices = reverse("tables:choices", args=[table.name], query={"column": column.name})
        name = row and row.names.get(column.name)
        field.widget.attrs |= {
            "data-choices": choices,
            "data-key": field.initial or "",
            "data-name": name or "",
        }
    return field


def _value_widget(column: Column, text: str) -> forms.Widget:
    if kinds.is_file(column):
        return forms.HiddenInput()
    if column.choices:
        return forms.Select(choices=[("", ""), *column.choices])
    # A one-line box drops line breaks.
    if len(text) > ONE_LINE or {"\n", "\r"} & set(text) or column.base_type in ("json", "jsonb"):
        return forms.Textarea({"rows": 5})
    return forms.TextInput({"placeholder": "YYYY-MM-DD"} if column.is_day_or_moment else {})


class SetColumnForm(forms.Form):
    column = forms.ChoiceField()
    value = forms.CharField(required=False, strip=False, help_text="Leave it blank to empty them.")

    def __init__(self, table: Table, data: QueryDict | None) -> None:
        super().__init__(data)
        settable = [c for c in table.columns if not (c.is_computed or c.is_masked)]
        choices = [(column.name, kinds.heading(table, column.name)) for column in settable]
        self.fields["column"] = forms.ChoiceField(choices=[("", ""), *choices])


class RenameTableForm(forms.Form):
    new_name = TableNameField()


class RestoreTableForm(forms.Form):
    def __init__(self, name: TableName, data: QueryDict | None) -> None:
        super().__init__(data)
        self.fields["as"] = TableNameField(label="Restore as", initial=name)
