"""The filters that suit a column's type."""

from collections.abc import Mapping

from django import forms

from apps.tables.browsing.selection import Test, parameter
from apps.tables.catalog import Column

ANY = ("", "Any")


class FilterForm(forms.Form):
    """It only draws the fields. `Selection` reads them from the query string."""

    def __init__(self, column: Column, query: Mapping[str, str]) -> None:
        super().__init__(initial=dict(query))
        self.column = column
        for test, (label, widget) in _widgets(column).items():
            field = forms.CharField(label=label, widget=widget, required=False)
            self.fields[parameter(test, column.name)] = field


def _widgets(column: Column) -> dict[Test, tuple[str, forms.Widget]]:
    widgets: dict[Test, tuple[str, forms.Widget]]
    if column.choices:
        widgets = {Test.IS: ("Is", forms.Select(choices=[ANY, *column.choices]))}
    elif column.is_number or column.category in "DT":
        kind = {"type": "date"} if column.is_day_or_moment else {}
        widgets = {
            Test.FROM: ("From", forms.TextInput(kind)),
            Test.TO: ("To", forms.TextInput(kind)),
        }
    else:
        widgets = {
            Test.CONTAINS: ("Contains", forms.TextInput()),
            Test.IS: ("Is", forms.TextInput()),
        }
    emptiness = [ANY, ("yes", "Empty"), ("no", "Not empty")]
    return widgets | {Test.EMPTY: ("Value", forms.Select(choices=emptiness))}
