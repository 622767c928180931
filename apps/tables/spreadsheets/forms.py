from typing import Any

from django import forms

from apps.console.tokens.actions import DEFAULT_DAYS
from apps.tables.spreadsheets.models import MAX_TITLE_LENGTH


class AddressForm(forms.Form):
    """For a table, it has no `query`."""

    query = forms.CharField(widget=forms.Textarea({"rows": 6, "class": "mono"}))
    title = forms.CharField(
        label="What it is for",
        max_length=MAX_TITLE_LENGTH,
        required=False,
        help_text="So that you know it in the list. For example, Monthly forecast.",
    )
    days = forms.TypedChoiceField(
        label="It expires",
        coerce=int,
        choices=[(7, "In a week"), (30, "In 30 days"), (90, "In 90 days"), (365, "In a year")],
        initial=DEFAULT_DAYS,
    )
    confidential = forms.BooleanField(
        label="Show confidential columns too",
        required=False,
        help_text="Then everyone who has the address or the spreadsheet reads them, and so does "
        "the spreadsheet's provider.",
    )

    def __init__(self, *args: Any, for_table: bool, **options: Any) -> None:
        super().__init__(*args, **options)
        if for_table:
            del self.fields["query"]
