"""What a connector is."""

import re
from enum import StrEnum
from typing import Annotated, Any, Literal, Self, get_args
from urllib.parse import unquote

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from apps.system.api import addresses
from apps.system.api.protocol import HEADER_NAME_PATTERN, Name, Surface, SystemMessage

MEGABYTE = 1024**2

Method = Literal["GET", "HEAD", "POST", "PUT", "PATCH", "DELETE"]
METHODS: tuple[Method, ...] = get_args(Method)
Schema = dict[str, Any]


class Ceiling(StrEnum):
    """The labels of columns, from the most open to the most closed."""

    PUBLIC = "public"
    INTERNAL = "internal"
    CONFIDENTIAL = "confidential"
    RESTRICTED = "restricted"

    def admits(self, label: str) -> bool:
        """An unlabelled column may be a copy of anything, so it counts as confidential."""
        order = list(Ceiling)
        level = Ceiling.CONFIDENTIAL if label == "unlabelled" else Ceiling(label)
        return order.index(level) <= order.index(self)


def _check_pattern(pattern: str) -> str:
    if not pattern.startswith("/") or "?" in pattern or not pattern.isprintable():
        raise ValueError("start a path with / and give no query, as in /users/* or /reports/**")
    parts = pattern.removesuffix("/**").split("/")
    if any("*" in unquote(part) and part != "*" for part in parts):
        raise ValueError("* stands for one whole segment, and /** at the end for any number")
    return pattern


def _check_headers(headers: dict[str, str]) -> dict[str, str]:
    for name, value in headers.items():
        if not (re.fullmatch(HEADER_NAME_PATTERN, name) and re.fullmatch("[ -~]{1,1000}", value)):
            raise ValueError(
                "give each a name and up to 1,000 characters of ASCII, "
                "as in Notion-Version: 2022-06-28"
            )
    if len({name.lower() for name in headers}) < len(headers):
        raise ValueError("give each header once")
    return {name: value.strip() for name, value in headers.items()}


def _distinct(items: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(dict.fromkeys(items))


Distinct = AfterValidator(_distinct)
Pattern = Annotated[str, Field(max_length=500), AfterValidator(_check_pattern)]
TypedMethod = Annotated[Method, BeforeValidator(lambda method: str(method).upper())]
BaseUrl = Annotated[str, AfterValidator(lambda url: addresses.check_url(url.strip()).rstrip("/"))]


class Connector(SystemMessage):
    name: Name
    url: BaseUrl
    #: None for an open API.
    secret: Name | None = None
    #: Those that an admin has approved. Another's first use is a request for approval.
    surfaces: Annotated[tuple[Surface, ...], Distinct] = ()
    methods: Annotated[tuple[TypedMethod, ...], Field(min_length=1), Distinct] = METHODS
    paths: Annotated[tuple[Pattern, ...], Field(min_length=1, max_length=200), Distinct] = ("/**",)
    #: Sent with every call, in place of any that the caller gives. All staff can read them.
    headers: Annotated[dict[str, str], Field(max_length=30), AfterValidator(_check_headers)] = {}
    #: The highest label of the data that a caller may have read.
    ceiling: Ceiling = Ceiling.INTERNAL
    allow_private: bool = False
    #: Calls a minute, by all surfaces together.
    rate: Annotated[int, Field(ge=1, le=1_000_000)] = 600
    #: Seconds for a whole call, to the last byte of its reply.
    timeout: Annotated[float, Field(gt=0, le=3600)] = 300
    max_request_bytes: Annotated[int, Field(ge=0, le=100 * MEGABYTE)] = 32 * MEGABYTE
    max_reply_bytes: Annotated[int, Field(ge=1, le=10_240 * MEGABYTE)] = 100 * MEGABYTE
    request_schema: Schema | None = None
    reply_schema: Schema | None = None
    #: PEM certificates to trust in place of the machine's.
    authority: Annotated[str, Field(max_length=100_000, pattern=r"^[^\x00]*$")] = ""

    @model_validator(mode="after")
    def _destination_is_allowed(self) -> Self:
        addresses.check_destination(self.url, allow_private=self.allow_private)
        return self

    @classmethod
    def defaults(cls) -> dict[str, Any]:
        fields = cls.model_fields.items()
        return {name: field.default for name, field in fields if not field.is_required()}

    def changed(self, **changes: Any) -> Self:
        return self.model_validate(self.model_dump() | changes)


class ConnectorList(SystemMessage):
    connectors: list[Connector]


class ConnectorChange(SystemMessage):
    """A change, which holds only if the connector is still what its author saw."""

    before: Connector
    after: Connector


class FirstUse(SystemMessage):
    """A call that was refused because its surface has no approval."""

    connector: Name
    surface: Surface
    who: str
    call: str


class FirstUses(SystemMessage):
    uses: list[FirstUse]
