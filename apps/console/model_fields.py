"""A Pydantic model's fields as a form's. `apps.core.inputs` does the same for the other edges."""

from functools import partial
from typing import Any

from django import forms
from django.utils.text import capfirst
from pydantic import BaseModel

from apps.console.hints import ConsoleHints
from apps.core.errors import Refusal
from apps.core.inputs import Given, ModelInput, inputs_of

#: The attributes of a box for text that must arrive just as it was typed.
VERBATIM = {"class": "mono", "autocomplete": "off", "autocapitalize": "none", "spellcheck": "false"}


class LinesField(forms.Field):
    """A list, with one item a line. A mapping is shown as lines such as zip=text."""

    widget = forms.Textarea(VERBATIM | {"rows": 2})

    def prepare_value(self, value: Any) -> Any:
        if isinstance(value, dict):
            value = [f"{key}={each}" for key, each in value.items()]
        return "\n".join(value) if isinstance(value, list | tuple) else value

    def to_python(self, value: Any) -> list[str]:
        text = forms.CharField(required=False).clean(self.prepare_value(value))
        return [line.strip() for line in text.splitlines() if line.strip()]


class ModelHints(ConsoleHints):
    """For a message that is made away from the form: an option or a choice goes by its label."""

    def __init__(self, model: type[BaseModel], **labels: str) -> None:
        self.inputs = inputs_of(model)
        super().__init__({name: each.info.title for name, each in self.inputs.items()} | labels)

    def option(self, name: str, value: object = None) -> str:
        if name in self.inputs and (label := self.inputs[name].choices.get(str(value))):
            value = label.partition(":")[0]  # An example may follow the colon.
        return super().option(name, value)


def fields_of(model: type[BaseModel]) -> dict[str, forms.Field]:
    """Each checks its own value. `inputs.build(model, filled_in(form))` checks them together."""
    return {name: _field(each) for name, each in inputs_of(model).items() if each.info.title}


def filled_in(form: forms.BaseForm) -> Given:
    return {name: value for name, value in form.cleaned_data.items() if value not in ("", None)}


def _field(each: ModelInput) -> forms.Field:
    help_text, display = each.info.description or "", each.display
    common: dict[str, Any] = {
        "label": each.info.title,
        "required": each.info.is_required(),
        "help_text": help_text,
        "validators": [partial(_check, each)],
    }
    if each.choices:
        return forms.ChoiceField(choices={"": "Automatic"} | each.choices, **common)
    if each.kind is bool:
        return forms.BooleanField(**common)
    if each.kind is int:
        return forms.IntegerField(**common)
    if each.kind in (tuple, dict):
        lines = f"One a line, as {display.metavar}." if each.kind is dict else "One a line."
        common["help_text"] = f"{help_text} {lines}".strip()
        return LinesField(**common)
    rows = forms.Textarea(VERBATIM | {"rows": 3})
    return forms.CharField(
        widget=rows if display.is_multiline else forms.TextInput(VERBATIM), **common
    )


def _check(each: ModelInput, value: Any) -> None:
    try:
        fault = each.fault(value)
    except Refusal as refusal:
        fault = str(refusal)
    if fault:
        raise forms.ValidationError(capfirst(fault))
