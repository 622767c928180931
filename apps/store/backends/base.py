"""What a backend is given, what it has to provide, and the limits that every backend keeps to."""

import os
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl

from apps.store.errors import Unavailable, Unreadable, Unstorable

#: An S3 object's name has 1,024 bytes, for the bucket's prefix and the escaped key.
KEY_BYTES = 400
VALUE_BYTES = 16 * 2**20
#: A value as a backend holds it, with room for encryption.
STORED_BYTES = 24 * 2**20
#: One batch is one statement, which PostgreSQL holds in memory.
BATCH_CHARACTERS = 128 * 2**20

#: Added to a prefix, it sorts after every key that has the prefix and before all later ones.
PAST_EVERY_KEY = "\U0010ffff" * (KEY_BYTES // 4 + 1)

PAGE = 1000


def check_key(key: str) -> None:
    if not (type(key) is str and key.isascii() and 0 < len(key) <= KEY_BYTES and "\0" not in key):
        _check(key, "key", KEY_BYTES)
        if not key:
            raise Unstorable("A key cannot be empty. Use one such as sessions:a.")


def check_prefix(prefix: str) -> None:
    _check(prefix, "prefix", KEY_BYTES)


def check_value(value: str) -> None:
    _check(value, "value", VALUE_BYTES)


def _check(text: str, what: str, most: int) -> None:
    if not isinstance(text, str):
        raise Unstorable(f"A {what} must be a string, and this is {type(text).__name__}.")
    try:
        size = len(text) if text.isascii() else len(text.encode())
    except UnicodeEncodeError as error:
        raise Unstorable(
            f"The {what} is not Unicode text at character {error.start + 1:,}. "
            "Encode binary data as Base64."
        ) from None
    if size > most:
        raise Unstorable(f"The {what} has {size:,} bytes, and the limit is {most:,}. Shorten it.")
    if "\0" in text:
        raise Unstorable(
            f"The {what} has a NUL character, which PostgreSQL cannot hold and so no backend "
            "takes. Encode it as JSON or Base64."
        )


@dataclass(frozen=True)
class Address:
    #: It may hold a password, so no message repeats it.
    url: str = field(repr=False)
    #: Where the files that the URL names are, unless their paths are absolute.
    folder: Path = Path()
    #: Whether to make the store if it is not there. Someone who only reads has mistyped its name.
    create: bool = True

    def __post_init__(self) -> None:
        if "\0" in self.url:
            raise Unavailable("The store's URL has a NUL character. Remove it.")

    @property
    def scheme(self) -> str:
        scheme, found, _ = self.url.partition("://")
        return scheme.lower() if found else ""

    def options(self, *known: str) -> dict[str, str]:
        """The query string. A misspelt option is refused, since it would change nothing."""
        options = dict(parse_qsl(self.url.partition("?")[2], keep_blank_values=True))
        if unknown := sorted(options.keys() - known):
            takes = ", ".join(known) or "none"
            raise Unavailable(f"{self.scheme}:// has no option {unknown[0]}. It takes: {takes}.")
        if empty := sorted(name for name, value in options.items() if not value):
            raise Unavailable(f"The store's option {empty[0]} is empty. Fill it in, or remove it.")
        return options

    def file(self, name: str | Path) -> Path:
        """As a shell reads a name: `~` is a home folder, if there is such a user."""
        return self.folder / os.path.expanduser(name)  # noqa: PTH111 (Path's raises if not)


class Usage(NamedTuple):
    keys: int
    #: Of the values, as they are stored.
    bytes: int


FoundValues = Iterator[tuple[str, str | Unreadable]]


class Backend(ABC):
    """Five methods are needed. Override the others where the backend has a quicker way.

    `StorageProvider` has checked every argument. A backend is safe to share between threads, and
    raises `Unavailable` in place of its driver's errors.
    """

    @abstractmethod
    def get(self, key: str) -> str | None: ...

    @abstractmethod
    def put(self, key: str, value: str) -> None: ...

    @abstractmethod
    def delete(self, key: str) -> None: ...

    @abstractmethod
    def swap(self, key: str, expected: str | None, value: str | None) -> bool:
        """Atomically go from `expected` to `value`, which differ. None means no such key."""

    @abstractmethod
    def keys(self, prefix: str, after: str, limit: int) -> list[str]:
        """The first `limit` keys that start with `prefix` and sort after `after`."""

    def pages(self, prefix: str, after: str = "", size: int = PAGE) -> Iterator[list[str]]:
        while keys := self.keys(prefix, after, size):
            yield keys
            if len(keys) < size:
                return
            after = keys[-1]

    def get_many(self, keys: Sequence[str]) -> FoundValues:
        """Each key that is still there, in order, without holding all the values at once."""
        for key in keys:
            try:
                if (value := self.get(key)) is not None:
                    yield key, value
            except Unreadable as error:
                yield key, error

    def put_many(self, values: Mapping[str, str]) -> None:
        for key, value in values.items():
            self.put(key, value)

    def delete_many(self, keys: Sequence[str]) -> None:
        for key in keys:
            self.delete(key)

    def usage(self, prefix: str) -> Usage:
        count = size = 0
        for keys in self.pages(prefix):
            for _, value in self.get_many(keys):
                count += 1
                size += len(value.encode()) if isinstance(value, str) else 0
        return Usage(count, size)

    def clear(self) -> None:
        for keys in self.pages(""):
            self.delete_many(keys)

    def close(self) -> None:  # noqa: B027 (a backend may have nothing to close)
        pass


class Layer(Backend):
    """A backend over another, which changes what happens to values and leaves keys alone."""

    def __init__(self, inner: Backend) -> None:
        self.inner = inner

    def keys(self, prefix: str, after: str, limit: int) -> list[str]:
        return self.inner.keys(prefix, after, limit)

    def delete(self, key: str) -> None:
        self.delete_many([key])

    def delete_many(self, keys: Sequence[str]) -> None:
        self.inner.delete_many(keys)

    def usage(self, prefix: str) -> Usage:
        return self.inner.usage(prefix)

    def clear(self) -> None:
        self.inner.clear()

    def close(self) -> None:
        self.inner.close()
