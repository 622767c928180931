from contextlib import suppress
from typing import Any, get_args

from django import forms
from django.http import QueryDict

from apps.core.errors import Refusal
from apps.publishing.reports import ChartKind
from apps.questions import parameters
from apps.questions.models import MAX_TITLE_LENGTH
from apps.questions.summaries import MEASURES, Period, Summary
from apps.tables import kinds
from apps.tables.catalog import Table

EXAMPLE_SQL = "select country, count(*) from crm.customers group by 1 order by 2 desc"
CHARTS = [(kind, kind.capitalize()) for kind in get_args(ChartKind)]
PARAMETER = "parameter:"


class SqlForm(forms.Form):
    """It has a field for each parameter of its query."""

    OPTIONS = ("chart", "x", "y", "series", "format", "stacked")

    query = forms.CharField(
        label="SQL",
        widget=forms.Textarea(
            {"rows": 8, "class": "mono", "placeholder": EXAMPLE_SQL, "spellcheck": "false"}
        ),
    )
    write = forms.BooleanField(label="Allow changes", required=False)
    #: Of the preview that is being applied.
    digest = forms.CharField(required=False)

    chart = forms.ChoiceField(choices=[("", "None"), *CHARTS], required=False)
    x = forms.CharField(label="Along", required=False, help_text="By default, the first column.")
    y = forms.CharField(label="Values", required=False, help_text="Columns, with commas between.")
    series = forms.CharField(label="A series for each", required=False)
    format = forms.CharField(required=False, help_text="Such as EUR, money or percent.")
    stacked = forms.BooleanField(required=False)

    title = forms.CharField(max_length=MAX_TITLE_LENGTH, required=False)
    is_shared = forms.BooleanField(label="Share it with all staff", required=False)
    revision = forms.IntegerField(required=False, widget=forms.HiddenInput)

    def __init__(self, data: dict[str, Any] | None) -> None:
        super().__init__(data)
        with suppress(Refusal):
            for name in parameters.names((data or {}).get("query", "")):
                self.fields[PARAMETER + name] = forms.CharField(label=name, required=False)

    def clean_query(self) -> str:
        """A browser's CR LF would end up inside the SQL's strings."""
        query = str(self.cleaned_data["query"]).replace("\r\n", "\n")
        try:
            parameters.names(query)
        except Refusal as refusal:
            raise forms.ValidationError(str(refusal)) from None
        return query

    @property
    def parameter_fields(self) -> list[forms.BoundField]:
        return [field for field in self if field.name.startswith(PARAMETER)]

    @property
    def option_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in self.OPTIONS]

    @property
    def parameters(self) -> dict[str, str]:
        return {
            f.name.removeprefix(PARAMETER): self.cleaned_data[f.name] for f in self.parameter_fields
        }

    @property
    def bound_query(self) -> str:
        return parameters.bound(self.cleaned_data["query"], self.parameters)

    @property
    def options(self) -> dict[str, str]:
        """Those of the chart's that its kind takes."""
        chart = self.cleaned_data["chart"]
        given = {
            name: self.cleaned_data[name] for name in self.OPTIONS if chart or name == "format"
        }
        given["stacked"] = "true" * bool(given.get("stacked") and chart in ("bar", "area"))
        return {name: text for name, text in given.items() if text}


class SummaryForm(forms.Form):
    measure = forms.ChoiceField(label="Show the", choices=[(k, v[0]) for k, v in MEASURES.items()])
    of = forms.ChoiceField(required=False)
    split = forms.ChoiceField(label="By", required=False)
    dated = forms.ChoiceField(label="Over time, by", required=False)
    period = forms.ChoiceField(label="Per", choices=[(p, p.capitalize()) for p in get_args(Period)])
    chart = forms.ChoiceField(label="As", choices=[("", "What suits it"), *CHARTS], required=False)

    def __init__(self, table: Table, query: QueryDict) -> None:
        super().__init__({"measure": "count", "period": "month"} | query.dict())
        columns = sorted(table.columns, key=lambda column: not kinds.is_quantity(table, column))
        offered = {
            "of": columns,
            "split": table.columns,
            "dated": [c for c in table.columns if c.is_day_or_moment],
        }
        for name, some in offered.items():
            choices = [(column.name, kinds.heading(table, column.name)) for column in some]
            label = self.fields[name].label
            self.fields[name] = forms.ChoiceField(
                label=label, choices=[("", ""), *choices], required=False
            )

    def summary(self) -> Summary:
        return Summary(**{name: self.cleaned_data[name] for name in Summary.model_fields})
