"""A form for a row of any table, made from its columns."""

from typing import Any

from django import forms
from django.http import QueryDict

from apps.core.errors import Refusal
from apps.tables.browsing import values
from apps.tables.browsing.editing import Texts
from apps.tables.browsing.grid import Row
from apps.tables.catalog import Column, Table

ONE_LINE = 100


class ValueField(forms.CharField):
    """A column's value as text. Empty is NULL, except in text that may not be NULL."""

    def __init__(self, column: Column, text: str | None = None, **options: Any) -> None:
        self.column = column
        widget = _widget(column, text or "")
        super().__init__(initial=text, required=False, strip=False, widget=widget, **options)

    def to_python(self, value: Any) -> str | None:
        text = _with_plain_newlines(value)
        return text if text or (self.column.not_null and self.column.category == "S") else None

    def has_changed(self, initial: Any, data: Any) -> bool:
        return not self.disabled and _with_plain_newlines(initial) != _with_plain_newlines(data)


class RowForm(forms.Form):
    def __init__(
        self, table: Table, row: Row | None, data: QueryDict | None, *, editable: bool = True
    ) -> None:
        super().__init__(data)
        self.columns: dict[str, Column] = {}
        for column in table.columns:
            if row or not column.is_computed:
                # Prefixed, since a column may be called anything that the page also posts.
                self.columns[f"value:{column.name}"] = column
                self.fields[f"value:{column.name}"] = _field(column, row, editable)

    def clean(self) -> None:
        for name in self.changed_data:
            try:
                values.literal(self.columns[name], self.cleaned_data.get(name))
            except Refusal as refusal:
                self.add_error(name, str(refusal))

    @property
    def typed(self) -> Texts:
        """Only what the person changed, so that a save never rewrites the rest."""
        return {self.columns[name].name: self.cleaned_data[name] for name in self.changed_data}

    @property
    def seen(self) -> Texts:
        """What those columns held when the page was drawn."""
        return {
            self.columns[name].name: self.data.get(self[name].html_initial_name)
            for name in self.changed_data
        }


def _field(column: Column, row: Row | None, editable: bool) -> ValueField:
    is_cut = bool(row and row.is_cut(column.name))
    facts = {
        column.type: not column.is_masked,
        f"{column.label}, and so masked": column.is_masked,
        "computed": column.is_computed,
        "has a default": column.has_default and not row,
        "too long to show or edit in full here": is_cut,
    }
    return ValueField(
        column,
        row.texts[column.name] if row else None,
        label=column.name,
        help_text=", ".join(fact for fact, holds in facts.items() if holds),
        disabled=not editable or column.is_computed or column.is_masked or is_cut,
        show_hidden_initial=editable and bool(row),
    )


def _widget(column: Column, text: str) -> forms.Widget:
    if column.choices:
        return forms.Select(choices=[("", ""), *column.choices])
    # A one-line box drops line breaks.
    if len(text) > ONE_LINE or {"\n", "\r"} & set(text) or column.base_type in ("json", "jsonb"):
        return forms.Textarea({"rows": 5})
    return forms.TextInput({"placeholder": "YYYY-MM-DD"} if column.is_day_or_moment else {})


def _with_plain_newlines(text: str | None) -> str:
    """Browsers send every line break as CR LF."""
    return (text or "").replace("\r\n", "\n").replace("\r", "\n")
