"""What each field and header beside a reply's records says about further pages.

Only what is recognised here is accounted for. All else is SUSPECT or UNKNOWN, and stops an import,
so a name that is missing from these patterns costs a refusal and never a part of a table.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from itertools import islice

from msgspec import Raw

from apps.connectors import documents
from apps.connectors.documents import Keys
from apps.core import hints
from apps.core.errors import Refusal

MAX_FIELDS = 10_000


class FieldRole(Enum):
    #: The next page's address or cursor. An empty one marks the last page.
    NEXT = auto()
    #: A cursor that a last page may have too.
    CURSOR = auto()
    #: A flag that is true while there is more, and one that is true at the end.
    MORE = auto()
    LAST = auto()
    #: The same two, by names that are trusted only when they say that there is more.
    TRUNCATED = auto()
    DONE = auto()
    #: It points to an earlier page, which is how some APIs lead to older records.
    PREVIOUS = auto()
    TOTAL = auto()
    #: The total in some APIs, and the size of this page in others.
    COUNT = auto()
    REMAINING = auto()
    PAGE_COUNT = auto()
    PAGE = auto()
    OFFSET = auto()
    PAGE_SIZE = auto()
    #: The API says that it failed, or left records out.
    ERROR = auto()
    INCOMPLETE = auto()
    #: Not understood, with a name that has to do with paging, and with any other name.
    SUSPECT = auto()
    UNKNOWN = auto()
    HARMLESS = auto()


# Names are matched in lower case, without punctuation.
_RECORDS = "(records?|results?|items?|rows?|entries|elements|objects|hits|matches|data)"
_ADDRESS = "(url|uri|link|href|path)"
_NAMES = {
    FieldRole.NEXT: f"next(page|batch|{_RECORDS})?(continuation)?"
    f"({_ADDRESS}|token|cursor|marker|offset|start|key|id|number|index)?(str)?",
    FieldRole.CURSOR: "(after|end|page|pagination)?(cursor|marker)"
    "|bookmark|continue|lastid|scrollid"
    f"|(page|pagination|paging|continuation|resume)token|continuation|(starting)?after{_ADDRESS}?",
    FieldRole.MORE: f"(has|is)?(more|next)(pages?|{_RECORDS})?(available|incollection|exists)?",
    FieldRole.LAST: f"(is)?last(page|batch)|islast|endof(stream|list|{_RECORDS})|listcomplete",
    FieldRole.TRUNCATED: "(is)?truncated|exceededtransferlimit",
    FieldRole.DONE: "(is)?(done|complete|finished|last|end)",
    FieldRole.TOTAL: f"{_RECORDS}?total{_RECORDS}?(count|size)?|numfound|nbhits",
    FieldRole.COUNT: f"{_RECORDS}?count|size|"
    f"(num|numberof)?{_RECORDS}(returned)?|returned|length|found",
    FieldRole.REMAINING: f"{_RECORDS}?remaining{_RECORDS}?(count)?",
    FieldRole.PAGE_COUNT: "(total|num|nb|numberof)?pages|(total)?pages?count|(last|max|total)page",
    FieldRole.PAGE: "(current)?page(number|num|no|index)?|number",
    FieldRole.OFFSET: "(page)?offset|skip|start(at|index|position)?",
    FieldRole.PAGE_SIZE: f"(page)?limit|(max|{_RECORDS})?perpage"
    f"|page(size|len)|max{_RECORDS}|top|take",
    FieldRole.INCOMPLETE: f"(is)?(incomplete|partial)({_RECORDS}|search|reason)?"
    "|timedout|unreachable",
}
_PATTERNS = {role: re.compile(pattern) for role, pattern in _NAMES.items()}
_FLAGS = {FieldRole.MORE, FieldRole.LAST, FieldRole.TRUNCATED, FieldRole.DONE}
_POINTERS = {FieldRole.NEXT, FieldRole.CURSOR}
_ERROR = re.compile("err(or)?s?(code|message|msg|description)?|exception|fault")
_OUTCOME = re.compile("ok|success(ful)?|succeeded|status(code)?|stat|result|code|message|msg")
#: What the API says of the reply itself, also where that is a list of objects.
_REMARK = re.compile("warnings?|notices?|messages|meta(data)?")
_GOOD = re.compile("true|ok|success(ful)?|succeeded|completed?|done|200|0", re.IGNORECASE)
_BAD = re.compile("false|error|fail(ed|ure)?|[45][0-9][0-9]", re.IGNORECASE)

#: An object in which APIs keep word of paging. Fields of any other are about something else.
_ENVELOPE = re.compile(
    r".*(pag(e|es|er|ing|ination)|meta(data)?|info|links?|cursors?)|next(page)?|total"
    "|additionaldata|summary|view|pageable|requeststatus"
)
#: What is about this page or the first, or begins the listing of later changes.
_NOT_ONWARD = re.compile(
    f"((is)?first(page|id)?|self){_ADDRESS}?|startcursor|(next)?synctoken|deltalink"
    "|sort(by|order|ed)?|order(by)?|(un)?paged"
)
_BACKWARD = re.compile("(has)?(prev|previous|before).*")
_PAGING_WORD = re.compile(
    "next|more|cursor|token|marker|continu|after|offset|pag(e|ing|inat)|total"
    "|(?<!ac)(?<!dis)count(?!r)|remain|position|older|newer"
    "|resum|scroll|bookmark|truncat|partial|complete|skip|seek|batch|chunk|range|since|until"
    r"|checkpoint|\bsampl|\b(last|end|final|left|rest|done|max|limit(ed)?|cap(ped)?|eof|from|start)\b"
)
_DESCRIPTIVE = re.compile(
    "id|name|title|description|label|url|href|etag|context|schemas?|jsonapi"
    "|(api|schema|resource)?version|(request|trace|correlation)id|query|expand|source"
    "|currency|base|units?|locale|lang(uage)?|timezone|licen[cs]e|copyright|attribution|cached|bbox"
    "|(generated|created|updated|modified|retrieved|fetched|exported)(at|on)?|asof|date|cachets"
    "|(server|response|request|query|execution|processing)?time(stamp)?(ms)?|took(ms)?"
    "|(elapsed|duration)(ms)?"
)
#: Headers are matched by their words. These come first: `X-RateLimit-Remaining` is not of paging.
_PLUMBING_HEADER = re.compile(
    r"rate ?limit|call limit|limit info|quota|throttl|retry|csrf|xsrf|expir|last modified"
    r"|access control|accept ranges|(request|query|attempt) (count|start)|\b(requests|credits)\b"
    r"|transfer encoding|connection|keep alive"
)
_ORDINARY_HEADER = re.compile(
    r"\b(content|date|server|served|via|vary|age|etag|cache|cacheable|pragma|allow|accept(ed)?"
    r"|status|polic(y|ies)|security|options|protection|powered|robots|nel|report(ing)?|p3p|ua"
    r"|(request|req|trace|correlation|transaction|activity)s? ?id|request|trace(parent)?|ray|span"
    r"|b3|version|revision|build|(run)?time|timer|timing|timestamp|duration|latency|cost|usage"
    r"|region|zone|host|node|pod|shard|dc|edge|backend|upstream|proxy|gateway|cdn|origin|env"
    r"|environment|oauth|scopes?|auth|user|tenant|client|deprecat\w+|sunset|priority|surrogate"
    r"|cf|amzn?|azure|ms|goog|envoy|fastly|akamai|varnish|vercel|fly|kong|github|gitlab|shopify"
    r"|shop ?id|shard ?id|stats|sorting hat|slack|stripe|hubspot|zendesk|atlassian|odata"
    r"|kubernetes|audit|dns|expect|poll|generator|pingback)\b"
)
_HEADER_PREFIX = re.compile("^(x ?)?(wp |pagination |paging )?")

# RFC 8288. httpx's reader loses a link that has a ; in its address, or a = in its title.
_PARAMETER = re.compile(r"""\s*;\s*([^\s;,=]*)\s*(?:=\s*("(?:[^"\\]|\\.)*"|[^\s;,]*))?""")
_LINK = re.compile(rf"<([^<>]*)>((?:{_PARAMETER.pattern})*)")
_IS_ADDRESS = re.compile(r"https?://|/|\?|[^?]*\?.*=")
_PAGE_IN_ADDRESS = re.compile(r"[?&]_?page(?:\[number]|%5Bnumber%5D)?=([0-9]{1,9})(?:&|$)")
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@dataclass(frozen=True)
class ReplyField:
    #: As `Paging.next` and `Paging.ignore` take it.
    name: str
    #: Its own key, without those of the objects that it is in.
    key: str
    node: Raw
    role: FieldRole = FieldRole.UNKNOWN

    @cached_property
    def text(self) -> str:
        value = documents.scalar(self.node)
        return bytes(self.node).decode() if value is None else str(value)

    @property
    def number(self) -> int | None:
        return documents.whole_number(self.text)

    @property
    def flag(self) -> bool | None:
        return _TRUTH.get(self.text.lower())

    @property
    def is_blank(self) -> bool:
        """Whether it is what a last page has in place of a pointer."""
        return documents.is_empty(self.node) or self.text in {"false", "0"}

    @property
    def is_address(self) -> bool:
        is_text = isinstance(documents.scalar(self.node), str)
        return is_text and (self.name == "Link.next" or bool(_IS_ADDRESS.match(self.text)))


def words(name: str) -> str:
    """`nextPageToken` and `Next-Page-Token` are both "next page token"."""
    spaced = re.sub("(?<=[a-z0-9])(?=[A-Z])", " ", name[:200])
    return " ".join(re.findall(r"[^\W_]+", spaced.lower()))


def plain(name: str) -> str:
    return re.sub("^(odata|hydra) ", "", words(name)).replace(" ", "")


def is_named(role: FieldRole, name: str) -> bool:
    return bool(_PATTERNS[role].fullmatch(plain(name)))


def in_body(document: Raw, records: str | None, ignore: tuple[str, ...]) -> list[ReplyField]:
    """`records` is the field that has the records."""

    def skip(keys: Keys) -> bool:
        return ".".join(keys) == records or ".".join(keys) in ignore

    found = list(islice(_with_links(documents.leaves(document, skip)), MAX_FIELDS + 1))
    if len(found) > MAX_FIELDS:
        raise Refusal(
            f"The reply has more than {MAX_FIELDS:,} fields beside its records. "
            f"Use {hints.option('ignore')} with the name of the object that holds them.",
            field="ignore",
        )
    fields = (_body_field(keys, node, records or "") for keys, node in found)
    return [field for field in fields if field.name not in ignore]


def in_headers(headers: Mapping[str, str], ignore: tuple[str, ...]) -> list[ReplyField]:
    ignored = {name.lower() for name in ignore}
    kept = ((name.title(), value) for name, value in headers.items() if name not in ignored)
    fields = (field for name, value in kept for field in _header_fields(name, value.strip()))
    return [field for field in fields if field.name.lower() not in ignored]


def _with_links(leaves: Iterator[tuple[Keys, Raw]]) -> Iterator[tuple[Keys, Raw]]:
    """A list of `{rel, href}` is read as an object that has each address under its relation."""
    for keys, node in leaves:
        is_links = plain(keys[-1]) in {"link", "links"} and documents.is_list_of_objects(node)
        if not is_links:
            yield keys, node
        for link in map(documents.members, documents.items(node) if is_links else ()):
            relation = documents.scalar(link.get("rel") or link.get("relation"))
            address = link.get("href") or link.get("url") or link.get("uri")
            if address and str(relation).lower() in {"next", "last"}:
                yield (*keys, str(relation)), address


def _body_field(keys: Keys, node: Raw, records: str) -> ReplyField:
    field = ReplyField(".".join(keys), keys[-1], node)
    # The objects that hold the records too say nothing of what a field is.
    own = [
        key
        for depth, key in enumerate(keys, 1)
        if not records.startswith(".".join(keys[:depth]) + ".")
    ] or [field.key]
    *around, name = map(plain, own)
    if around and _ERROR.fullmatch(around[0]):
        return replace(field, role=FieldRole.HARMLESS if field.is_blank else FieldRole.ERROR)
    if any(_NOT_ONWARD.fullmatch(each) for each in (*around, name)):
        return replace(field, role=FieldRole.HARMLESS)
    if any(_BACKWARD.fullmatch(each) for each in (*around, name)):
        return replace(field, role=FieldRole.HARMLESS if field.is_blank else FieldRole.PREVIOUS)
    if around and around[-1] in {"next", "nextpage", "last", "total"}:
        # As in {"next": {"href": …}}, {"next": {"after": …}} and {"total": {"value": …}}.
        if re.fullmatch(f"{_ADDRESS}|value", name):
            name = around.pop()
        elif "next" in around[-1] and any(
            is_named(role, name) for role in (FieldRole.CURSOR, FieldRole.OFFSET, FieldRole.PAGE)
        ):
            name = "next"
    known = _known(field, name) if all(map(_ENVELOPE.fullmatch, around)) else None
    return known or replace(field, role=_unrecognised(field, words(".".join(own)), name))


def _known(field: ReplyField, name: str) -> ReplyField | None:
    """The field with its role, if its name is a known one and its value suits that name."""
    if _ERROR.fullmatch(name):
        is_fine = field.is_blank or _GOOD.fullmatch(field.text)
        return replace(field, role=FieldRole.HARMLESS if is_fine else FieldRole.ERROR)
    if _OUTCOME.fullmatch(name) and _BAD.fullmatch(field.text):
        return replace(field, role=FieldRole.ERROR)
    if name == "relation" and field.text == "gte":  # Elasticsearch: the total is a lower bound.
        return replace(field, role=FieldRole.INCOMPLETE)
    if re.fullmatch(f"last(page)?{_ADDRESS}?", name) and field.is_address:
        if last := _PAGE_IN_ADDRESS.search(field.text):
            return replace(field, node=documents.encode(last[1]), role=FieldRole.PAGE_COUNT)
        return replace(field, role=FieldRole.HARMLESS)
    roles = (role for role, pattern in _PATTERNS.items() if pattern.fullmatch(name))
    if role := next((role for role in roles if _suits(role, field)), None):
        return replace(field, role=role)
    is_opaque_offset = name == "offset" and documents.scalar(field.node)
    if is_opaque_offset or (name == "more" and field.is_address):
        return replace(field, role=FieldRole.CURSOR)
    return None


def _suits(role: FieldRole, field: ReplyField) -> bool:
    if role in _POINTERS:
        return field.is_blank or (documents.scalar(field.node) is not None and field.text != "true")
    if role in _FLAGS:
        # `last_page: 1` is a count of pages.
        return field.flag is not None and (field.number is None or plain(field.key)[:4] != "last")
    return role is FieldRole.INCOMPLETE or field.number is not None


def _unrecognised(field: ReplyField, path: str, name: str) -> FieldRole:
    if documents.is_empty(field.node) or name in {"type", "typename", "kind", "object"}:
        return FieldRole.HARMLESS
    if _PAGING_WORD.search(path):
        return FieldRole.SUSPECT
    if _OUTCOME.fullmatch(name) and _GOOD.fullmatch(field.text):
        return FieldRole.HARMLESS
    if field.is_address and "?" in field.text:
        return FieldRole.UNKNOWN
    says_more = _PAGING_WORD.search(field.text[:2000].lower())
    if says_more and (_OUTCOME.fullmatch(name) or _REMARK.fullmatch(name)):
        return FieldRole.SUSPECT
    if documents.is_list_of_objects(field.node) or _DESCRIPTIVE.fullmatch(name):
        return FieldRole.HARMLESS
    is_prose = re.fullmatch(r"[^\W\d]+ \D+", field.text[:2000])
    if field.text == "0" or (is_prose and not says_more):
        return FieldRole.HARMLESS
    return FieldRole.UNKNOWN


def _header_fields(name: str, value: str) -> Iterator[ReplyField]:
    spaced = words(name)
    short = _HEADER_PREFIX.sub("", spaced)
    field = ReplyField(name, short.replace(" ", "_"), documents.encode(value))
    if name == "Link":
        yield from _links(value)
    elif name == "Content-Range":
        total = replace(
            field, node=documents.encode(value.rpartition("/")[2]), role=FieldRole.TOTAL
        )
        if total.number is not None:
            yield total
    elif _PLUMBING_HEADER.search(spaced) or _NOT_ONWARD.fullmatch(plain(short)):
        return
    elif _BACKWARD.fullmatch(plain(short)):
        yield replace(field, role=FieldRole.HARMLESS if field.is_blank else FieldRole.PREVIOUS)
    elif known := _known(field, plain(short)):
        yield known
    elif value and _PAGING_WORD.search(spaced):
        yield replace(field, role=FieldRole.SUSPECT)
    elif re.fullmatch("[^ ;]+", value) and not _ORDINARY_HEADER.search(spaced):
        yield field


def _links(header: str) -> Iterator[ReplyField]:
    for address, parameters, *_ in _LINK.findall(header):
        given = dict(reversed(_PARAMETER.findall(parameters.lower())))
        relations = given.get("rel", "").strip("\"'").split()
        # Sentry always links to a next page, and says beside the link whether it has records.
        node = documents.encode("" if given.get("results") == '"false"' else address.strip())
        if "next" in relations:
            yield ReplyField("Link.next", "next", node, FieldRole.NEXT)
        elif "last" in relations and (
            last := _known(ReplyField("Link.last", "last", node), "last")
        ):
            yield last
