"""Bounding the Console's slow requests, so that they cannot take all its threads.

Each kind has its own share, so slow SQL leaves the grid working, and both leave the other pages.
The Console is one process, so the counts are in memory.
"""

import threading
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any, cast

from django.http import HttpRequest, HttpResponseBase, StreamingHttpResponse

from apps.core import views
from apps.core.errors import Overloaded
from apps.tables import connections


@dataclass(frozen=True)
class Limit:
    #: In the plural.
    what: str
    each: int
    in_all: int


QUERIES = Limit("queries", each=2, in_all=4)
EXPORTS = Limit("exports", each=2, in_all=4)
TABLE_PAGES = Limit("table pages", each=4, in_all=8)
#: They read the rows of a table.
_ALSO_SLOW = {
    "retention:policy",
    "retention:add",
    "retention:run",
    "analytics:traffic",
    "saved_views:export",
}


class Throttle:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._running: Counter[tuple[Limit, str]] = Counter()

    @contextmanager
    def slot(self, limit: Limit, person: str) -> Iterator[None]:
        """Refuse at once if there is none, since to wait would take a thread too."""
        with self._lock:
            if self._running[limit, person] >= limit.each:
                raise Overloaded(
                    f"You have {limit.each} {limit.what} under way already. "
                    "Try again when one has finished."
                )
            if sum(n for (kind, _), n in self._running.items() if kind == limit) >= limit.in_all:
                raise Overloaded(
                    f"The Console has {limit.in_all} {limit.what} under way, which is as many as "
                    "it takes at once. Try again in a moment."
                )
            self._running[limit, person] += 1
        try:
            yield
        finally:
            with self._lock:
                self._running[limit, person] -= 1


class ThrottledRequest(HttpRequest):
    throttle: Throttle
    #: Closed once the response has been sent.
    slots: ExitStack


def slot(request: HttpRequest, limit: Limit) -> AbstractContextManager[None]:
    return cast(ThrottledRequest, request).throttle.slot(limit, request.user.get_username())


class ThrottleMiddleware:
    """Takes a slot for each page of one table or change. The SQL page takes its own."""

    def __init__(self, get_response: Callable[[HttpRequest], HttpResponseBase]) -> None:
        self.get_response = get_response
        self.throttle = Throttle()

    def __call__(self, request: ThrottledRequest) -> HttpResponseBase:
        with ExitStack() as slots, connections.on_behalf_of(lambda: request.user.get_username()):
            request.throttle, request.slots = self.throttle, slots
            response = self.get_response(request)
            if isinstance(response, StreamingHttpResponse):
                response.streaming_content = Closing(iter(response), slots.pop_all())
            return response

    def process_view(
        self, request: ThrottledRequest, view: Any, args: Any, kwargs: dict[str, Any]
    ) -> HttpResponseBase | None:
        match = request.resolver_match
        is_of_table = (
            match and match.namespace == "tables" and kwargs and match.url_name != "version"
        )
        if match and (is_of_table or match.view_name in _ALSO_SLOW):
            is_export = match.url_name == "export"
            try:
                request.slots.enter_context(slot(request, EXPORTS if is_export else TABLE_PAGES))
            except Overloaded as error:
                return views.response_to(error)
        return None


class Closing:
    """Django closes a response's iterator even if it never began it, which a generator misses."""

    def __init__(self, chunks: Iterator[bytes], slots: ExitStack) -> None:
        self.chunks, self.close = chunks, slots.close

    def __iter__(self) -> Iterator[bytes]:
        return self.chunks
