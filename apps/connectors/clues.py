"""The ways in which an API says that a page is not the last."""

import re
from collections.abc import Iterator
from http import HTTPStatus

from msgspec import Raw

from apps.connectors import documents
from apps.connectors.calling import Reply

_POINTER = re.compile(r"(^|\.)(next|hasmore|hasnext)|^(offset|cursor|continuationtoken)$")
_RECORD_COUNT = re.compile(r"(^|\.)(count|total(count|items|records|results|size)?)$")
_PAGE_COUNT = re.compile(r"(^|\.)(pages|totalpages|pagecount|lastpage)$")
_NOTHING = {b"null", b"false", b'""', b"0"}

# RFC 8288. httpx's reader loses a link that has a ; in its address, or a = in its title.
_PARAMETER = re.compile(r"""\s*;\s*([^\s;,=]*)\s*(?:=\s*("(?:[^"\\]|\\.)*"|[^\s;,]*))?""")
_LINK = re.compile(rf"<([^<>]*)>((?:{_PARAMETER.pattern})*)")


def next_link(reply: Reply) -> str | None:
    for address, parameters, *_ in _LINK.findall(reply.headers.get("link", "")):
        relations = (
            value for name, value in _PARAMETER.findall(parameters.lower()) if name == "rel"
        )
        if "next" in next(relations, "").strip("\"'").split():
            return str(address).strip()
    return None


def is_nothing(node: Raw) -> bool:
    """Whether it is what a last page has in place of a pointer."""
    return bytes(node) in _NOTHING


def whole_number(value: object) -> int | None:
    text = str(value).strip()
    return int(text) if re.fullmatch("[0-9]{1,30}", text) else None


def signs_of_more(reply: Reply, document: Raw, records: int) -> Iterator[str]:
    """Each part of a first page that says so."""
    yield from (
        name for name, node in documents.fields(document) if _says_more(name, node, records)
    )
    if next_link(reply):
        yield "its Link header"
    for name in ("Content-Range", "X-Total-Count"):
        total = whole_number(reply.headers.get(name.lower(), "").rpartition("/")[2])
        if total and total > records:
            yield f"its {name} header"
    if reply.status == HTTPStatus.PARTIAL_CONTENT and "/*" in reply.headers.get(
        "content-range", "/*"
    ):
        yield "its status"


def _says_more(name: str, node: Raw, records: int) -> bool:
    if documents.is_list(node) or documents.is_object(node) or is_nothing(node):
        return False
    key, number = re.sub("[_@-]", "", name.lower()), whole_number(documents.scalar(node)) or 0
    return bool(
        _POINTER.search(key)
        or (_RECORD_COUNT.search(key) and number > records)
        or (_PAGE_COUNT.search(key) and number > 1)
    )
