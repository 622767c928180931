"""Following an API's pages to the end, or refusing. A part is never taken for the whole.

The first page decides how the others are asked for. A way that was guessed is used only once the
API has shown that it understood.
"""

import shlex
from collections.abc import Iterator

from msgspec import Raw

from apps.connectors.documents import encode
from apps.connectors.pages import next_page
from apps.connectors.pages.fetching import Fetcher
from apps.connectors.pages.fields import Field, Role
from apps.connectors.pages.next_page import Address, Counter, Cursor, LastId, Way
from apps.connectors.pages.page import Page, PageFailed, Rejected
from apps.connectors.pages.request import PageRequest
from apps.connectors.pages.tally import REPEATS, Tally
from apps.connectors.paging import Paging
from apps.core.actors import Actor
from apps.core.errors import Refusal
from apps.core.text import counted
from apps.system.api.connectors import Connector

#: An unmarked list of one of these lengths may have been cut by the API's own limit.
USUAL_PAGE_SIZES = {10, 15, 20, 25, 30, 40, 50, 100, 200, 250, 300, 500, 1000, 2000, 5000, 10_000}
_WAYS_OUT = (
    "Say how to go on, with --next, --cursor-parameter, --page-parameter or --offset-parameter, "
    "or take this page alone with --one-page"
)


class Pages:
    _tally: Tally
    _first_fields: set[str]

    def __init__(self, connector: Connector, path: str, paging: Paging, by: Actor) -> None:
        self.connector, self.paging = connector, paging
        self.count = 0
        self.notes: list[str] = []
        self._fetch = Fetcher(connector.name, paging, by).fetch
        self._first = PageRequest(
            paging.verb,
            path if path.startswith(("/", "?")) else f"/{path}",
            (paging.body or "{}").encode() if paging.verb == "POST" else b"",
        )
        #: How the second page was had. All later ones are asked for in the same way.
        self._way: Way | None = None

    def __iter__(self) -> Iterator[list[Raw]]:
        """Each page's records. They are the whole only if this ends without a refusal."""
        try:
            first = self._fetch(self._first)
            self._tally, self._first_fields = Tally(first), {field.name for field in first.fields}
            page: Page | None = first
            while page is not None:
                # An empty page may be needed to learn that the one before was the last.
                self._check_page_limit(spare=0 if page.records else 1)
                new = self._tally.add(page)
                self.count += 1
                yield new
                if self.paging.one_page:
                    return
                page = self._following(page, is_empty=not new)
        except PageFailed as fault:
            raise self._refusal(str(fault), ahead=1) from None
        self._check_total()

    def _following(self, page: Page, *, is_empty: bool) -> Page | None:
        if cut := [field for field in page.having(Role.INCOMPLETE) if not field.is_blank]:
            raise self._refusal(
                f"says in {cut[0].name} that records are missing. Try again, or ask for fewer. "
                f"To take it as it is, pass {_ignoring(cut)}"
            )
        if page.is_last:
            return None
        if self._way is None:
            return self._second(page)
        if isinstance(self._way, Counter):
            return self._next_by_counter(self._way, page, is_empty)
        return self._next_by_pointer(self._way, page, is_empty)

    def _second(self, page: Page) -> Page | None:
        """Work out from the first page whether there are others, and how to ask for them."""
        more = page.more_flag or self._tally.unmet_count(page)
        says_more = more and f"says in {more.name} that there is more"
        if ways := next_page.chosen_counters(page, self.paging):
            if not more and (not page.records or self._tally.is_counted_out(page)):
                return None
            return self._first_that_works(ways, page, says_more or "may not be the last", more)
        if ways := next_page.pointers(page, self.paging, self.connector):
            if more and all(way.is_guess for way in ways):
                ways += next_page.guesses(page, self.paging)
            cursor = next(iter(page.having(Role.NEXT, Role.CURSOR)), None)
            reason = says_more or "has a cursor, so there may be more"
            return self._first_that_works(ways, page, reason, more or cursor)
        if says_more:
            return self._first_that_works(
                next_page.guesses(page, self.paging), page, says_more, more
            )
        return self._second_if_any(page)

    def _second_if_any(self, page: Page) -> Page | None:
        """For a first page with nothing that is known to mean that there is more."""
        named = self.paging.next and page.field(self.paging.next)
        is_marked_last = bool(named) or page.looks_last or self._tally.is_counted_out(page)
        doubts = page.having(Role.SUSPECT) + ([] if is_marked_last else page.unknown)
        self._refuse_if_any([doubt for doubt in doubts if doubt.name != self.paging.next])
        if is_marked_last or not (size := len(page.records)) or self._marks_shorter_page(page):
            return None
        ways = next_page.guesses(page, self.paging)
        if not page.counts_itself and (size in page.sizes or page.is_part):
            state = f"is full, with {size:,}" if size in page.sizes else "is one of a series"
            return self._first_that_works(ways, page, f"{state}, so there may be more")
        # An API may also hold to a limit of its own, lower than the one that was asked for.
        is_unconfirmed = page.sizes and not (page.having(Role.PAGE_SIZE) or page.counts_itself)
        if size not in USUAL_PAGE_SIZES | page.sizes and not is_unconfirmed:
            return None
        second = self._first_that_works(ways, page, None)
        if second is None and size in USUAL_PAGE_SIZES and not page.counts_itself:
            self.notes.append(
                f"The reply has exactly {size:,} records and no sign of more, and the API takes "
                "no usual paging parameter. If it does limit its replies, name the one it takes."
            )
        return second

    def _marks_shorter_page(self, page: Page) -> bool:
        """Whether a page of one record fewer points to a next, so that this full one would too."""
        size = len(page.records)
        name = next((name for name, n in page.asked(Role.PAGE_SIZE).items() if n == size), None)
        if name is None or size == 1:
            return False
        try:
            shorter = self._fetch(page.request.with_parameter(name, encode(size - 1)), page)
        except Rejected:
            return False
        return bool(next_page.pointers(shorter, self.paging, self.connector))

    def _refuse_if_any(self, doubts: list[Field]) -> None:
        if names := ", ".join(doubt.name[:200] for doubt in doubts[:10]):
            raise self._refusal(
                f"has {names} beside its records, which may mean that there is more. "
                f"If it does not, pass {_ignoring(doubts[:10])}. {_WAYS_OUT}"
            )

    def _first_that_works(
        self, ways: list[Way], page: Page, reason: str | None, sign: Field | None = None
    ) -> Page | None:
        """The second page. `reason` is why there has to be one, and `sign` is what tells so."""
        faults = []
        for way in ways:
            try:
                following = self._attempt(way, page)
            except Rejected as fault:
                faults += [] if way.is_guess else [fault]
                continue
            if (
                isinstance(way, Address)
                or not way.is_guess
                or self._is_understood(way, page, following)
            ):
                self._way = way
                return following
        if reason is None or (isinstance(ways[0], Counter) and faults and self._may_end(page)):
            return None
        if faults:
            raise faults[0]
        tried = dict.fromkeys(way.parameter[:200] for way in ways if not isinstance(way, Address))
        ignore = ""
        if sign and not page.more_flag:
            ignore = f". If {sign.name} means something else, pass {_ignoring([sign])}"
        raise self._refusal(
            f"{reason}, but the API does not page by {', '.join(tried)}. {_WAYS_OUT}{ignore}"
        )

    def _attempt(self, way: Way, page: Page) -> Page:
        request = way.request_after(page)
        if request is None or request == page.request:
            raise Rejected(REPEATS)
        if isinstance(way, Address):
            self._check_page_limit()
        following = self._fetch(request, page)
        self._tally.new_records(following)
        return following

    def _is_understood(self, way: Cursor | LastId | Counter, page: Page, following: Page) -> bool:
        """Whether the API took a guessed parameter as it was meant."""
        new = following.identities[::-1][: len(self._tally.new_records(following))]
        if following.records and not (new and set(page.identities).isdisjoint(new)):
            return False
        if not isinstance(way, Cursor):
            # One step back must lead to the record that the first page ended with.
            if (control := way.one_back(page)) is None:
                return bool(new)
            return not set(page.identities[-1:]).isdisjoint(self._gives(control, page) or ())
        if (onward := way.request_after(following)) == following.request:
            return False
        if new or onward:
            return True
        # An API that takes any unknown parameter for a filter gives an empty page too.
        control = Cursor(way.field, "bulkhead_probe").request_after(page)
        return not page.more_flag and control is not None and self._gives(control, page) != []

    def _gives(self, request: PageRequest, previous: Page) -> list[bytes] | None:
        """Which records the request gives, or None if the API rejects it."""
        try:
            return self._fetch(request, previous).identities
        except Rejected:
            return None

    def _next_by_pointer(self, way: Way, page: Page, is_empty: bool) -> Page | None:
        request = way.request_after(page)
        # Some APIs end with an empty page that points to itself.
        if request is not None and not (is_empty and request == page.request):
            return self._attempt(way, page)
        others = [field for field in page.having(Role.NEXT) if not (field.is_blank or is_empty)]
        if (unmet := self._tally.unmet_count(page)) and unmet.role is Role.PAGE_COUNT:
            others.append(unmet)
        if more := page.more_flag or next(iter(others), None):
            raise self._refusal(
                f"says in {more.name} that there is more, but does not lead on as earlier pages "
                "did. Ask for fewer records, or say how to go on, with --next or --page-parameter"
            )
        self._refuse_if_any(
            [each for each in page.having(Role.SUSPECT) if each.name not in self._first_fields]
        )
        return None

    def _next_by_counter(self, way: Counter, page: Page, is_empty: bool) -> Page | None:
        more = page.more_flag or self._tally.unmet_count(page)
        if is_empty and more and not (way.role is Role.PAGE and page.more_flag):
            raise self._refusal(
                f"is empty, after {counted(self._tally.records, 'record')}, though {more.name} "
                "says that there is more. Try again, or ask for fewer. "
                f"If it means something else, pass {_ignoring([more])}"
            )
        if not more and (is_empty or self._tally.is_counted_out(page)):
            return None
        try:
            return self._attempt(way, page)
        except Rejected:
            if self._may_end(page):
                return None
            raise

    def _may_end(self, page: Page) -> bool:
        """Whether it is no surprise that the API rejects the next page, or repeats this one."""
        if page.more_flag or self._tally.unmet_count(page):
            return False
        is_short = len(page.records) < self._tally.largest_page
        is_only = self.count == 1 and page.counts_itself
        return is_short or is_only or page.looks_last or bool(page.having(Role.PAGE_COUNT))

    def _check_page_limit(self, spare: int = 0) -> None:
        if self.count >= self.paging.max_pages + spare:
            raise Refusal(
                f"There are more than {self.paging.max_pages:,} pages. Raise --max-pages."
            )

    def _check_total(self) -> None:
        if mismatch := self._tally.mismatch():
            field, total = mismatch
            raise Refusal(
                f"{self.connector.name} gave {counted(self._tally.records, 'record')}, but says in "
                f"{field.name} that there are {total:,}. If the list changed meanwhile, try again; "
                "if the API limits a listing, ask for fewer. If that number is an estimate, or "
                f"counts something else, pass {_ignoring([field])}. Nothing changed."
            )
        if overlaps := self._tally.overlaps:
            self.notes.append(f"Left out {counted(overlaps, 'record')} that two pages both had.")

    def _refusal(self, fault: str, ahead: int = 0) -> Refusal:
        page = f"Page {self.count + ahead:,} from {self.connector.name}"
        return Refusal(f"{page} {fault.removesuffix('.')}. Nothing changed.")


def _ignoring(fields: list[Field]) -> str:
    return " ".join(f"--ignore {shlex.quote(field.name[:200])}" for field in fields)
