"""The ways to ask for a listing's next page, and which of them a first page suggests."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from urllib.parse import urljoin, urlsplit

from apps.connectors import documents
from apps.connectors.pages.fields import FieldRole, ReplyField, plain, words
from apps.connectors.pages.page import ApiPage, PageRequest, Rejected
from apps.connectors.paging import Paging
from apps.core import hints
from apps.system.api.connectors import Connector
from apps.system.api.protocol import SystemRefusal
from apps.system.proxy import paths

#: Other names under which APIs take a cursor, by the last word of the field that gives it.
_CURSOR_PARAMETERS = {
    "cursor": ("cursor", "start_cursor", "after", "page[after]", "page[cursor]"),
    "token": ("page_token", "pageToken", "pagination_token"),
    "id": ("after", "after_id", "starting_after"),
    "next": ("cursor", "after", "page_token"),
    "after": ("pagination.starting_after",),
}
#: The position's parameter that goes with a parameter for the page's size.
_POSITION_BY_SIZE = {
    "$top": "$skip",
    "$limit": "$offset",
    "_limit": "_page",
    "maxResults": "startAt",
    "page[limit]": "page[offset]",
    "page[size]": "page[number]",
    "rows": "start",
    "take": "skip",
}
_GRAPHQL_CURSOR = re.compile(r"\bafter\s*:\s*\$(\w+)")


@dataclass(frozen=True)
class NextLink:
    field: str
    connector: Connector
    #: Take only the link's query, for an API that links to the same listing by another path.
    query_only: bool = False
    is_guess = False

    def request_after(self, page: ApiPage) -> PageRequest | None:
        if (pointer := page.field(self.field)) is None or pointer.is_blank:
            return None
        base = self.connector.url
        try:
            address = urljoin(base + page.request.path, pointer.text)
            link, own = urlsplit(address), urlsplit(base + page.request.path)
        except ValueError:
            raise Rejected("is linked to by something that is not an address") from None
        if self.query_only:
            # GitHub's /repositories/42/issues is the /repos/acme/site/issues that was asked for.
            ending = re.split(r"/[0-9]+(?=/)", link.path)[-1]
            if link.netloc == own.netloc and link.query and ending and own.path.endswith(ending):
                location = page.request.path.partition("?")[0]
                return replace(page.request, path=f"{location}?{link.query}")
        elif address.startswith((f"{base}/", f"{base}?")) and self._allows(address[len(base) :]):
            return replace(page.request, path=address.removeprefix(base))
        raise Rejected(
            f"is at {address.partition('?')[0][:200]}, outside what the connector allows. "
            f"Ask an admin to widen its address or paths, or use {hints.option('one_page')}"
        )

    def _allows(self, target: str) -> bool:
        path, _, query = target.partition("?")
        try:
            paths.check(path, query, self.connector.paths)
        except SystemRefusal:
            return False
        return True


@dataclass(frozen=True)
class Cursor:
    field: str
    parameter: str
    is_guess: bool = True

    def request_after(self, page: ApiPage) -> PageRequest | None:
        if (cursor := page.field(self.field)) is None or cursor.is_blank:
            return None
        return page.request.with_parameter(self.parameter, cursor.node)


@dataclass(frozen=True)
class LastId:
    parameter: str
    is_guess: bool = True

    def request_after(self, page: ApiPage) -> PageRequest | None:
        if page.records and not page.ids:
            raise Rejected("cannot be asked for, since the records before it lack distinct ids")
        return page.request.with_parameter(self.parameter, page.ids[-1]) if page.ids else None

    def one_back(self, page: ApiPage) -> PageRequest | None:
        return page.request.with_parameter(self.parameter, page.ids[-2]) if page.ids[1:] else None


@dataclass(frozen=True)
class PageCounter:
    parameter: str
    #: PAGE or OFFSET.
    role: FieldRole
    #: The first page's position, where its request does not give one.
    start: int
    is_guess: bool = True

    def request_after(self, page: ApiPage) -> PageRequest:
        return self._request(page, 0)

    def one_back(self, page: ApiPage) -> PageRequest:
        return self._request(page, -1)

    def position(self, page: ApiPage) -> int:
        sent = documents.whole_number(page.request.parameters.get(self.parameter))
        return self.start if sent is None else sent

    def _request(self, page: ApiPage, shift: int) -> PageRequest:
        step = 1 if self.role is FieldRole.PAGE else len(page.records)
        position = documents.encode(self.position(page) + step + shift)
        return page.request.with_parameter(self.parameter, position)


Way = NextLink | Cursor | LastId | PageCounter


def chosen_counters(page: ApiPage, paging: Paging) -> list[Way]:
    """Those that the options name."""
    if name := paging.offset_parameter:
        return [PageCounter(name, FieldRole.OFFSET, 0, is_guess=False)]
    if not (name := paging.page_parameter):
        return []
    if documents.whole_number(page.request.parameters.get(name)) is not None:
        return [PageCounter(name, FieldRole.PAGE, 1, is_guess=False)]
    # Some APIs count pages from 0, so taking 1 on trust would skip one.
    return [PageCounter(name, FieldRole.PAGE, start) for start in (1, 0)]


def pointers(page: ApiPage, paging: Paging, connector: Connector) -> list[Way]:
    """The addresses and cursors that the page gives, the likeliest first."""
    if paging.next and (named := page.field(paging.next)):
        fields = [named]
    else:
        fields = page.having(FieldRole.NEXT) + (
            [] if page.looks_last else page.having(FieldRole.CURSOR)
        )
    fields = [field for field in fields if not field.is_blank]
    is_chosen = bool(paging.next and paging.cursor_parameter)
    links = [field for field in fields if field.is_address and not is_chosen]
    addresses: list[Way] = [
        NextLink(field.name, connector, query_only)
        for field in links
        for query_only in (False, True)
    ]
    # A token is exact where a number beside it may not be.
    tokens = sorted((f for f in fields if f not in links), key=lambda f: f.number is not None)
    if paging.cursor_parameter and tokens:
        return [Cursor(tokens[0].name, paging.cursor_parameter, is_guess=False)]
    # A cursor in base64 can begin with a slash.
    tokens += [field for field in links if re.fullmatch(r"/[\w+/]+=*", field.text)]
    cursors: list[Way] = [
        Cursor(field.name, name) for field in tokens[:3] for name in _cursor_parameters(page, field)
    ]
    # HubSpot's relative link drops the rest of the query, and the cursor beside it does not.
    is_lossy = any(link.text.startswith("?") and link.key == "link" for link in links)
    return cursors + addresses if is_lossy or page.request.method == "POST" else addresses + cursors


def guesses(page: ApiPage, paging: Paging) -> list[Way]:
    """For a page with no pointer: first what it or its request mentions, then what is usual."""
    if paging.cursor_parameter and page.ids:
        return [LastId(paging.cursor_parameter, is_guess=False)]
    ways: list[Way] = [*_mentioned_counters(page)]
    if page.ids and page.more_flag:
        ways += [LastId(_placed(page, name)) for name in ("starting_after", "after")]
    sizes = page.asked(FieldRole.PAGE_SIZE)
    usual = [_POSITION_BY_SIZE[name] for name in sizes if name in _POSITION_BY_SIZE]
    for name in (*usual, "page", "offset"):
        if re.search("page(?!.offset)", name):
            ways += [PageCounter(_placed(page, name), FieldRole.PAGE, start) for start in (1, 0)]
        else:
            ways.append(PageCounter(_placed(page, name), FieldRole.OFFSET, 0))
    return list(dict.fromkeys(ways))


def _mentioned_counters(page: ApiPage) -> Iterator[PageCounter]:
    for role in (FieldRole.OFFSET, FieldRole.PAGE):
        yield from (PageCounter(name, role, start) for name, start in page.asked(role).items())
    for field in page.having(FieldRole.OFFSET, FieldRole.PAGE):
        is_label = plain(field.key) in {"currentpage", "number"}
        name = _placed(page, "page" if is_label else field.key)
        yield PageCounter(name, field.role, field.number or 0)


def _cursor_parameters(page: ApiPage, field: ReplyField) -> list[str]:
    if variables := _GRAPHQL_CURSOR.findall(page.request.parameters.get("query", "")):
        return [f"variables.{name}" for name in dict.fromkeys(variables)]
    short = re.sub("^next[_-]?", "", field.key, flags=re.IGNORECASE)
    names = [short[:1].lower() + short[1:] if field.key[:1].islower() else short, field.key]
    names += _CURSOR_PARAMETERS.get(words(field.key).rpartition(" ")[2], ())
    if plain(field.key) == "next" and field.number is not None:
        names += ["page"] * (field.number == 2) + ["offset"] * (field.number == len(page.records))
    # `token` is where some APIs take the credential.
    placed = [_placed(page, name) for name in names if name.lower() not in {"", "token"}]
    usable = (name for name in placed if page.request.method == "POST" or "." not in name)
    return sorted(dict.fromkeys(usable), key=lambda name: name not in page.request.parameters)


def _placed(page: ApiPage, name: str) -> str:
    """In a body, a position goes where the request has it already, or beside the page's size."""
    if page.request.method != "POST" or name in page.request.query or "." in name:
        return name
    same = [sent for sent in page.request.parameters if sent.rpartition(".")[2] == name]
    sizes = [sent for sent in page.asked(FieldRole.PAGE_SIZE) if sent not in page.request.query]
    holder, dot, _ = next(iter(same + sizes), "").rpartition(".")
    return f"{holder}{dot}{name}"
