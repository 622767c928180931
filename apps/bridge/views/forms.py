from typing import Any

from django import forms
from django.db.models import QuerySet

from apps.bridge import moderation
from apps.bridge.forms import EntryForm, PlainTextField
from apps.bridge.models import Entry, Status
from apps.site.models import Page


class FilterForm(forms.Form):
    """Which part of the queue is on screen. What is not valid is left at its default."""

    status = forms.ChoiceField(choices=Status.choices, required=False)
    search = PlainTextField(required=False)

    @property
    def chosen(self) -> tuple[Status, str]:
        self.is_valid()
        status = Status(self.cleaned_data.get("status") or Status.PENDING)
        return status, self.cleaned_data.get("search", "")


class DecisionForm(FilterForm):
    decision = forms.ChoiceField(choices=Status.choices, required=False)
    ids = forms.ModelMultipleChoiceField(Entry.objects.all(), required=False)
    #: Rejects all that the filter finds, but nothing that came after the page was drawn.
    reject_up_to = forms.IntegerField(required=False)

    @property
    def verdict(self) -> tuple[QuerySet[Entry], Status]:
        if last := self.cleaned_data["reject_up_to"]:
            return moderation.find(*self.chosen).filter(id__lte=last), Status.REJECTED
        return self.cleaned_data["ids"], Status(self.cleaned_data["decision"])

    def clean(self) -> None:
        sent = self.cleaned_data
        if not (sent.get("reject_up_to") or (sent.get("ids") and sent.get("decision"))):
            raise forms.ValidationError("Nothing was chosen.")


class ReplyForm(EntryForm):
    field_order = ["page"]

    page = forms.ModelChoiceField(
        Page.objects.filter(comments=True).only("slug").order_by("slug"), empty_label=None
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        del self.fields["email"]
