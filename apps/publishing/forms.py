import json
from typing import Any

from django import forms

from apps.core import schedules
from apps.core.errors import Refusal
from apps.core.terminal import read_text
from apps.publishing.page_source import MAX_PAGE_SIZE


class EditorForm(forms.Form):
    text = forms.CharField(
        label="Markdown",
        strip=False,
        required=False,
        widget=forms.Textarea({"rows": 24, "class": "mono", "spellcheck": "false"}),
    )
    file = forms.FileField(
        label="Or load a file",
        required=False,
        widget=forms.FileInput({"accept": ".md,.markdown,.txt"}),
        help_text="It takes the place of the text above.",
    )
    seen = forms.JSONField(required=False, widget=forms.HiddenInput)

    def clean(self) -> dict[str, Any]:
        if file := self.cleaned_data.get("file"):
            try:
                self.cleaned_data["text"] = read_text(file, max_bytes=MAX_PAGE_SIZE)
            except Refusal as refusal:
                self.add_error("file", str(refusal))
        # Browsers send every line break as CRLF.
        self.cleaned_data["text"] = self.cleaned_data.get("text", "").replace("\r\n", "\n")
        return self.cleaned_data

    def keep(self, seen: object) -> None:
        """Show the text again after a refusal, a loaded file's too, and perhaps a newer `seen`."""
        seen = json.dumps(seen or self.cleaned_data["seen"])
        self.data = {"text": self.cleaned_data["text"], "seen": seen}


class ScheduleForm(forms.Form):
    schedule = forms.CharField(
        label="Schedule",
        required=False,
        widget=forms.TextInput({"placeholder": "every Monday at 7am"}),
        help_text=f"Such as {schedules.EXAMPLES}. Empty it to switch it off.",
    )
