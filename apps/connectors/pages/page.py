"""One page of a listing: its request, its records, and what the reply says of further pages."""

import re
import time
from dataclasses import dataclass, replace
from functools import cached_property
from http import HTTPStatus
from typing import Self
from urllib.parse import parse_qsl, quote

from msgspec import Raw

from apps.connectors import calling, documents
from apps.connectors.calling import ConnectorReply
from apps.connectors.pages.fields import (
    FieldRole,
    ReplyField,
    in_body,
    in_headers,
    is_named,
    plain,
    words,
)
from apps.connectors.paging import Paging
from apps.core import hints
from apps.core.actors import Actor
from apps.system.api.protocol import RefusalCause, SystemRefusal
from apps.system.proxy import paths

MAX_TRIES = 5
USUAL_WAIT_SECONDS, MAX_WAIT_SECONDS = 10, 120
_SUCCESSES = {HTTPStatus.OK, HTTPStatus.NO_CONTENT, HTTPStatus.PARTIAL_CONTENT}
#: What an API answers to a parameter that it does not take, or to a page past the end.
_REJECTIONS = {400, 404, 405, 416, 422}

_ID_FIELDS = ("id", "Id", "ID", "_id", "uuid", "gid", "sid", "node.id", "metadata.uid")
_SIZE_WORD = re.compile(r"\b(limit|size|count|max|first|rows|length|num|n|results)\b")
_GRAPHQL_SIZE = re.compile(r"\b(?:first|last|limit)\s*:\s*([0-9]{1,9})")


@dataclass(frozen=True)
class PageRequest:
    method: str
    #: Below the connector's address, with any query.
    path: str
    body: bytes = b""

    @cached_property
    def query(self) -> dict[str, str]:
        return dict(parse_qsl(self.path.partition("?")[2], keep_blank_values=True))

    @cached_property
    def parameters(self) -> dict[str, str]:
        """Those of the query and of the body, where dots join the keys of a nested one."""
        sent = documents.leaves(self._document)
        values = {".".join(keys): documents.scalar(node) for keys, node in sent}
        return {name: "" if v is None else str(v) for name, v in values.items()} | self.query

    def with_parameter(self, name: str, value: Raw) -> Self:
        """`value` is JSON. A POST takes it in its body, unless its query has that name."""
        if self.method == "POST" and name not in self.query:
            body = documents.with_value(self._document, name.split("."), value)
            return replace(self, body=bytes(body))
        text = documents.scalar(value)
        encoded = quote(bytes(value) if text is None else str(text).encode(), safe="")
        location, _, query = self.path.partition("?")
        pairs = [*paths.without(query, name), f"{quote(name, safe='')}={encoded}"]
        return replace(self, path=f"{location}?{'&'.join(pairs)}")

    @property
    def _document(self) -> Raw:
        return documents.parse(self.body or b"{}")


class PageFailed(Exception):
    """Its text finishes the sentence "Page 2 from crm …"."""


class Rejected(PageFailed):
    """The API does not page in this way, or has no such page. Another way may work."""


@dataclass(frozen=True)
class ApiPage:
    request: PageRequest
    reply: ConnectorReply
    document: Raw
    #: The field that has the records. It is None until a page has had some.
    where: str | None
    ignore: tuple[str, ...] = ()

    @cached_property
    def records(self) -> list[Raw]:
        return documents.items(self.list_node) if self.list_node is not None else []

    @property
    def has_list(self) -> bool:
        if self.where is None:
            return documents.empty_list_field(self.document) is not None
        return self.list_node is not None and documents.is_list(self.list_node)

    @cached_property
    def list_node(self) -> Raw | None:
        return documents.find(self.document, self.where) if self.where else self.document

    @cached_property
    def id_field(self) -> str | None:
        first = self.records[0] if self.records else Raw(b"{}")
        return next((name for name in _ID_FIELDS if documents.find(first, name)), None)

    @cached_property
    def ids(self) -> list[Raw]:
        """Empty unless each record has an id of its own."""
        found = [documents.find(record, self.id_field) for record in self.records if self.id_field]
        ids = [each for each in found if each is not None and not documents.is_empty(each)]
        return ids if len(set(map(bytes, ids))) == len(self.records) else []

    @property
    def identities(self) -> list[bytes]:
        return [bytes(each) for each in self.ids or self.records]

    @cached_property
    def body_fields(self) -> list[ReplyField]:
        where = documents.empty_list_field(self.document) if self.where is None else self.where
        return in_body(self.document, where, self.ignore)

    @cached_property
    def fields(self) -> list[ReplyField]:
        found = in_headers(self.reply.headers, self.ignore) + self.body_fields
        numbers = {field.role: field.number for field in found}
        return [replace(field, role=self._settle(field, numbers)) for field in found]

    def _settle(self, field: ReplyField, numbers: dict[FieldRole, int | None]) -> FieldRole:
        """Decide what only the request, or the other fields, can tell."""
        is_echo, size = field.text == self.sent(field.key), len(self.records)
        key, number = plain(field.key), field.number or 0
        match field.role:
            case FieldRole.UNKNOWN | FieldRole.SUSPECT | FieldRole.CURSOR if is_echo:
                return FieldRole.HARMLESS
            case FieldRole.UNKNOWN | FieldRole.SUSPECT if (
                key in {"from", "to"} and FieldRole.PAGE in numbers
            ):
                return FieldRole.HARMLESS
            # An offset that was not asked for is where the next page starts.
            case FieldRole.OFFSET if (
                key == "offset" and not is_echo and (number > 1 or number == size)
            ):
                return FieldRole.CURSOR
            case FieldRole.OFFSET if not is_echo and number > 1:
                return FieldRole.SUSPECT
            case FieldRole.PAGE if number > 1 and not self.asked(FieldRole.PAGE):
                return FieldRole.SUSPECT
            case FieldRole.PREVIOUS:
                has_skipped = self.asked(FieldRole.PAGE) or self.asked(FieldRole.OFFSET)
                return FieldRole.HARMLESS if has_skipped else FieldRole.UNKNOWN
            case FieldRole.COUNT:
                is_size = key == "size" and FieldRole.PAGE_SIZE not in numbers
                if is_echo or (is_size and FieldRole.PAGE in numbers):
                    return FieldRole.PAGE_SIZE
                if FieldRole.TOTAL in numbers and (
                    numbers[FieldRole.TOTAL] != size or FieldRole.PAGE_COUNT in numbers
                ):
                    return FieldRole.HARMLESS
        return field.role

    def sent(self, name: str) -> str | None:
        """The value of the request's parameter of that name, however it is spelled or nested."""
        return self._sent.get(plain(name))

    @cached_property
    def _sent(self) -> dict[str, str]:
        parameters = self.request.parameters.items()
        return {plain(name.rpartition(".")[2]): value for name, value in parameters}

    def asked(self, role: FieldRole) -> dict[str, int]:
        """The request's parameters that give a page's number, offset or size."""
        found = {}
        for name, value in self.request.parameters.items():
            key, number = name.rpartition(".")[2], documents.whole_number(value)
            is_size = role is FieldRole.PAGE_SIZE and _SIZE_WORD.search(words(key))
            # These may as well be a time, or what is searched for.
            is_vague = plain(key) in {"start", "number"} and (number or 0) > 1
            if number is not None and (is_size or is_named(role, key)) and not is_vague:
                found[name] = number
        return found

    def having(self, *roles: FieldRole) -> list[ReplyField]:
        return [field for field in self.fields if field.role in roles]

    def field(self, name: str) -> ReplyField | None:
        """Any field or header, even one inside the records."""
        if (node := documents.find(self.document, name)) is not None:
            return ReplyField(name, name.rpartition(".")[2], node, FieldRole.NEXT)
        if known := [field for field in self.fields if field.name.lower() == name.lower()]:
            return known[0]
        if (value := self.reply.headers.get(name.lower())) is None:
            return None
        return ReplyField(name, name, documents.encode(value), FieldRole.NEXT)

    @property
    def more_flag(self) -> ReplyField | None:
        """A field that says outright that there is more."""
        flags = [
            *(field for field in self.having(FieldRole.MORE, FieldRole.TRUNCATED) if field.flag),
            *(field for field in self.having(FieldRole.LAST, FieldRole.DONE) if not field.flag),
            *(field for field in self.having(FieldRole.REMAINING) if field.number),
        ]
        return next(iter(flags), None)

    @property
    def is_last(self) -> bool:
        """Whether a flag says so, which outweighs a cursor."""
        return bool(self.having(FieldRole.MORE, FieldRole.LAST)) and not self.more_flag

    @property
    def looks_last(self) -> bool:
        """Whether it has an empty place for the next page, or a weaker flag."""
        pointers = self.having(FieldRole.NEXT)
        is_marked = bool(pointers or self.having(FieldRole.DONE, FieldRole.REMAINING))
        return is_marked and all(field.is_blank for field in pointers) and not self.more_flag

    @property
    def totals(self) -> list[ReplyField]:
        """Those that count more than this page."""
        counts = self.having(FieldRole.TOTAL, FieldRole.COUNT)
        return [field for field in counts if (field.number or 0) > len(self.records)]

    @property
    def counts_itself(self) -> bool:
        """Whether its total is the number of its own records."""
        return any(field.number == len(self.records) for field in self.having(FieldRole.TOTAL))

    @property
    def unknown(self) -> list[ReplyField]:
        """The fields that may mean anything. A total that is met leaves only flags and counts."""
        return [
            field
            for field in self.having(FieldRole.UNKNOWN)
            if not self.counts_itself
            or field.text in {"true", "false"}
            or ((field.number or 0) > len(self.records) and not plain(field.key).endswith("id"))
        ]

    @property
    def sizes(self) -> set[int | None]:
        """How many records a page was asked, or is said, to hold."""
        stated = {field.number for field in self.having(FieldRole.PAGE_SIZE)}
        in_query = _GRAPHQL_SIZE.findall(self.request.parameters.get("query", ""))
        return {*stated, *self.asked(FieldRole.PAGE_SIZE).values(), *map(int, in_query)}

    @property
    def is_part(self) -> bool:
        """Whether it has a place in a longer list, and nothing shows that it falls short."""
        partial = "/*" if self.reply.status == HTTPStatus.PARTIAL_CONTENT else ""
        is_range = self.reply.headers.get("content-range", partial).endswith("/*")
        is_placed = self.having(FieldRole.PAGE, FieldRole.OFFSET) or self.asked(FieldRole.PAGE)
        return bool(
            is_range
            or self.totals
            or self.having(FieldRole.PAGE_COUNT)
            or (is_placed and not self.sizes)
        )


@dataclass(frozen=True)
class Fetcher:
    connector: str
    paging: Paging
    by: Actor
    label: str | None

    def fetch(self, request: PageRequest, previous: ApiPage | None = None) -> ApiPage:
        reply = self._call(request)
        if reply.status not in _SUCCESSES:
            kind = Rejected if reply.status in _REJECTIONS else PageFailed
            raise kind(f"was answered with {reply.status} {_excerpt(reply.content)}".strip())
        try:
            is_blank = reply.status == HTTPStatus.NO_CONTENT
            document = documents.parse(b"[]" if is_blank else reply.content)
        except ValueError as error:
            raise PageFailed(f"is not JSON in UTF-8 ({error})") from None
        where = previous.where if previous else self.paging.records
        if where is None and not is_blank:
            where = documents.records_field(document)
        page = ApiPage(request, reply, document, where, self.paging.ignore)
        if errors := page.having(FieldRole.ERROR):
            # `ok: false` says less than the message beside it.
            worst = max(errors, key=lambda field: len(field.text))
            raise PageFailed(
                f"reports an error in {worst.name[:200]}: {_excerpt(worst.text.encode())}"
            )
        if not (is_blank or page.has_list or _omits_empty_list(page, previous)):
            place = f"at {where or 'its top'}" if where is not None else "of records"
            check = f"Check {hints.option('path')} and {hints.option('records')}"
            raise PageFailed(f"has no list {place}. {check}")
        return page

    def _call(self, request: PageRequest) -> ConnectorReply:
        for _ in range(MAX_TRIES):
            try:
                reply = calling.call_connector(
                    self.connector,
                    request.method,
                    request.path,
                    by=self.by,
                    body=request.body,
                    headers={"accept": "application/json"},
                    label=self.label,
                )
            except SystemRefusal as declined:
                if declined.cause is not RefusalCause.RATE:
                    raise
                time.sleep(declined.retry_after or 1)
                continue
            if reply.status != HTTPStatus.TOO_MANY_REQUESTS:
                return reply
            time.sleep(_patience(reply.headers.get("retry-after", "")))
        raise PageFailed(f"was turned away {MAX_TRIES} times for coming too fast")


def _patience(retry_after: str) -> int:
    if (seconds := documents.whole_number(retry_after)) is None:
        return USUAL_WAIT_SECONDS
    if seconds > MAX_WAIT_SECONDS:
        raise PageFailed(f"is over the API's rate limit for another {seconds:,} seconds")
    return seconds


def _excerpt(content: bytes) -> str:
    return " ".join(content[:200].decode(errors="replace").split())


def _omits_empty_list(page: ApiPage, previous: ApiPage | None) -> bool:
    """Google leaves an empty list out, and Go writes null. But an error has no list either."""
    if previous is None or not documents.is_object(page.document):
        return False
    if page.list_node is not None and not documents.is_empty(page.list_node):
        return False
    if page.is_last or any(not field.is_blank for field in page.having(FieldRole.NEXT)):
        return True
    before = {field.name: field.text for field in previous.fields}
    is_unchanged = all(
        field.name in before and (field.is_blank or field.text == before[field.name])
        for field in page.body_fields
        if field.role not in {FieldRole.PAGE, FieldRole.OFFSET}
    )
    return is_unchanged and not documents.is_empty(page.document) and not previous.more_flag
