from typing import Any

from django import forms
from django.http import QueryDict

from apps.bridge.forms import CommentForm


class VisitorCommentForm(CommentForm):
    page = forms.CharField(widget=forms.HiddenInput)
    #: People never see it, and form-filling robots cannot resist it.
    subject = forms.CharField(
        required=False, widget=forms.TextInput({"autocomplete": "off", "tabindex": "-1"})
    )

    def __init__(self, data: QueryDict | None = None, **options: Any) -> None:
        # No heading's anchor has a colon, so these ids cannot clash with the page's.
        super().__init__(data, auto_id="comment:%s", label_suffix="", **options)

    @property
    def filled_by_a_robot(self) -> bool:
        return bool(self.cleaned_data["subject"])
