from typing import Any

from django import forms
from django.http import QueryDict

from apps.core.errors import Refusal
from apps.publishing.dashboards.models import Dashboard
from apps.tables.catalog import Table
from apps.tables.names import ColumnName


class NewDashboardForm(forms.Form):
    title = forms.CharField(max_length=200)


class EditorForm(forms.Form):
    text = forms.CharField(
        label="Markdown",
        widget=forms.Textarea({"rows": 24, "class": "mono", "spellcheck": "false"}),
    )
    seen = forms.IntegerField(widget=forms.HiddenInput)

    def clean_text(self) -> str:
        return str(self.cleaned_data["text"]).replace("\r\n", "\n") + "\n"


class AddReportForm(forms.Form):
    caption = forms.CharField(max_length=200, required=False)
    slug = forms.ChoiceField(label="Dashboard", required=False)
    title = forms.CharField(label="Title of the new dashboard", max_length=200, required=False)
    query = forms.CharField(widget=forms.HiddenInput)
    #: Those of a report's block, but for its title.
    options = forms.CharField(widget=forms.HiddenInput, required=False)

    def __init__(
        self, data: QueryDict | None, dashboards: list[Dashboard], initial: dict[str, Any]
    ) -> None:
        super().__init__(data, initial=initial)
        choices = [*((each.slug, each.title) for each in dashboards), ("", "A new one")]
        self.fields["slug"] = forms.ChoiceField(label="Dashboard", choices=choices, required=False)
        self.initial["slug"] = choices[0][0]

    def clean(self) -> None:
        if bool(self.cleaned_data.get("slug")) == bool(self.cleaned_data.get("title")):
            self.add_error("title", "Give a title if, and only if, you choose “A new one”.")


class FilterForm(forms.Form):
    column = forms.ChoiceField()

    def __init__(self, data: QueryDict | None, tables: list[Table]) -> None:
        super().__init__(data)
        choices = [
            (
                str(table.name),
                [(str(ColumnName(table.name, c.name)), c.name) for c in table.columns],
            )
            for table in tables
        ]
        self.fields["column"] = forms.ChoiceField(
            label="Filter by",
            choices=[("", ""), *choices],
            help_text="A column of dates gives a period, and any other a choice of its values.",
        )

    def clean_column(self) -> ColumnName:
        try:
            return ColumnName.parse(self.cleaned_data["column"])
        except Refusal as refusal:
            raise forms.ValidationError(str(refusal)) from None
