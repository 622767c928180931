"""Following an API's pages to the end, or refusing. A part is never taken for the whole."""

import hashlib
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import Annotated, Self
from urllib.parse import parse_qs, quote, urljoin, urlsplit

import httpx
from msgspec import Raw
from pydantic import Field, model_validator

from apps.connectors import calling, documents
from apps.connectors.calling import Reply
from apps.core.actors import Actor
from apps.core.errors import Refusal
from apps.system.api.connectors import Connector
from apps.system.api.wire import Cause, Declined, Message
from apps.system.proxy import paths

MOST_TRIES = 5
LONGEST_WAIT_SECONDS = 120
# The names under which APIs say that a page is not the last.
_POINTER = re.compile(r"(^|\.)(next|hasmore|hasnext)|^(offset|cursor|continuationtoken)$")
_RECORD_COUNT = re.compile(r"(^|\.)(count|total(count|items|records|results|size)?)$")
_PAGE_COUNT = re.compile(r"(^|\.)(pages|totalpages|pagecount|lastpage)$")
_NOTHING = {b"null", b"false", b'""', b"0"}


class Paging(Message):
    """Each field is an option of `table import`. With none, a Link header is followed."""

    records: str | None = None
    #: The field that holds the next page's address, or its cursor.
    next: str | None = None
    cursor_parameter: str | None = None
    page_parameter: str | None = None
    offset_parameter: str | None = None
    one_page: bool = False
    max_pages: Annotated[int, Field(ge=1, le=1_000_000)] = 10_000

    @model_validator(mode="after")
    def _one_way(self) -> Self:
        ways = (self.next, self.page_parameter, self.offset_parameter, self.one_page)
        if sum(map(bool, ways)) > 1:
            raise ValueError("give one of --next, --page-parameter, --offset-parameter, --one-page")
        if self.cursor_parameter and not self.next:
            raise ValueError("--cursor-parameter needs --next, the field that holds the cursor")
        return self


@dataclass
class Pages:
    connector: Connector
    path: str
    paging: Paging
    by: Actor
    label: str | None = None
    count: int = 0
    _seen: set[bytes] = field(default_factory=set)

    def __iter__(self) -> Iterator[list[Raw]]:
        """Each page's records."""
        where = self.paging.records
        path: str | None = self.path if self.path.startswith(("/", "?")) else f"/{self.path}"
        while path is not None:
            if self.count == self.paging.max_pages:
                raise Refusal(f"There are more than {self.count:,} pages. Raise --max-pages.")
            self.count += 1
            reply = self._fetch(path)
            document = self._parse(reply)
            where = documents.records_field(document) if where is None else where
            records = self._records(document, where)
            self._refuse_repeat(path, records)
            yield records
            following = self._next(path, reply, document, len(records))
            # Some APIs end with an empty page that points to itself.
            path = following if records or following != path else None

    def _fetch(self, path: str) -> Reply:
        sent = {"accept": "application/json"}
        for _ in range(MOST_TRIES):
            try:
                reply = calling.call(
                    self.connector.name, "GET", path, by=self.by, headers=sent, label=self.label
                )
            except Declined as declined:
                if declined.cause is not Cause.RATE:
                    raise
                time.sleep(declined.retry_after or 1)
                continue
            if reply.status != HTTPStatus.TOO_MANY_REQUESTS:
                return reply
            time.sleep(self._patience(reply.headers.get("retry-after", "")))
        raise self._refusal(f"was turned away {MOST_TRIES} times for coming too fast")

    def _patience(self, retry_after: str) -> int:
        seconds = int(retry_after) if retry_after.isdecimal() else 10
        if seconds > LONGEST_WAIT_SECONDS:
            raise self._refusal(f"is over the API's rate limit for another {seconds:,} seconds")
        return seconds

    def _parse(self, reply: Reply) -> Raw:
        if reply.status not in {HTTPStatus.OK, HTTPStatus.PARTIAL_CONTENT}:
            said = " ".join(reply.content[:200].decode(errors="replace").split())
            raise self._refusal(f"was answered with {reply.status} {said}".strip())
        try:
            return documents.parse(reply.content)
        except ValueError as error:
            raise self._refusal(f"is not JSON in UTF-8 ({error})") from None

    def _records(self, document: Raw, where: str) -> list[Raw]:
        found = documents.find(document, where) if where else document
        if found is None or not documents.is_list(found):
            raise self._refusal(f"has no list at {where or 'its top'}. See --records")
        return documents.items(found)

    def _refuse_repeat(self, path: str, records: list[Raw]) -> None:
        marks = {path.encode(), *([hashlib.sha256(b"".join(records)).digest()] if records else [])}
        if marks & self._seen:
            raise self._refusal("repeats an earlier one, so the API does not page in this way")
        self._seen |= marks

    def _next(self, path: str, reply: Reply, document: Raw, records: int) -> str | None:
        paging = self.paging
        if paging.one_page:
            return None
        if name := paging.page_parameter:
            return _with(path, name, _number(path, name) + 1) if records else None
        if name := paging.offset_parameter:
            return (
                _with(path, name, _number(path, name, default="0") + records) if records else None
            )
        if paging.next:
            found = documents.find(document, paging.next)
            if found is not None and bytes(found) not in _NOTHING:
                return self._follow(path, documents.scalar(found))
            if found is not None or self.count > 1:
                return None
        elif link := _next_link(reply):
            return self._follow(path, link)
        if self.count == 1:
            self._refuse_if_more(document, records)
        return None

    def _follow(self, path: str, pointer: str | int | None) -> str:
        if pointer is not None and self.paging.cursor_parameter:
            return _with(path, self.paging.cursor_parameter, pointer)
        if not (isinstance(pointer, str) and re.match(r"https?://|/|\?|[^?]*\?.*=", pointer)):
            raise self._refusal("names no address. If it gives a cursor, add --cursor-parameter")
        base = self.connector.url
        address = urljoin(base + path, pointer)
        if not address.startswith((f"{base}/", f"{base}?")):
            raise self._refusal(f"points to {urlsplit(address).netloc}, outside {base}")
        return address.removeprefix(base)

    def _refuse_if_more(self, document: Raw, records: int) -> None:
        for name, node in documents.fields(document):
            if _says_more(name, node, records):
                raise self._refusal(
                    f"says in {name} that there is more. Say how to get it, with --next, "
                    "--page-parameter or --offset-parameter, or pass --one-page"
                )

    def _refusal(self, fault: str) -> Refusal:
        return Refusal(f"Page {self.count:,} from {self.connector.name} {fault}. Nothing changed.")


def _next_link(reply: Reply) -> str | None:
    links = httpx.Response(200, headers=[(b"link", reply.headers.get("link", "").encode())]).links
    return next((link["url"] for rel, link in links.items() if "next" in str(rel).split()), None)


def _says_more(name: str, node: Raw, records: int) -> bool:
    if documents.is_list(node) or documents.is_object(node) or bytes(node) in _NOTHING:
        return False
    key, value = re.sub("[_@-]", "", name.lower()), documents.scalar(node)
    number = int(value) if str(value).isdecimal() else 0
    return bool(
        _POINTER.search(key)
        or (_RECORD_COUNT.search(key) and number > records)
        or (_PAGE_COUNT.search(key) and number > 1)
    )


def _number(path: str, parameter: str, default: str = "") -> int:
    given = parse_qs(path.partition("?")[2]).get(parameter, [default])[-1]
    if not given.isdecimal():
        # Some APIs count pages from 0, so a guess would skip one.
        raise Refusal(f"Put the number to start from in the path, as in ?{parameter}=1.")
    return int(given)


def _with(path: str, parameter: str, value: str | int) -> str:
    location, _, query = path.partition("?")
    pair = f"{quote(parameter, safe='')}={quote(str(value), safe='')}"
    return f"{location}?{'&'.join([*paths.without(query, parameter), pair])}"
