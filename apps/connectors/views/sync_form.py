"""The form only gathers. `SyncSettings` says what is valid."""

from collections.abc import Callable
from typing import Any

from django import forms
from django.conf import settings
from django.http import QueryDict

from apps.connectors.models import Sync
from apps.connectors.paging import Paging
from apps.connectors.sync_requests import SyncSource
from apps.connectors.syncs.settings import SyncSettings, read_options
from apps.connectors.views.forms import VERBATIM, LinesField
from apps.core import schedule_words
from apps.core.errors import Refusal
from apps.tables.names import TableName


def _text(label: str, help_text: str = "", *, required: bool = False) -> forms.CharField:
    widget = forms.TextInput(VERBATIM)
    return forms.CharField(label=label, help_text=help_text, required=required, widget=widget)


def _lines(label: str, help_text: str) -> LinesField:
    widget = forms.Textarea(VERBATIM | {"rows": 2})
    return LinesField(label=label, help_text=help_text, required=False, widget=widget)


def _tick(label: str, help_text: str) -> forms.BooleanField:
    return forms.BooleanField(label=label, help_text=help_text, required=False)


def _choice(label: str, choices: dict[str, str]) -> forms.ChoiceField:
    return forms.ChoiceField(label=label, required=False, choices={"": "Work it out"} | choices)


def _paging_field(name: str) -> forms.Field:
    """Its label has the option's name, which the refusal of a run asks for."""
    field = Paging.model_fields[name]
    label, help_text = f"{field.title} (--{name.replace('_', '-')})", field.description or ""
    if isinstance(field.default, bool):
        return _tick(label, help_text)
    if isinstance(field.default, int):
        return forms.IntegerField(label=label, help_text=help_text, required=False)
    if isinstance(field.default, tuple):
        return _lines(label, f"{help_text} One a line.")
    if name == "body":
        widget = forms.Textarea(VERBATIM | {"rows": 3})
        return forms.CharField(label=label, help_text=help_text, required=False, widget=widget)
    return _text(label, help_text)


class SyncForm(forms.Form):
    connector = forms.ChoiceField()
    path = _text("First page", "Below the connector's address, as /users?limit=100.", required=True)
    table = _text(
        "Table", "Such as crm.contacts. The first run makes it if need be.", required=True
    )
    key = _text(
        "Key", "The field that identifies a record. Put commas between several.", required=True
    )
    schedule = forms.CharField(
        initial="every hour", help_text=f"Such as {schedule_words.EXAMPLES}."
    )
    timezone = forms.CharField(label="Time zone of the schedule", initial=settings.TIME_ZONE)
    delete_missing = _tick(
        "Delete the rows that the API lacks",
        "Only for a path that lists every record. A run that would delete most of a table of 100 "
        "rows or more waits for a person.",
    )
    add_columns = _tick(
        "Add a column for a new field (--add-columns)", "Otherwise a new field fails the run."
    )
    widen = _tick(
        "Widen a column to fit new values (--widen)",
        "As from whole numbers to decimals. Otherwise such a value fails the run.",
    )
    skip = _lines("Fields to leave out (--skip)", "One a line.")
    rename = _lines("Fields to rename (--rename)", "One a line, as FIELD=COLUMN.")
    types = _lines("Types (--type)", "One a line, as zip=text.")
    date_order = _choice(
        "Order of dates (--date-order)",
        {"dmy": "Day, month, year", "mdy": "Month, day, year", "ymd": "Year, month, day"},
    )
    decimal = _choice("Decimal mark (--decimal)", {".": "Point", ",": "Comma"})
    data_timezone = _text(
        "Time zone of the data (--data-timezone)", "For the API's times that name none."
    )
    version = forms.IntegerField(required=False, widget=forms.HiddenInput)

    def __init__(self, data: QueryDict | None, connectors: list[str], sync: Sync | None) -> None:
        super().__init__(data, initial=_initial(sync) if sync else None)
        self.sync = sync
        self.fields["connector"] = forms.ChoiceField(
            choices=[("", "")] * (len(connectors) > 1) + [(name, name) for name in connectors]
        )
        self.fields |= {name: _paging_field(name) for name in Paging.model_fields}

    def sections(self) -> list[tuple[str, list[forms.BoundField], bool]]:
        """Each heading with its fields, and whether any has a value or an error to be seen."""
        fields = self.visible_fields()
        reading = [each.name for each in fields].index("skip")
        paging = len(fields) - len(Paging.model_fields)
        sections = {
            "": fields[:reading],
            "Fields and types": fields[reading:paging],
            "Paging, where Bulkhead cannot work it out": fields[paging:],
        }
        return [
            (heading, some, any(each.value() or each.errors for each in some))
            for heading, some in sections.items()
        ]

    def clean_table(self) -> str:
        return _checked(TableName.parse, self.cleaned_data["table"])

    def clean_schedule(self) -> str:
        return _checked(schedule_words.parse, self.cleaned_data["schedule"])

    def source(self) -> SyncSource:
        typed = {k: v for k, v in self.cleaned_data.items() if v is not None and v != ""}
        typed |= {
            "key": [part.strip() for part in typed["key"].split(",")],
            "paging": Paging(
                **{name: typed[name] for name in Paging.model_fields if name in typed}
            ),
            "reading": read_options(typed),
        }
        wanted = SyncSettings(**{name: typed[name] for name in SyncSettings.model_fields})
        return SyncSource(
            settings=wanted, sync=self.sync.pk if self.sync else None, version=typed.get("version")
        )


def _checked(parse: Callable[[str], object], text: str) -> str:
    try:
        parse(text)
    except Refusal as refusal:
        raise forms.ValidationError(str(refusal)) from None
    return text


def _initial(sync: Sync) -> dict[str, Any]:
    fields = SyncSettings.of(sync).as_fields()
    reading: dict[str, Any] = fields["reading"]
    paging: dict[str, Any] = fields["paging"]
    pairs = {
        name: [f"{field}={value}" for field, value in reading.get(name, {}).items()]
        for name in ("types", "rename")
    }
    own = {"key": ", ".join(sync.key), "data_timezone": reading.get("timezone")}
    return reading | paging | fields | pairs | own | {"version": sync.version}
