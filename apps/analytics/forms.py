from datetime import date
from typing import Any

from django import forms
from django.core.validators import MaxValueValidator, MinValueValidator

from apps.analytics.traffic import Period
from apps.bridge.models import SLUG_LENGTH

USUAL_DAYS = 30
MAX_DAYS = 1100


def _day(label: str) -> forms.DateField:
    return forms.DateField(
        label=label,
        input_formats=["%Y-%m-%d"],
        widget=forms.DateInput({"type": "date"}),
        validators=[MinValueValidator(date(2000, 1, 1)), MaxValueValidator(date(2100, 1, 1))],
    )


def as_query(period: Period) -> dict[str, str]:
    days = {"first": period.first.isoformat(), "last": period.last.isoformat()}
    return days | ({"slug": period.slug} if period.slug else {})


class PeriodForm(forms.Form):
    first, last = _day("From"), _day("To")
    slug = forms.CharField(required=False, max_length=SLUG_LENGTH, widget=forms.HiddenInput)

    def clean(self) -> dict[str, Any]:
        if not self.errors:
            days = self.period.days
            if days < 1:
                self.add_error("last", "The last day is before the first.")
            elif days > MAX_DAYS:
                self.add_error("last", f"Choose at most {MAX_DAYS:,} days.")
        return self.cleaned_data

    @property
    def period(self) -> Period:
        return Period(**self.cleaned_data)
