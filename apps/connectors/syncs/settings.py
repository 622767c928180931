"""What a person chooses about a sync."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from django.conf import settings
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from apps.connectors.models import Sync
from apps.connectors.paging import Paging
from apps.core import schedule_words, zones
from apps.core.errors import Refusal
from apps.system.api.protocol import Name
from apps.tables import terminal
from apps.tables.importing import ImportOptions
from apps.tables.names import TableName
from apps.tables.reading import ReadOptions

MAX_READING_CHARACTERS = 20_000
#: Those of `ReadOptions` that mean something for JSON, with their headings.
READING = {
    "skip": "Fields left out",
    "rename": "Renamed fields",
    "types": "Types",
    "date_order": "Order of dates",
    "decimal": "Decimal mark",
    "timezone": "Time zone of the data",
}


def _printable(text: str) -> str:
    if not text.isprintable():
        raise ValueError("give one line of printable text")
    return text.strip()


def _schedule(words: str) -> str:
    schedule_words.parse(words)
    return words


def _for_json(reading: ReadOptions) -> ReadOptions:
    given = reading.model_dump(exclude_defaults=True)
    if others := given.keys() - READING.keys():
        raise Refusal(f"A sync reads JSON, so it takes no {min(others)}.")
    text = reading.model_dump_json()
    if len(text) > MAX_READING_CHARACTERS or "\\u0000" in text:
        raise Refusal(f"A sync's types and names are at most {MAX_READING_CHARACTERS:,} letters.")
    return reading


Line = Annotated[str, Field(min_length=1, max_length=200), AfterValidator(_printable)]


class SyncSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", from_attributes=True, defer_build=True)

    connector: Name
    #: The first page.
    path: Annotated[str, Field(max_length=2000), AfterValidator(_printable)]
    paging: Paging = Paging()
    table: Annotated[Line, AfterValidator(lambda name: str(TableName.parse(name)))]
    key: Annotated[tuple[Line, ...], Field(min_length=1, max_length=32)]
    reading: Annotated[ReadOptions, AfterValidator(_for_json)] = ReadOptions()
    add_columns: bool = False
    widen: bool = False
    delete_missing: bool = False
    #: In words, or as cron.
    schedule: Annotated[Line, AfterValidator(_schedule)]
    #: Of the schedule.
    timezone: Annotated[Line, AfterValidator(lambda name: zones.named(name).key)] = Field(
        default_factory=lambda: settings.TIME_ZONE
    )

    @classmethod
    def of(cls, sync: Sync) -> Self:
        return cls.model_validate(sync)

    @property
    def order(self) -> ImportOptions:
        choices = self.model_dump(include={"key", "add_columns", "widen", "delete_missing"})
        # What the table remembers of other imports is not approved, and could redirect a field.
        return ImportOptions(
            table=TableName.parse(self.table), reading=self.reading, forget=True, **choices
        )

    def as_fields(self) -> dict[str, Any]:
        """For a `Sync`."""
        return self.model_dump(mode="json") | {
            "paging": self.paging.model_dump(mode="json", exclude_defaults=True),
            "reading": self.reading.model_dump(mode="json", exclude_defaults=True),
            "cron": schedule_words.parse(self.schedule),
        }

    def facts(self) -> dict[str, str]:
        """All of it for a person, by heading."""
        fields, fail = self.as_fields(), "The run fails"
        return {
            "Connector": self.connector,
            "Request": f"{self.paging.verb} {self.path}",
            **{
                str(Paging.model_fields[name].title): _in_words(value)
                for name, value in fields["paging"].items()
                if name != "method"
            },
            "Table": self.table,
            "Key": ", ".join(self.key),
            **{READING[name]: _in_words(value) for name, value in fields["reading"].items()},
            "Rows that the API lacks": "Are deleted" if self.delete_missing else "Stay",
            "A new field": "Becomes a column" if self.add_columns else fail,
            "A value that does not fit": "Widens its column" if self.widen else fail,
            "Schedule": f"{self.schedule} ({fields['cron']}, {self.timezone})",
        }


def read_options(typed: Mapping[str, Any]) -> dict[str, Any]:
    """Those of `reading` that a command's options or a form's fields give."""
    given = {
        name: typed.get(name) if name in READING else None for name in ReadOptions.model_fields
    }
    options = terminal.read_options(given | {"timezone": typed.get("data_timezone")})
    return options.model_dump(exclude_defaults=True)


def _in_words(value: object) -> str:
    if isinstance(value, dict):
        value = [f"{name}={each}" for name, each in value.items()]
    return ", ".join(value) if isinstance(value, list) else "Yes" if value is True else str(value)
