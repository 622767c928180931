"""Records: frozen models, kept as JSON under a key that they determine, and their typed ids."""

import re
import secrets
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, ClassVar, Self, get_args

from pydantic import (
    AfterValidator,
    AwareDatetime,
    BaseModel,
    ConfigDict,
    Field,
    Secret,
    SecretBytes,
    SecretStr,
    ValidationError,
)
from pydantic_core import CoreSchema, core_schema

from apps.core.errors import describe_invalid
from apps.store.credentials import refuse_credentials
from apps.store.errors import Unreadable, Unstorable
from apps.store.provider import StorageProvider

EARLIEST = datetime(1971, 1, 1, tzinfo=UTC)
CLOCK_ERROR = timedelta(days=1)
#: Records are read this many at a time, since most readers want only the newest few.
PAGE = 100

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_END_OF_TIME = 16**14 - 1


def now() -> datetime:
    return datetime.now(UTC)


def _has_happened(moment: datetime) -> datetime:
    """A forged time could escape retention, or overflow when a page puts it in a time zone."""
    if not EARLIEST <= moment <= now() + CLOCK_ERROR:
        raise ValueError("this time is in the future or too long ago")
    return moment.astimezone(UTC)


Moment = Annotated[AwareDatetime, AfterValidator(_has_happened)]
Name = Annotated[str, Field(min_length=1, max_length=300)]
#: The id of a row in PostgreSQL.
Number = Annotated[int, Field(ge=1, lt=2**63)]


class Timestamped(BaseModel):
    """What every record has, and all that retention needs. Unknown fields are passed over."""

    model_config = ConfigDict(frozen=True)

    at: Moment

    @classmethod
    def parse(cls, key: str, text: str) -> Self:
        try:
            return cls.model_validate_json(text)
        except ValidationError as error:
            raise Unreadable(key, describe_invalid(error)[:300]) from None


class Record(Timestamped):
    """Subclasses add fields, and say what their `key` is."""

    model_config = ConfigDict(extra="forbid")

    #: Retention counts from here.
    at: Moment = Field(default_factory=now)

    @property
    def key(self) -> str:
        raise NotImplementedError

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        for name, field in cls.model_fields.items():
            if _is_secret(field.annotation):
                raise TypeError(f"{cls.__name__}.{name} is a secret. Keep its name instead.")

    def changed(self, **changes: Any) -> Self:
        """A new record, validated like any other."""
        return self.model_validate({**dict(self), **changes})

    def to_json(self) -> str:
        text = self.model_dump_json()
        refuse_credentials(text)
        return text

    def save(self, store: StorageProvider) -> Self:
        store.set(self.key, self.to_json())
        return self

    def add(self, store: StorageProvider) -> bool:
        """Save it unless its key is taken, and say if it was saved."""
        return store.compare_and_set(self.key, None, self.to_json())

    @classmethod
    def parse(cls, key: str, text: str) -> Self:
        record = super().parse(key, text)
        if "at" not in record.model_fields_set or record.key != key:
            raise Unreadable(key, "it has no time, or belongs under another key.")
        return record

    @classmethod
    def load(cls, store: StorageProvider, key: str) -> Self | None:
        text = store.get(key)
        return None if text is None else cls.parse(key, text)

    @classmethod
    def load_many(cls, store: StorageProvider, keys: Iterable[str]) -> list[Self]:
        """The readable ones, in key order."""
        return list(cls._readable(store.get_many(keys, skip=lambda error: None).items()))

    @classmethod
    def scan(
        cls, store: StorageProvider, prefix: str, *, after: str = "", page: int = PAGE
    ) -> Iterator[Self]:
        """The readable records under `prefix`, in key order. Retention reports the others."""
        return cls._readable(store.items(prefix, after=after, page=page, skip=lambda error: None))

    @classmethod
    def _readable(cls, items: Iterable[tuple[str, str]]) -> Iterator[Self]:
        for key, text in items:
            with suppress(Unreadable):
                yield cls.parse(key, text)

    @classmethod
    def update(
        cls, store: StorageProvider, key: str, change: Callable[[Self], Self]
    ) -> Self | None:
        """Replace a record with `change(record)`, trying again if another writer came first."""
        while (text := store.get(key)) is not None:
            record = change(cls.parse(key, text))
            if store.compare_and_set(key, text, record.to_json()):
                return record
        return None


def _is_secret(annotation: Any) -> bool:
    kind = getattr(annotation, "__origin__", annotation)
    if isinstance(kind, type) and issubclass(kind, Secret | SecretStr | SecretBytes):
        return True
    nested = [field.annotation for field in getattr(kind, "__pydantic_fields__", {}).values()]
    return any(_is_secret(each) for each in (*get_args(annotation), *nested))


class Id(str):
    """Later ids sort first, because S3 lists in one direction and people want the newest."""

    __slots__ = ()
    prefix: ClassVar[str]

    def __new__(cls, text: str) -> Self:
        if not re.fullmatch(rf"{cls.prefix}_[0-9A-Za-z_-]{{1,64}}", text):
            raise Unstorable(f"That is not a {cls.__name__}, which looks like {cls.prefix}_1f3a")
        return super().__new__(cls, text)

    @classmethod
    def new(cls) -> Self:
        return cls(cls.as_of(now()) + secrets.token_hex(5))

    @classmethod
    def as_of(cls, moment: datetime) -> str:
        """What sorts just before the ids that had been made by then."""
        microseconds = (moment - _EPOCH) // timedelta(microseconds=1)
        return f"{cls.prefix}_{_END_OF_TIME - microseconds:014x}"

    @classmethod
    def __get_pydantic_core_schema__(cls, *context: Any) -> CoreSchema:
        return core_schema.no_info_after_validator_function(cls, core_schema.str_schema())


class SessionId(Id):
    prefix = "ses"


class LineageId(Id):
    prefix = "lin"


class NoticeId(Id):
    prefix = "ntc"


class SnapshotId(Id):
    prefix = "cfg"


def newest_first(moment: datetime) -> str:
    """A time as a part of a key, since a store lists in one direction only."""
    return f"{10**17 - (moment - EARLIEST) // timedelta(microseconds=1):017}"
