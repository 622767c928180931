"""The installation's own store, as bulkhead.yaml describes it."""

import os
from collections.abc import Collection, Sequence
from functools import cache
from pathlib import Path
from threading import local
from typing import TYPE_CHECKING, Any

import psycopg
from django.conf import settings
from django.db import Error, connections

from apps.core.configuration import StoreSettings
from apps.core.surfaces import Account, Database, Role
from apps.store.backends.base import Address, Backend
from apps.store.backends.postgres import PostgresBackend, execute, refusal_for
from apps.store.backends.zoned import GuardedBackend, ZonedBackend
from apps.store.models import Trail
from apps.store.namespaces import Zone
from apps.store.provider import StorageProvider, open_backend, open_store

if TYPE_CHECKING:
    from apps.store.backends.encrypted import Keyring

_ALIAS = Database.CONSOLE.alias


def current() -> StorageProvider:
    """The store, with this surface's rights. Do not close it.

    What it keeps in console_db goes through Django's connection, and so commits or rolls back
    with the caller's transaction.
    """
    return _open(settings.HOME.config.store, settings.SURFACE, os.getpid())


def is_agent() -> bool:
    return settings.SURFACE is Account.AGENT


def added_by_agent(keys: Collection[str]) -> set[str]:
    """Which of these keys of `taint:`, `lineage:` or `audit:` the agent's login added."""
    added = Trail.objects.filter(key__in=keys, writer=Role.AGENT)
    return set(added.values_list("key", flat=True))


def own_file(name: str | Path) -> Path:
    """A relative path is in the surface's private folder, so each has a credential of its own."""
    return Address("", settings.HOME.state(settings.SURFACE)).file(name)


def keyring(chosen: StoreSettings) -> "Keyring | None":
    if chosen.key_file is None:
        return None

    from apps.store.backends.encrypted import Keyring

    return Keyring.read(own_file(chosen.key_file))


def at_rest(chosen: StoreSettings) -> Backend:
    """The values as they are stored: under the encryption, and with no guard."""

    def open_zone(zone: Zone) -> Backend:
        if zone is Zone.OPEN and chosen.url is not None:
            return open_backend(Address(chosen.url, own_file("")))
        return PostgresBackend(_DjangoSession(), zone)

    return ZonedBackend(open_zone, sees_closed=not is_agent())


def open_beside(url: str, *, create: bool) -> StorageProvider:
    """Another store, opened as it would be if bulkhead.yaml named it: same user, same key."""
    key_file = settings.HOME.config.store.key_file
    return open_store(url, key_file=key_file, create=create, folder=own_file(""))


@cache
def _open(chosen: StoreSettings, surface: Account, process: int) -> StorageProvider:
    """Once in each process, since a forked worker must not use its parent's connections."""
    backend = at_rest(chosen)
    if keys := keyring(chosen):
        backend = keys.wrap(backend)
    return StorageProvider(GuardedBackend(backend, for_agent=surface is Account.AGENT))


class _DjangoSession(local):
    """Prepared statements on Django's connection, whose own cursor would take twice as long."""

    _cursor: psycopg.Cursor[Any] | None = None

    def run(self, statement: str, values: Sequence[Any]) -> tuple[list[Any], int]:
        database = connections[_ALIAS]
        database.validate_no_broken_transaction()
        try:
            database.close_if_health_check_failed()
            if self._cursor is None or self._cursor.connection is not database.connection:
                database.ensure_connection()
                database.connection.prepare_threshold = 5
                self._cursor = psycopg.Cursor(database.connection)
            return execute(self._cursor, statement, values)
        except (psycopg.Error, Error) as error:
            # Django then checks the connection after this request or task.
            database.errors_occurred = True
            raise refusal_for(error) from error

    def close(self) -> None:
        """The connection is Django's to close."""
