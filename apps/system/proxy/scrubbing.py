"""Removing a secret from what an upstream sends back, in the forms that an echo gives it."""

import re
from base64 import b64encode
from collections.abc import Iterable, Iterator
from html.entities import codepoint2name

REDACTED = b"[redacted]"
#: The most bytes that one character takes when it is escaped.
_WIDEST = 24
_PRINTABLE = bytes([0, *range(32, 256)])


class Scrubber:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        # Longest first, because one may hold another.
        texts = sorted(set(secrets), key=len, reverse=True)
        self._forms = [form for text in texts for form in _forms(text)]
        self._reach = max(map(_reach, texts), default=0)

    def clean(self, data: bytes) -> bytes:
        for sign, pattern, replacement in self._forms:
            if sign in data:
                data = pattern.sub(replacement, data)
        return data

    def clean_text(self, text: str) -> str:
        return self.clean(text.encode(errors="backslashreplace")).decode(errors="replace")

    def split(self, data: bytes) -> tuple[bytes, bytes]:
        """Clean part of a stream. Give what may go on, and an end that may begin a secret.

        No secret has a line break in it, so an event of a model's stream is never held back.
        """
        data = self.clean(data)
        start = max(0, len(data) - self._reach)
        cut = start + len(data[start:].rstrip(_PRINTABLE))
        return data[:cut], data[cut:]


def _reach(text: str) -> int:
    return (
        sum(3 if character.isascii() and character.isalnum() else _WIDEST for character in text) * 2
    )


def _forms(text: str) -> Iterator[tuple[bytes, re.Pattern[bytes], bytes]]:
    """Each has a sign that is quick to look for, a pattern, and what takes its place."""
    raw = text.encode()
    for spelling in {text, text.lower(), text.upper(), *_in_base64(raw)}:
        sign = max(re.findall(r"[A-Za-z0-9]*", spelling), key=len)
        yield sign.encode(), re.compile(b"".join(map(_escapes, spelling))), REDACTED
    for digits in {raw.hex().encode(), raw.hex().upper().encode()}:
        yield digits, re.compile(digits), REDACTED
    # Without its last byte, this is found in UTF-16 of either byte order.
    wide = text.encode("utf-16-le")[:-1]
    yield wide, re.compile(re.escape(wide)), REDACTED.decode().encode("utf-16-le")[:-1]


def _in_base64(raw: bytes) -> Iterator[str]:
    """Inside a longer text it has three spellings, less the characters shared with neighbours."""
    for offset in range(3):
        encoded = b64encode(bytes(offset) + raw).decode()
        own = encoded[(0, 2, 3)[offset] : (offset + len(raw)) * 4 // 3]
        yield from (own, own.replace("+", "-").replace("/", "_"))


def _escapes(character: str) -> bytes:
    """A pattern for the character as it stands in plain text, a URL, JSON, Python or HTML."""
    raw, code = character.encode(), ord(character)
    if raw.isalnum():
        return raw
    units = character.encode("utf-16-be").hex(" ", 2).split()
    escaped = [
        "".join(f"%(?:25)?{byte:02x}" for byte in raw),
        "".join(rf"\\{{1,3}}u{unit}" for unit in units),
        "".join(rf"\\{{1,2}}x{byte:02x}" for byte in raw),
        f"&#0{{0,3}}{code};|&#x0{{0,3}}{code:x};",
        *([f"&{codepoint2name[code]};"] if code in codepoint2name else []),
        *{" ": [r"\+"], "+": [" "], "'": ["&apos;"]}.get(character, []),
    ]
    return rb"(?:(?i:%b)|\\{0,3}%b)" % ("|".join(escaped).encode(), re.escape(raw))
