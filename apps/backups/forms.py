from django import forms
from django.http import QueryDict

from apps.backups.ledger import Entry


class TableRestoreForm(forms.Form):
    new_name = forms.CharField(
        label="Name of the copy",
        required=False,
        max_length=300,
        help_text="Such as crm.customers_monday. Without one, the table's name and _restored.",
    )

    def __init__(self, backup: Entry, data: QueryDict | None) -> None:
        super().__init__(data)
        self.fields["table"] = forms.ChoiceField(
            choices=[(each, each) for each in backup.app_tables]
        )
        self.order_fields(["table"])
