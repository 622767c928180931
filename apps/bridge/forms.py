"""What a comment may hold, whoever writes it."""

import re
from typing import Any

from django import forms

from apps.bridge.models import AUTHOR_LENGTH, BODY_LENGTH

# Control characters, the marks that would turn the text around them backwards, and half characters.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


class PlainTextField(forms.CharField):
    def to_python(self, value: Any) -> str | None:
        """Browsers send a line break as two characters, which must count as one."""
        text = re.sub(r"\r\n?|[\v\f\x85]", "\n", value or "")
        return super().to_python(_UNPRINTABLE.sub("", text))

    def widget_attrs(self, widget: forms.Widget) -> dict[str, Any]:
        """No `maxlength`: browsers cut off pasted text at it without a word."""
        return {}


class CommentForm(forms.Form):
    body = PlainTextField(
        label="Comment",
        max_length=BODY_LENGTH,
        widget=forms.Textarea({"rows": 5}),
        error_messages={
            "required": "Write a comment first.",
            "max_length": "A comment may have %(limit_value)d characters, and this one has "
            "%(show_value)d. Shorten it, or send it in parts.",
        },
    )
    author = PlainTextField(
        label="Name",
        max_length=AUTHOR_LENGTH,
        required=False,
        help_text="Optional. Shown with the comment.",
        widget=forms.TextInput({"autocomplete": "name"}),
        error_messages={"max_length": "A name may have %(limit_value)d characters. Shorten it."},
    )
    email = forms.EmailField(
        label="E-mail",
        max_length=254,
        required=False,
        help_text="Optional. Never shown on the site.",
        widget=forms.EmailInput({"autocomplete": "email"}),
    )

    @property
    def comment(self) -> dict[str, str]:
        return {name: self.cleaned_data.get(name, "") for name in CommentForm.base_fields}
