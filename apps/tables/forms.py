"""The forms for rows, filters and SQL. Those of an import are with its views."""

from collections.abc import Mapping
from typing import Any

from django import forms
from django.http import QueryDict

from apps.core.errors import Refusal
from apps.tables.catalog import Column, Table
from apps.tables.names import TableName
from apps.tables.rows.actions import TableRow, Texts, plain_newlines
from apps.tables.rows.selection import FilterTest, literal

ONE_LINE = 100
EXAMPLE_SQL = "select country, count(*) from crm.customers group by 1 order by 2 desc"


class TableNameField(forms.CharField):
    widget = forms.TextInput({"placeholder": "crm.customers", "autocapitalize": "none"})

    def clean(self, value: Any) -> TableName:
        try:
            return TableName.parse(super().clean(value))
        except Refusal as refusal:
            raise forms.ValidationError(str(refusal)) from refusal


class ValueField(forms.CharField):
    """A column's value as text. Empty is NULL, except in text that may not be NULL."""

    def __init__(self, column: Column, text: str | None = None, **options: Any) -> None:
        self.column = column
        widget = _value_widget(column, text or "")
        super().__init__(initial=text, required=False, strip=False, widget=widget, **options)

    def to_python(self, value: Any) -> str | None:
        text = plain_newlines(value)
        return text if text or (self.column.not_null and self.column.category == "S") else None

    def has_changed(self, initial: Any, data: Any) -> bool:
        return not self.disabled and plain_newlines(initial) != plain_newlines(data)


class RowForm(forms.Form):
    """A field for each column of the table, under the column's name."""

    #: A column may be called anything that the page also posts.
    PREFIX = "value:"

    def __init__(
        self, table: Table, row: TableRow | None, data: QueryDict | None, *, editable: bool = True
    ) -> None:
        super().__init__(None if data is None else data.dict())
        self.table = table
        for column in table.columns:
            if row or not column.is_computed:
                self.fields[column.name] = _value_field(column, row, editable)

    def add_prefix(self, field_name: str) -> str:
        return self.PREFIX + field_name

    def clean(self) -> None:
        for name, text in self.typed.items():
            try:
                literal(self.table.column(name), text)
            except Refusal as refusal:
                self.add_error(name, str(refusal))
        for key, text in self.data.items():
            name = key.removeprefix(self.PREFIX)
            is_typed = name != key and text != self.data.get(self.add_initial_prefix(name), "")
            if is_typed and (name not in self.fields or self.fields[name].disabled):
                lost = f"{name} can no longer be edited here, so nothing was saved."
                self.add_error(None, f"{lost} You typed “{text}”. Save again to leave that out.")

    @property
    def typed(self) -> Texts:
        """Only what the person changed, so that a save never rewrites the rest."""
        cleaned = self.cleaned_data
        return {name: cleaned[name] for name in self.changed_data if name in cleaned}

    @property
    def seen(self) -> Texts:
        """What those columns held when the page was drawn."""
        return {name: self.data.get(self.add_initial_prefix(name)) for name in self.changed_data}

    def note_seen(self, name: str, text: str | None) -> None:
        """The person is being shown a colleague's value, so their next save may replace it."""
        self.data = {**self.data, self.add_initial_prefix(name): text or ""}


def _value_field(column: Column, row: TableRow | None, editable: bool) -> ValueField:
    is_cut = bool(row and row.is_cut(column.name))
    facts = {
        column.type: not column.is_masked,
        f"{column.label}, and so masked": column.is_masked,
        "computed": column.is_computed,
        "required": column.not_null and not (column.has_default or row),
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


def _value_widget(column: Column, text: str) -> forms.Widget:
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
        self.table = table
        settable = [c for c in table.columns if not (c.is_computed or c.is_masked)]
        choices = [(column.name, f"{column.name} ({column.type})") for column in settable]
        self.fields["column"] = forms.ChoiceField(choices=[("", ""), *choices])

    def clean_value(self) -> str | None:
        name, text = self.cleaned_data.get("column"), self.cleaned_data["value"]
        return name and ValueField(self.table.column(name)).to_python(text)


class ColumnFilterForm(forms.Form):
    """The filters that suit a column's type. It only draws them: `RowSelection` reads them."""

    def __init__(self, column: Column, query: Mapping[str, str]) -> None:
        super().__init__(initial=dict(query))
        self.column, anything = column, ("", "Any")
        widgets: dict[FilterTest, forms.Widget]
        if column.choices:
            widgets = {FilterTest.IS: forms.Select(choices=[anything, *column.choices])}
        elif column.is_number or column.category in "DT":
            box = forms.TextInput({"type": "date"} if column.is_day_or_moment else {})
            widgets = {FilterTest.FROM: box, FilterTest.TO: box}
        else:
            widgets = {FilterTest.CONTAINS: forms.TextInput(), FilterTest.IS: forms.TextInput()}
        emptiness = [anything, ("yes", "Empty"), ("no", "Not empty")]
        for test, widget in (widgets | {FilterTest.EMPTY: forms.Select(choices=emptiness)}).items():
            label = "Value" if test is FilterTest.EMPTY else test.title()
            field = forms.CharField(label=label, widget=widget, required=False)
            self.fields[test.parameter(column.name)] = field


class RenameTableForm(forms.Form):
    new_name = TableNameField()


class RestoreTableForm(forms.Form):
    def __init__(self, name: TableName, data: QueryDict | None) -> None:
        super().__init__(data)
        self.fields["as"] = TableNameField(label="Restore as", initial=name)


class SqlForm(forms.Form):
    query = forms.CharField(
        label="SQL",
        widget=forms.Textarea(
            {"rows": 8, "class": "mono", "placeholder": EXAMPLE_SQL, "spellcheck": "false"}
        ),
    )
    write = forms.BooleanField(label="Allow changes", required=False)
    #: Of the preview that is being applied.
    digest = forms.CharField(required=False)

    def clean_query(self) -> str:
        """A browser's CR LF would end up inside the SQL's strings."""
        return str(self.cleaned_data["query"]).replace("\r\n", "\n")
