from typing import Any

from django import forms
from django.http import QueryDict

from apps.backups.records import BackupRecord


class TableRestoreForm(forms.Form):
    """A live table is chosen by its name, and one in the backup's trash by its id."""

    new_name = forms.CharField(
        label="Name of the copy",
        required=False,
        empty_value=None,
        max_length=300,
        help_text="Such as crm.customers_monday. Without one, the table's name and _restored.",
    )

    def __init__(self, backup: BackupRecord, data: QueryDict | None, *, chosen: str | None) -> None:
        super().__init__(data)
        self._trash = {str(each.id): each for each in backup.trash}
        groups = {
            "Tables": [(each, each) for each in backup.app_tables],
            "In its trash": [(key, str(each)) for key, each in self._trash.items()],
        }
        choices = [(title, group) for title, group in groups.items() if group]
        self.fields["table"] = forms.ChoiceField(choices=choices, initial=chosen)
        self.order_fields(["table"])

    def clean(self) -> dict[str, Any]:
        if trashed := self._trash.get(self.cleaned_data.get("table", "")):
            return self.cleaned_data | {"table": str(trashed.table), "trash_id": trashed.id}
        return self.cleaned_data
