"""Following an API's pages to the end, or refusing. A part is never taken for the whole.

The first page decides how the others are asked for. A way that was guessed is used only once the
API has shown that it understood.
"""

import hashlib
from collections.abc import Iterator

from msgspec import Raw

from apps.connectors.documents import encode
from apps.connectors.pages import next_page
from apps.connectors.pages.fields import FieldRole, ReplyField
from apps.connectors.pages.next_page import Cursor, LastId, NextLink, PageCounter, Way
from apps.connectors.pages.page import ApiPage, Fetcher, PageFailed, PageRequest, Rejected
from apps.connectors.paging import Paging
from apps.core import hints
from apps.core.actors import Actor
from apps.core.errors import Refusal
from apps.core.text import counted
from apps.system.api.connectors import Connector

#: An unmarked list of one of these lengths may have been cut by the API's own limit.
USUAL_PAGE_SIZES = {10, 15, 20, 25, 30, 40, 50, 100, 200, 250, 300, 500, 1000, 2000, 5000, 10_000}
REPEATS = "repeats an earlier one, so the API does not page in this way"


class RecordCount:
    def __init__(self, first: ApiPage) -> None:
        self.pages = self.records = self.overlaps = self.largest_page = 0
        #: What the first request leaves out on purpose.
        self._skipped = _skipped_records(first)
        self._skipped_pages = max([1, *first.asked(FieldRole.PAGE).values()]) - 1
        #: The first and the largest value of each total. They differ if the list grows meanwhile.
        self._totals: dict[str, tuple[ReplyField, int]] = {}
        self._previous: list[int] = []
        self._digests: set[bytes] = set()
        self._seen: set[int] = set()

    def new_records(self, page: ApiPage) -> list[Raw]:
        """Without those that the page before ended with, as when a record is added above them."""
        hashes = _hashes(page.records)
        if hashes and _digest(page) in self._digests:
            raise Rejected(REPEATS)
        if not page.ids:
            return page.records  # Without ids, two equal records may well be two records.
        start = self._previous.index(hashes[0]) if hashes[0] in self._previous else None
        tail = [] if start is None else self._previous[start:]
        overlap = len(tail) if hashes[: len(tail)] == tail else 0
        if not self._seen.isdisjoint(hashes[overlap:]):
            raise Rejected(
                "repeats records of an earlier one, so others may be missing. "
                "Try again, or have the API sort by a field that does not change"
            )
        return page.records[overlap:]

    def add(self, page: ApiPage) -> list[Raw]:
        new = self.new_records(page)
        self.pages, self.records = self.pages + 1, self.records + len(new)
        self.overlaps += len(page.records) - len(new)
        self.largest_page = max(self.largest_page, len(page.records))
        self._previous = _hashes(page.records)
        self._digests.add(_digest(page))
        self._seen.update(self._previous if page.ids else ())
        for field in self._comparable(page):
            first, largest = self._totals.get(field.name, (field, 0))
            self._totals[field.name] = first, max(largest, field.number or 0)
        return new

    def unmet_count(self, page: ApiPage) -> ReplyField | None:
        """A total of records or of pages that has not been reached."""
        records, pages = self.records + self._skipped, self.pages + self._skipped_pages
        unmet = [
            *(field for field in self._comparable(page) if (field.number or 0) > records),
            *(field for field in page.having(FieldRole.PAGE_COUNT) if (field.number or 0) > pages),
        ]
        return next(iter(unmet), None)

    def is_counted_out(self, page: ApiPage) -> bool:
        """Whether a stated total, of records or else of pages, has been reached."""
        if self.unmet_count(page):
            return False
        # Where pages count from 0, "last page" is one less than "pages", so neither is trusted.
        stated = [field.number or 0 for field in page.having(FieldRole.PAGE)]
        number = min([*stated, *page.asked(FieldRole.PAGE).values()], default=self.pages)
        counts = [field.number or 0 for field in page.having(FieldRole.PAGE_COUNT)]
        return bool(self._comparable(page)) or (bool(counts) and number >= max(counts))

    def mismatch(self) -> tuple[ReplyField, int] | None:
        """A stated total that the final count contradicts, and the count that it calls for."""
        for first, largest in self._totals.values():
            expected = max((first.number or 0) - self._skipped, 0)
            if not expected <= self.records <= max(largest - self._skipped, 0):
                return first, expected
        return None

    def _comparable(self, page: ApiPage) -> list[ReplyField]:
        """From a later page on, there is no telling how many records were left out."""
        return [] if self._skipped_pages else page.totals


class Listing:
    _count: RecordCount
    _first_fields: set[str]

    def __init__(
        self, connector: Connector, path: str, paging: Paging, by: Actor, label: str | None = None
    ) -> None:
        self.connector, self.paging = connector, paging
        self.count = 0
        self.notes: list[str] = []
        self._fetch = Fetcher(connector.name, paging, by, label).fetch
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
            self._count = RecordCount(first)
            self._first_fields = {field.name for field in first.fields}
            page: ApiPage | None = first
            while page is not None:
                # An empty page may be needed to learn that the one before was the last.
                self._check_page_limit(spare=0 if page.records else 1)
                new = self._count.add(page)
                self.count += 1
                yield new
                if self.paging.one_page:
                    return
                page = self._following(page, is_empty=not new)
        except PageFailed as fault:
            raise self._refusal(str(fault), ahead=1) from None
        self._check_total()

    def _following(self, page: ApiPage, *, is_empty: bool) -> ApiPage | None:
        if cut := [field for field in page.having(FieldRole.INCOMPLETE) if not field.is_blank]:
            raise self._refusal(
                f"says in {cut[0].name} that records are missing. Try again, or ask for fewer. "
                f"To take it as it is, use {_ignoring(cut)}"
            )
        if page.is_last:
            return None
        if self._way is None:
            return self._second(page)
        if isinstance(self._way, PageCounter):
            return self._next_by_counter(self._way, page, is_empty)
        return self._next_by_pointer(self._way, page, is_empty)

    def _second(self, page: ApiPage) -> ApiPage | None:
        """Work out from the first page whether there are others, and how to ask for them."""
        more = page.more_flag or self._count.unmet_count(page)
        says_more = more and f"says in {more.name} that there is more"
        if ways := next_page.chosen_counters(page, self.paging):
            if not more and (not page.records or self._count.is_counted_out(page)):
                return None
            return self._first_that_works(ways, page, says_more or "may not be the last", more)
        if ways := next_page.pointers(page, self.paging, self.connector):
            if more and all(way.is_guess for way in ways):
                ways += next_page.guesses(page, self.paging)
            cursor = next(iter(page.having(FieldRole.NEXT, FieldRole.CURSOR)), None)
            reason = says_more or "has a cursor, so there may be more"
            return self._first_that_works(ways, page, reason, more or cursor)
        if says_more:
            return self._first_that_works(
                next_page.guesses(page, self.paging), page, says_more, more
            )
        return self._second_if_any(page)

    def _second_if_any(self, page: ApiPage) -> ApiPage | None:
        """For a first page with nothing that is known to mean that there is more."""
        named = self.paging.next and page.field(self.paging.next)
        is_marked_last = bool(named) or page.looks_last or self._count.is_counted_out(page)
        doubts = page.having(FieldRole.SUSPECT) + ([] if is_marked_last else page.unknown)
        self._refuse_if_any([doubt for doubt in doubts if doubt.name != self.paging.next])
        if is_marked_last or not (size := len(page.records)) or self._marks_shorter_page(page):
            return None
        ways = next_page.guesses(page, self.paging)
        if not page.counts_itself and (size in page.sizes or page.is_part):
            state = f"is full, with {size:,}" if size in page.sizes else "is one of a series"
            return self._first_that_works(ways, page, f"{state}, so there may be more")
        # An API may also hold to a limit of its own, lower than the one that was asked for.
        is_unconfirmed = page.sizes and not (page.having(FieldRole.PAGE_SIZE) or page.counts_itself)
        if size not in USUAL_PAGE_SIZES | page.sizes and not is_unconfirmed:
            return None
        second = self._first_that_works(ways, page, None)
        if second is None and size in USUAL_PAGE_SIZES and not page.counts_itself:
            self.notes.append(
                f"The reply has exactly {size:,} records and no sign of more, and the API takes "
                "no usual paging parameter. If it does limit its replies, name the one it takes."
            )
        return second

    def _marks_shorter_page(self, page: ApiPage) -> bool:
        """Whether a page of one record fewer points to a next, so that this full one would too."""
        size = len(page.records)
        name = next(
            (name for name, n in page.asked(FieldRole.PAGE_SIZE).items() if n == size), None
        )
        if name is None or size == 1:
            return False
        try:
            shorter = self._fetch(page.request.with_parameter(name, encode(size - 1)), page)
        except Rejected:
            return False
        return bool(next_page.pointers(shorter, self.paging, self.connector))

    def _refuse_if_any(self, doubts: list[ReplyField]) -> None:
        if names := ", ".join(doubt.name[:200] for doubt in doubts[:10]):
            raise self._refusal(
                f"has {names} beside its records, which may mean that there is more. "
                f"If it does not, use {_ignoring(doubts[:10])}. {_ways_out()}"
            )

    def _first_that_works(
        self, ways: list[Way], page: ApiPage, reason: str | None, sign: ReplyField | None = None
    ) -> ApiPage | None:
        """The second page. `reason` is why there has to be one, and `sign` is what tells so."""
        faults = []
        for way in ways:
            try:
                following = self._attempt(way, page)
            except Rejected as fault:
                faults += [] if way.is_guess else [fault]
                continue
            if (
                isinstance(way, NextLink)
                or not way.is_guess
                or self._is_understood(way, page, following)
            ):
                self._way = way
                return following
        if reason is None or (isinstance(ways[0], PageCounter) and faults and self._may_end(page)):
            return None
        if faults:
            raise faults[0]
        tried = dict.fromkeys(way.parameter[:200] for way in ways if not isinstance(way, NextLink))
        ignore = ""
        if sign and not page.more_flag:
            ignore = f". If {sign.name} means something else, use {_ignoring([sign])}"
        raise self._refusal(
            f"{reason}, but the API does not page by {', '.join(tried)}. {_ways_out()}{ignore}"
        )

    def _attempt(self, way: Way, page: ApiPage) -> ApiPage:
        request = way.request_after(page)
        if request is None or request == page.request:
            raise Rejected(REPEATS)
        if isinstance(way, NextLink):
            self._check_page_limit()
        following = self._fetch(request, page)
        self._count.new_records(following)
        return following

    def _is_understood(
        self, way: Cursor | LastId | PageCounter, page: ApiPage, following: ApiPage
    ) -> bool:
        """Whether the API took a guessed parameter as it was meant."""
        new = following.identities[::-1][: len(self._count.new_records(following))]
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

    def _gives(self, request: PageRequest, previous: ApiPage) -> list[bytes] | None:
        """Which records the request gives, or None if the API rejects it."""
        try:
            return self._fetch(request, previous).identities
        except Rejected:
            return None

    def _next_by_pointer(self, way: Way, page: ApiPage, is_empty: bool) -> ApiPage | None:
        request = way.request_after(page)
        # Some APIs end with an empty page that points to itself.
        if request is not None and not (is_empty and request == page.request):
            return self._attempt(way, page)
        others = [
            field for field in page.having(FieldRole.NEXT) if not (field.is_blank or is_empty)
        ]
        if (unmet := self._count.unmet_count(page)) and unmet.role is FieldRole.PAGE_COUNT:
            others.append(unmet)
        if more := page.more_flag or next(iter(others), None):
            raise self._refusal(
                f"says in {more.name} that there is more, but does not lead on as earlier pages "
                "did. Ask for fewer records, or say how to go on, with "
                f"{hints.option('next')} or {hints.option('page_parameter')}"
            )
        self._refuse_if_any(
            [each for each in page.having(FieldRole.SUSPECT) if each.name not in self._first_fields]
        )
        return None

    def _next_by_counter(self, way: PageCounter, page: ApiPage, is_empty: bool) -> ApiPage | None:
        more = page.more_flag or self._count.unmet_count(page)
        if is_empty and more and not (way.role is FieldRole.PAGE and page.more_flag):
            raise self._refusal(
                f"is empty, after {counted(self._count.records, 'record')}, though {more.name} "
                "says that there is more. Try again, or ask for fewer. "
                f"If it means something else, use {_ignoring([more])}"
            )
        if not more and (is_empty or self._count.is_counted_out(page)):
            return None
        try:
            return self._attempt(way, page)
        except Rejected:
            if self._may_end(page):
                return None
            raise

    def _may_end(self, page: ApiPage) -> bool:
        """Whether it is no surprise that the API rejects the next page, or repeats this one."""
        if page.more_flag or self._count.unmet_count(page):
            return False
        is_short = len(page.records) < self._count.largest_page
        is_only = self.count == 1 and page.counts_itself
        return is_short or is_only or page.looks_last or bool(page.having(FieldRole.PAGE_COUNT))

    def _check_page_limit(self, spare: int = 0) -> None:
        if self.count >= self.paging.max_pages + spare:
            raise Refusal(
                f"There are more than {self.paging.max_pages:,} pages. "
                f"Raise {hints.option('max_pages')}.",
                field="max_pages",
            )

    def _check_total(self) -> None:
        if mismatch := self._count.mismatch():
            field, total = mismatch
            raise Refusal(
                f"{self.connector.name} gave {counted(self._count.records, 'record')}, but says in "
                f"{field.name} that there are {total:,}. If the list changed meanwhile, try again; "
                "if the API limits a listing, ask for fewer. If that number is an estimate, or "
                f"counts something else, use {_ignoring([field])}. Nothing changed."
            )
        if overlaps := self._count.overlaps:
            self.notes.append(f"Left out {counted(overlaps, 'record')} that two pages both had.")

    def _refusal(self, fault: str, ahead: int = 0) -> Refusal:
        page = f"Page {self.count + ahead:,} from {self.connector.name}"
        return Refusal(f"{page} {fault.removesuffix('.')}. Nothing changed.")


def _ignoring(fields: list[ReplyField]) -> str:
    return " ".join(hints.option("ignore", field.name[:200]) for field in fields)


def _ways_out() -> str:
    ways = ", ".join(map(hints.option, ("next", "cursor_parameter", "page_parameter")))
    return (
        f"Say how to go on, with {ways} or {hints.option('offset_parameter')}, "
        f"or take this page alone with {hints.option('one_page')}"
    )


def _skipped_records(first: ApiPage) -> int:
    offsets = first.asked(FieldRole.OFFSET).items()
    # SCIM's startIndex and QuickBooks' startPosition count from 1.
    counted = (n - name.lower().endswith(("index", "position")) for name, n in offsets)
    return max([0, *counted])


def _hashes(records: list[Raw]) -> list[int]:
    return [hash(bytes(record)) for record in records]


def _digest(page: ApiPage) -> bytes:
    return hashlib.sha256(b",".join(page.identities)).digest()
