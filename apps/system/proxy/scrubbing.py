"""Removing a secret from what an upstream sends back, in the forms that an echo gives it."""

import re
from base64 import b64encode
from collections.abc import Iterable, Iterator
from functools import cached_property
from html.entities import codepoint2name

REDACTED = b"[redacted]"
#: The most bytes that one character takes when it is escaped.
_WIDEST = 24
_PRINTABLE = bytes(range(32, 256))


class Scrubber:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        # Longest first, because one may hold another.
        texts = sorted(set(secrets), key=len, reverse=True)
        self._forms = [form for text in texts for form in _forms(text)]
        self._reach = max(map(_reach, texts), default=0)
        #: The bytes that can be part of a secret. In UTF-16 some of them are control codes.
        self._alphabet = _PRINTABLE + bytes({*"".join(texts).encode("utf-16-le")})

    def clean(self, data: bytes) -> bytes:
        for form in self._forms:
            if form.sign in data:
                data = form.remove(data)
        return data

    def clean_text(self, text: str) -> str:
        return self.clean(text.encode(errors="backslashreplace")).decode(errors="replace")

    def split(self, data: bytes) -> tuple[bytes, bytes]:
        """Clean part of a stream. Give what may go on, and an end that may begin a secret.

        No secret has a line break in it, so an event of a model's stream is never held back.
        """
        data = self.clean(data)
        start = max(0, len(data) - self._reach)
        cut = start + len(data[start:].rstrip(self._alphabet))
        return data[:cut], data[cut:]


class _Text:
    """Text, with any of its punctuation escaped."""

    def __init__(self, text: str) -> None:
        self._text = text
        #: A part that is never escaped, and so is quick to look for.
        self.sign: bytes = max(re.findall(rb"[A-Za-z0-9]*", text.encode()), key=len)

    @cached_property
    def _pattern(self) -> re.Pattern[bytes]:
        return re.compile(b"".join(map(_escapes, self._text)))

    def remove(self, data: bytes) -> bytes:
        return self._pattern.sub(REDACTED, data)


class _Wide:
    """Text in UTF-16."""

    def __init__(self, text: str, encoding: str) -> None:
        self.sign, self._redacted = text.encode(encoding), REDACTED.decode().encode(encoding)

    def remove(self, data: bytes) -> bytes:
        return data.replace(self.sign, self._redacted)


def _reach(text: str) -> int:
    """The most bytes that any form of it takes."""
    return sum(4 if character.encode().isalnum() else _WIDEST for character in text)


def _forms(text: str) -> Iterator[_Text | _Wide]:
    raw = text.encode()
    spellings = [text, text.lower(), text.upper(), raw.hex(), raw.hex().upper(), *_in_base64(raw)]
    yield from map(_Text, dict.fromkeys(spellings))
    yield from (_Wide(text, encoding) for encoding in ("utf-16-le", "utf-16-be"))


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
        *{" ": [r"\+|%2b"], "+": [" "], "'": ["&apos;"]}.get(character, []),
    ]
    return rb"(?:(?i:%b)|\\{0,3}%b)" % ("|".join(escaped).encode(), re.escape(raw))
