"""From a URL to a store."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from apps.store.addresses import Address
from apps.store.backends.base import Backend
from apps.store.errors import Unavailable
from apps.store.provider import StorageProvider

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
