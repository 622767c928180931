"""The forms only gather. The Pydantic models that they fill say what is valid."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from typing import Any

from django import forms
from django.conf import settings
from django.http import QueryDict
from django.utils import timezone
from pydantic import ValidationError

from apps.connectors.calling import parse_headers
from apps.connectors.models import Sync
from apps.connectors.paging import Paging
from apps.connectors.sync_requests import SyncSource
from apps.connectors.syncs.settings import READING, SyncSettings
from apps.console.forms import refusals_shown_on
from apps.console.model_fields import VERBATIM, LinesField, fields_of, filled_in
from apps.core import inputs, schedules
from apps.core.errors import Refusal
from apps.system.api.audit import AuditEvent, AuditSearch
from apps.system.api.connectors import METHODS, Ceiling, Connector
from apps.system.api.protocol import Surface
from apps.system.api.secrets import MAX_VALUE_LENGTH, NewSecret, SecretType

NAME_HELP = "Letters, digits, - and _."


@contextmanager
def faults_shown_on(form: forms.Form) -> Iterator[None]:
    try:
        with refusals_shown_on(form):
            yield
    except ValidationError as error:
        for finding in error.errors():
            field = str(finding["loc"][0]) if finding["loc"] else None
            fault = finding["msg"].removeprefix("Value error, ")
            if not fault.startswith("http"):
                fault = fault[0].upper() + fault[1:]
            form.add_error(field if field in form.fields else None, f"{fault}.")


def _choices(values: Any, *, blank: str = "") -> list[tuple[str, str]]:
    return [("", blank)] * bool(blank) + [(str(value), str(value)) for value in values]


def _ticks(values: Any, **options: Any) -> forms.MultipleChoiceField:
    widget = forms.CheckboxSelectMultiple({"class": "bh-ticks"})
    return forms.MultipleChoiceField(choices=_choices(values), widget=widget, **options)


def _lines(rows: int) -> forms.Textarea:
    return forms.Textarea(VERBATIM | {"rows": rows})


class WriteOnly(forms.Textarea):
    """Never sends a value back, not even with an error. A password box would drop line breaks."""

    def format_value(self, value: Any) -> None:
        return None


class SecretForm(forms.Form):
    name = forms.CharField(widget=forms.TextInput(VERBATIM), help_text=NAME_HELP)
    type = forms.ChoiceField(choices=_choices(SecretType))
    value = forms.CharField(
        strip=False,
        max_length=MAX_VALUE_LENGTH,
        widget=WriteOnly(VERBATIM | {"rows": 3, "class": "mono connectors-hidden"}),
        help_text="A token or key. For basic, USER:PASSWORD. For oauth2, JSON with token_url, "
        "client_id, a refresh_token or client_secret, and any scope or audience. "
        "Nobody can read it back.",
    )
    parameter = forms.CharField(
        label="Header or query parameter",
        required=False,
        widget=forms.TextInput(VERBATIM),
        help_text="For those two types. Left empty, it is X-API-Key or api_key.",
    )
    surfaces = _ticks(Surface, label="Only for these surfaces", initial=list(Surface))
    connectors = LinesField(
        label="Only for these connectors",
        required=False,
        help_text="One name a line. Left empty, any connector that an admin gives it to.",
    )
    #: That of the secret as the form showed it.
    version = forms.IntegerField(required=False, widget=forms.HiddenInput)

    def secret(self) -> NewSecret:
        typed = {name: self.cleaned_data[name] for name in NewSecret.model_fields}
        return NewSecret.model_validate(typed | {"parameter": typed["parameter"] or None})


class ConnectorForm(forms.Form):
    name = forms.CharField(widget=forms.TextInput(VERBATIM), help_text=NAME_HELP)
    url = forms.CharField(
        label="Base URL", widget=forms.TextInput(VERBATIM), help_text="No call leaves this address."
    )
    secret = forms.ChoiceField()
    surfaces = _ticks(
        Surface,
        label="Approved for",
        required=False,
        help_text="Another surface's first use is a request for approval.",
    )
    methods = _ticks(METHODS)
    paths = LinesField(
        widget=_lines(3), help_text="One a line. * is one segment, and /** at the end is any more."
    )
    headers = LinesField(
        label="Fixed headers",
        required=False,
        help_text="One a line, as Notion-Version: 2022-06-28. All staff can read them.",
    )
    ceiling = forms.ChoiceField(
        label="Data it may be sent",
        choices=[(label.value, f"up to {label}") for label in Ceiling],
        help_text="An agent's session that has read anything higher cannot send it a body.",
    )
    allow_private = forms.BooleanField(
        label="Allow private addresses and http://",
        required=False,
        help_text="For a server on this machine or your own network.",
    )
    rate = forms.IntegerField(label="Calls a minute")
    timeout = forms.FloatField(label="Seconds for a call")
    max_request_bytes = forms.IntegerField(label="Largest request, in bytes")
    max_reply_bytes = forms.IntegerField(label="Largest reply, in bytes")
    request_schema = forms.JSONField(
        label="JSON Schema of a request", required=False, widget=_lines(3)
    )
    reply_schema = forms.JSONField(label="JSON Schema of a reply", required=False, widget=_lines(3))
    authority = forms.CharField(
        label="Certificate authority",
        required=False,
        strip=False,
        widget=_lines(3),
        help_text="PEM certificates to trust in place of the machine's.",
    )
    #: The connector as the form showed it, in JSON.
    seen = forms.CharField(required=False, widget=forms.HiddenInput)

    def __init__(self, data: Any, secrets: list[str], initial: dict[str, Any]) -> None:
        super().__init__(data, initial=Connector.defaults() | {"headers": []} | initial)
        self.fields["secret"] = forms.TypedChoiceField(
            choices=[*_choices(secrets), ("", "None: the API is open")],
            required=False,
            empty_value=None,
        )

    def clean_headers(self) -> dict[str, str]:
        try:
            return parse_headers(self.cleaned_data["headers"])
        except Refusal as refusal:
            raise forms.ValidationError(str(refusal)) from None

    def connector(self) -> Connector:
        return Connector(**{name: self.cleaned_data[name] for name in Connector.model_fields})


def _day(label: str) -> forms.DateField:
    return forms.DateField(label=label, required=False, widget=forms.DateInput({"type": "date"}))


class AuditSearchForm(forms.Form):
    text = forms.CharField(label="Path or detail", required=False)
    connector = forms.CharField(required=False)
    who = forms.CharField(required=False)
    surface = forms.ChoiceField(choices=_choices(Surface, blank="any"), required=False)
    event = forms.ChoiceField(
        choices=_choices(
            (event for event in AuditEvent if event is not AuditEvent.RESULT), blank="any"
        ),
        required=False,
    )
    status = forms.IntegerField(required=False)
    since = _day("From")
    until = _day("To")

    def search(self, before: str | None = None) -> AuditSearch:
        wanted = {name: value for name, value in self.cleaned_data.items() if value}
        for name, days in (("since", 0), ("until", 1)):
            if name in wanted:
                day = min(wanted[name], date.max - timedelta(2)) + timedelta(days)
                wanted[name] = timezone.make_aware(datetime.combine(day, time.min))
        return AuditSearch.model_validate(wanted | {"before": before})


class SyncForm(forms.Form):
    #: That of the sync as the form showed it.
    version = forms.IntegerField(required=False, widget=forms.HiddenInput)

    SECTIONS = {
        "": [
            *("connector", "path", "table", "key", "schedule", "timezone"),
            *("delete_missing", "add_columns", "widen"),
        ],
        "Fields and types": [*READING.values()],
        "Paging, where Bulkhead cannot work it out": [*Paging.model_fields],
    }

    def __init__(self, data: QueryDict | None, connectors: list[str], sync: Sync | None) -> None:
        usual = {"schedule": "every hour", "timezone": settings.TIME_ZONE}
        super().__init__(data, initial=self._values_of(sync) if sync else usual)
        self.sync = sync
        self.fields |= fields_of(SyncSettings)
        self.fields["connector"] = forms.ChoiceField(
            choices=[("", "")] * (len(connectors) > 1) + [(name, name) for name in connectors]
        )

    def sections(self) -> Iterator[tuple[str, list[forms.BoundField], bool]]:
        """Each heading with its fields, and whether any has a value or an error to be seen."""
        for heading, names in self.SECTIONS.items():
            fields = [self[name] for name in names]
            yield heading, fields, any(each.value() or each.errors for each in fields)

    def source(self) -> SyncSource:
        wanted, version = inputs.build(SyncSettings, filled_in(self)), self.cleaned_data["version"]
        return SyncSource(settings=wanted, sync=self.sync and self.sync.pk, version=version)

    @staticmethod
    def _values_of(sync: Sync) -> dict[str, Any]:
        values, known = inputs.values_of(SyncSettings.of(sync)), inputs.inputs_of(SyncSettings)
        chosen = {name: each for name, each in values.items() if each != known[name].info.default}
        if sync.schedule == sync.cron:
            chosen["schedule"] = schedules.as_typed(sync.cron)
        return chosen | {"version": sync.version}
