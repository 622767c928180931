"""What a backend has to provide."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from apps.store.errors import Unreadable

PAGE = 1000


class Usage(NamedTuple):
    keys: int
    #: Of the values, as they are stored.
    bytes: int


Found = Iterator[tuple[str, str | Unreadable]]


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

    def get_many(self, keys: Sequence[str]) -> Found:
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
