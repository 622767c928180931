"""Fetching one page, and making sure that the reply is one."""

import time
from dataclasses import dataclass
from http import HTTPStatus

from apps.connectors import calling, documents
from apps.connectors.calling import Reply
from apps.connectors.pages.fields import Role
from apps.connectors.pages.page import Page, PageFailed, Rejected
from apps.connectors.pages.request import PageRequest
from apps.connectors.paging import Paging
from apps.core.actors import Actor
from apps.system.api.protocol import RefusalCause, SystemRefusal

MAX_TRIES = 5
USUAL_WAIT_SECONDS, MAX_WAIT_SECONDS = 10, 120
_SUCCESSES = {HTTPStatus.OK, HTTPStatus.NO_CONTENT, HTTPStatus.PARTIAL_CONTENT}
#: What an API answers to a parameter that it does not take, or to a page past the end.
_REJECTIONS = {400, 404, 405, 416, 422}


@dataclass(frozen=True)
class Fetcher:
    connector: str
    paging: Paging
    by: Actor

    def fetch(self, request: PageRequest, previous: Page | None = None) -> Page:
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
        page = Page(request, reply, document, where, self.paging.ignore)
        if errors := page.having(Role.ERROR):
            # `ok: false` says less than the message beside it.
            worst = max(errors, key=lambda field: len(field.text))
            raise PageFailed(
                f"reports an error in {worst.name[:200]}: {_excerpt(worst.text.encode())}"
            )
        if not (is_blank or page.has_list or _omits_empty_list(page, previous)):
            place = f"at {where or 'its top'}" if where is not None else "of records"
            raise PageFailed(f"has no list {place}. Check --path and --records")
        return page

    def _call(self, request: PageRequest) -> Reply:
        for _ in range(MAX_TRIES):
            try:
                reply = calling.call(
                    self.connector,
                    request.method,
                    request.path,
                    by=self.by,
                    body=request.body,
                    headers={"accept": "application/json"},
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


def _omits_empty_list(page: Page, previous: Page | None) -> bool:
    """Google leaves an empty list out, and Go writes null. But an error has no list either."""
    if previous is None or not documents.is_object(page.document):
        return False
    if page.list_node is not None and not documents.is_empty(page.list_node):
        return False
    if page.is_last or any(not field.is_blank for field in page.having(Role.NEXT)):
        return True
    before = {field.name: field.text for field in previous.fields}
    is_unchanged = all(
        field.name in before and (field.is_blank or field.text == before[field.name])
        for field in page.body_fields
        if field.role not in {Role.PAGE, Role.OFFSET}
    )
    return is_unchanged and not documents.is_empty(page.document) and not previous.more_flag
