"""CSV. As in PostgreSQL's own, an empty field is NULL and "" is empty text."""

import re
from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from itertools import chain
from typing import Any

from apps.tables.writing.chunks import in_chunks
from apps.tables.writing.values import as_text

# Text that already starts with ' gets another, so that an import can always take one off.
FORMULA = re.compile(r"'*[=+\-@\t\r]")
# A sign and digits, as in a phone number, have nothing that a spreadsheet could compute.
HARMLESS = re.compile(r"[+-][0-9][0-9 .]*")
# Also what a reader could take for another delimiter, or would trim.
NEEDS_QUOTES = re.compile(r'[",;|\t\r\n\x1f]|\A[\s\ufeff\\]|[\s\x1a]\Z|\A\Z')


def write_csv(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> Iterator[bytes]:
    lines = (",".join(map(_field, row)) + "\r\n" for row in chain([columns], rows))
    return in_chunks(map(str.encode, lines))


def _field(value: Any) -> str:
    if value is None:
        return ""
    text = as_text(value)
    if isinstance(value, int | float | Decimal):
        return text
    if FORMULA.match(text) and not HARMLESS.fullmatch(text):
        text = "'" + text
    return '"' + text.replace('"', '""') + '"' if NEEDS_QUOTES.search(text) else text
