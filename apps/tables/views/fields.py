from typing import Any

from django import forms

from apps.core.errors import Refusal
from apps.tables.names import TableName


class TableNameField(forms.CharField):
    widget = forms.TextInput({"placeholder": "crm.customers", "autocapitalize": "none"})

    def clean(self, value: Any) -> TableName:
        try:
            return TableName.parse(super().clean(value))
        except Refusal as refusal:
            raise forms.ValidationError(str(refusal)) from refusal
