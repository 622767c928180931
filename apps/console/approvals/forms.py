from django import forms
from django.http import QueryDict

from apps.console.approvals.models import Request


class ApprovalForm(forms.Form):
    digest = forms.CharField(widget=forms.HiddenInput)
    override = forms.CharField(
        label="Reason to override",
        max_length=1000,
        help_text="Say why the findings do no harm. It is recorded with your name.",
    )

    def __init__(self, asked: Request, data: QueryDict | None) -> None:
        super().__init__(data, initial={"digest": asked.digest})
        if not asked.findings:
            del self.fields["override"]


class RejectionForm(forms.Form):
    reason = forms.CharField(
        label="Reason to reject",
        max_length=1000,
        required=False,
        help_text="Optional. Whoever asked can read it.",
    )
