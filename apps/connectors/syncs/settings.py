"""What a person chooses about a sync."""

from typing import Annotated, Any, Self

from django.conf import settings
from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from apps.connectors.models import Sync
from apps.connectors.paging import Paging
from apps.core import inputs, schedules, zones
from apps.core.errors import Refusal
from apps.core.inputs import Display
from apps.system.api.protocol import Name
from apps.tables.importing import ImportOptions
from apps.tables.importing.options import AddColumns, Widen
from apps.tables.names import TableName
from apps.tables.reading import ReadOptions

MAX_READING_CHARACTERS = 20_000
#: Those of `ReadOptions` that mean something for JSON, with the names that they have in a sync.
READING = {name: name for name in ("skip", "rename", "types", "date_order", "decimal")} | {
    "timezone": "data_timezone"
}


def _printable(text: str) -> str:
    if not text.isprintable():
        raise ValueError("give one line of printable text")
    return text.strip()


def _table(name: str) -> str:
    return str(TableName.parse(name))


def _schedule(words: str) -> str:
    schedules.parse(words)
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

    connector: Annotated[Name, Display(metavar="NAME")] = Field(title="Connector")
    path: Annotated[str, Field(max_length=2000), AfterValidator(_printable)] = Field(
        title="First page", description="Below the connector's address, as /users?limit=100."
    )
    paging: Paging = Paging()
    table: Annotated[Line, AfterValidator(_table), Display(metavar="APP.NAME")] = Field(
        title="Table", description="Such as crm.contacts. It is made if need be."
    )
    key: tuple[Line, ...] = Field(
        min_length=1, max_length=32, title="Key", description="The fields that identify a record."
    )
    reading: Annotated[ReadOptions, AfterValidator(_for_json), Display(only=READING)] = (
        ReadOptions()
    )
    add_columns: AddColumns = Field(False, description="Or else a new field fails a run.")
    widen: Widen = Field(False, description="Or else a value that does not fit fails a run.")
    delete_missing: bool = Field(
        False,
        title="Delete the rows that the API lacks",
        description="Only if the path lists every record.",
    )
    #: In words, or as cron.
    schedule: Annotated[Line, AfterValidator(_schedule)] = Field(
        title="Schedule", description="Such as every hour, or every Monday at 7am."
    )
    timezone: Annotated[Line, AfterValidator(lambda name: zones.named(name).key)] = Field(
        default_factory=lambda: settings.TIME_ZONE, title="Time zone of the schedule"
    )

    @classmethod
    def of(cls, sync: Sync) -> Self:
        return cls.model_validate(sync)

    @property
    def import_options(self) -> ImportOptions:
        choices = self.model_dump(include={"key", "add_columns", "widen", "delete_missing"})
        # What the table remembers of other imports is not approved, and could redirect a field.
        return ImportOptions(
            table=TableName.parse(self.table),
            reading=self.reading,
            forget=True,
            columns_are_optional=True,
            **choices,
        )

    def as_fields(self) -> dict[str, Any]:
        """For a `Sync`."""
        return self.model_dump(mode="json") | {
            "paging": self.paging.model_dump(mode="json", exclude_defaults=True),
            "reading": self.reading.model_dump(mode="json", exclude_defaults=True),
            "cron": schedules.parse(self.schedule),
        }

    def facts(self) -> dict[str, str]:
        """All of it for a person, by heading."""
        values, fail = inputs.values_of(self), "The run fails"
        details = {
            str(each.info.title): _in_words(values[name])
            for name, each in inputs.inputs_of(SyncSettings).items()
            if each.path[1:] and name != "method" and values[name] != each.info.default
        }
        schedule = schedules.describe(schedules.parse(self.schedule))
        return {
            "Connector": self.connector,
            "Request": f"{self.paging.verb} {self.path}",
            "Table": self.table,
            "Key": ", ".join(self.key),
            **details,
            "Rows that the API lacks": "Are deleted" if self.delete_missing else "Stay",
            "A new field": "Becomes a column" if self.add_columns else fail,
            "A value that does not fit": "Widens its column" if self.widen else fail,
            "Schedule": f"{schedule} ({self.timezone})",
        }


def _in_words(value: object) -> str:
    if isinstance(value, dict):
        value = tuple(f"{name}={each}" for name, each in value.items())
    return ", ".join(value) if isinstance(value, tuple) else "Yes" if value is True else str(value)
