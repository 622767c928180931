"""The one interface to keys and values, and opening one by its URL."""

import builtins
from asyncio import to_thread
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, NoReturn, Self, cast

from apps.store.backends.base import (
    BATCH_CHARACTERS,
    PAGE,
    Address,
    Backend,
    Usage,
    check_key,
    check_prefix,
    check_value,
)
from apps.store.errors import Unavailable, Unreadable, Unstorable

OnUnreadable = Callable[[Unreadable], object] | None

DEFAULT_URL = "sqlite:///~/.local/share/bulkhead-store/store.db"
#: Another package adds a backend with an entry point in this group, named for its URL scheme.
ENTRY_POINTS = "bulkhead.store"

# By name, so that only the driver in use is imported.
_BUILT_IN = {
    "memory": "apps.store.backends.memory:MemoryBackend",
    "sqlite": "apps.store.backends.sqlite:SQLiteBackend",
    "postgresql": "apps.store.backends.postgres:connect",
    "postgres": "apps.store.backends.postgres:connect",
    "s3": "apps.store.backends.s3:S3Backend",
}


class StorageProvider:
    """Strings by key, on any backend. Threads may share one; each process opens its own.

    Keys sort by code point. A prefix is literal, and letter case counts.
    """

    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def get(self, key: str) -> str | None:
        check_key(key)
        return self._backend.get(key)

    def set(self, key: str, value: str) -> None:
        check_key(key)
        check_value(value)
        self._backend.put(key, value)

    def delete(self, key: str) -> None:
        """Remove the key, if it is there."""
        check_key(key)
        self._backend.delete(key)

    def compare_and_set(self, key: str, expected: str | None, value: str | None) -> bool:
        """Write only if the key holds `expected`, and say if it did. None means no such key."""
        check_key(key)
        if expected is not None:
            check_value(expected)
        if value is not None:
            check_value(value)
        if expected == value:
            return self._backend.get(key) == expected
        return self._backend.swap(key, expected, value)

    def has(self, key: str) -> bool:
        """Whether the key is there, even if its value cannot be read."""
        check_key(key)
        return self._backend.keys(key, "", 1) == [key]

    def get_many(self, keys: Iterable[str], *, skip: OnUnreadable = None) -> dict[str, str]:
        """The values of those keys that are there."""
        return dict(self._read(_batch(keys), skip))

    def set_many(self, values: Mapping[str, str]) -> None:
        """Write a batch. If one key or value is refused, none is written."""
        for key, value in values.items():
            check_key(key)
            check_value(value)
        if sum(map(len, values.values())) > BATCH_CHARACTERS:
            raise Unstorable(f"A batch holds {BATCH_CHARACTERS:,} characters at most. Split it.")
        self._backend.put_many(values)

    def delete_many(self, keys: Iterable[str]) -> None:
        self._backend.delete_many(_batch(keys))

    def list(
        self, prefix: str = "", *, after: str = "", limit: int | None = None
    ) -> builtins.list[str]:
        """The keys that start with `prefix`, sorted. `after` and `limit` select a page."""
        return [*islice(self.keys(prefix, after=after, page=min(limit or PAGE, PAGE)), limit)]

    def keys(self, prefix: str = "", *, after: str = "", page: int = PAGE) -> Iterator[str]:
        """Like `list`, in constant memory. The loop may change the store."""
        return (key for keys in self._pages(prefix, after, page) for key in keys)

    def items(
        self, prefix: str = "", *, after: str = "", page: int = PAGE, skip: OnUnreadable = None
    ) -> Iterator[tuple[str, str]]:
        """Keys with their values, in constant memory.

        An unreadable value raises, unless there is a `skip` to hand the error to.
        """
        pages = self._pages(prefix, after, page)
        return (item for keys in pages for item in self._read(keys, skip))

    def usage(self, prefix: str = "") -> Usage:
        check_prefix(prefix)
        return self._backend.usage(prefix)

    def clear(self) -> None:
        self._backend.clear()

    def close(self) -> None:
        backend, self._backend = self._backend, cast(Backend, _Closed())
        backend.close()

    def _pages(self, prefix: str, after: str, size: int) -> Iterator[builtins.list[str]]:
        check_prefix(prefix)
        check_prefix(after)
        return self._backend.pages(prefix, after, size)

    def _read(self, keys: builtins.list[str], skip: OnUnreadable) -> Iterator[tuple[str, str]]:
        for key, value in self._backend.get_many(keys):
            if isinstance(value, str):
                yield key, value
            elif skip is None:
                raise value
            else:
                skip(value)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()

    # The twins do the same in a thread, so that the event loop never waits.

    async def aget(self, key: str) -> str | None:
        return await to_thread(self.get, key)

    async def aset(self, key: str, value: str) -> None:
        await to_thread(self.set, key, value)

    async def adelete(self, key: str) -> None:
        await to_thread(self.delete, key)

    async def acompare_and_set(self, key: str, expected: str | None, value: str | None) -> bool:
        return await to_thread(self.compare_and_set, key, expected, value)

    async def ahas(self, key: str) -> bool:
        return await to_thread(self.has, key)

    async def aget_many(self, keys: Iterable[str], *, skip: OnUnreadable = None) -> dict[str, str]:
        return await to_thread(self.get_many, keys, skip=skip)

    async def aset_many(self, values: Mapping[str, str]) -> None:
        await to_thread(self.set_many, values)

    async def adelete_many(self, keys: Iterable[str]) -> None:
        await to_thread(self.delete_many, keys)

    async def alist(
        self, prefix: str = "", *, after: str = "", limit: int | None = None
    ) -> builtins.list[str]:
        return await to_thread(self.list, prefix, after=after, limit=limit)

    async def akeys(self, prefix: str = "", *, after: str = "") -> AsyncIterator[str]:
        pages = self._pages(prefix, after, PAGE)
        while keys := await to_thread(next, pages, None):
            for key in keys:
                yield key

    async def aitems(
        self, prefix: str = "", *, after: str = "", skip: OnUnreadable = None
    ) -> AsyncIterator[tuple[str, str]]:
        items = self.items(prefix, after=after, skip=skip)
        while item := await to_thread(next, items, None):
            yield item

    async def ausage(self, prefix: str = "") -> Usage:
        return await to_thread(self.usage, prefix)

    async def aclear(self) -> None:
        await to_thread(self.clear)

    async def aclose(self) -> None:
        await to_thread(self.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.aclose()


def _batch(keys: Iterable[str]) -> list[str]:
    if isinstance(keys, str):
        raise Unstorable("This takes a list of keys, and was given one key.")
    batch = list(keys)
    for key in batch:
        check_key(key)
    return sorted(batch)


class _Closed:
    """Takes the backend's place, so that no call has to ask whether the store is open."""

    def close(self) -> None:
        pass

    def __getattr__(self, name: str) -> NoReturn:
        raise Unavailable("This store is closed. Open it again with open_store.")


def open_store(
    url: str = DEFAULT_URL,
    *,
    key_file: str | Path | None = None,
    create: bool = True,
    folder: Path = Path(),
) -> StorageProvider:
    """Open memory://, sqlite:///PATH, postgresql://… or s3://BUCKET/PREFIX.

    With a `key_file`, values are encrypted before the backend sees them. Without `create`, a file
    or table that is not there yet is refused. Relative paths start at `folder`.
    """
    address = Address(url, folder, create)
    if key_file is None:
        return StorageProvider(open_backend(address))

    from apps.store.backends.encrypted import Keyring

    keyring = Keyring.read(address.file(key_file))
    return StorageProvider(keyring.wrap(open_backend(address)))


def open_backend(address: Address) -> Backend:
    try:
        factory = _factory(address.scheme)
    except ModuleNotFoundError as error:
        raise Unavailable(
            f"{address.scheme}:// needs the Python package {error.name}. Install it with pip."
        ) from error
    backend: Backend = factory(address)
    return backend


def _factory(scheme: str) -> Any:
    if scheme in _BUILT_IN:
        return resolve_name(_BUILT_IN[scheme])

    from importlib.metadata import entry_points

    plugins = entry_points(group=ENTRY_POINTS)
    if scheme not in plugins.names:
        known = ", ".join(f"{name}://" for name in sorted({*_BUILT_IN, *plugins.names}))
        raise Unavailable(f"A store's URL starts with one of {known}, as in sqlite:///store.db.")
    return plugins[scheme].load()
