"""Measuring and sweeping the installation's store, and copying one store to another."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256

from django.conf import settings

from apps.core import hints
from apps.core.actions import action
from apps.core.actors import Actor, StaffRole
from apps.core.errors import Refusal
from apps.core.progress import Progress, silent
from apps.store import installation, retention
from apps.store.backends.base import VALUE_BYTES, Address, Usage, check_key, check_value
from apps.store.errors import Unavailable, Unstorable
from apps.store.namespaces import Namespace, Zone, zone_of
from apps.store.provider import StorageProvider

BATCH_KEYS = 500


@dataclass(frozen=True)
class NamespaceUsage:
    namespace: Namespace
    backend: str
    kept: str
    usage: Usage | None
    #: Why there is no usage. One backend that is down does not hide the others.
    fault: str = ""


@action("measure the store")
def measure_store(*, by: Actor) -> list[NamespaceUsage]:
    """What each namespace of the installation holds, where, and for how long."""
    chosen, rows, faults = settings.HOME.config.store, [], dict[Zone, str]()
    for namespace in Namespace:
        zone, usage = zone_of(namespace), None
        if by.is_agent and zone is Zone.CLOSED:
            continue
        try:
            usage = None if zone in faults else installation.current().usage(namespace)
        except Unavailable as error:
            faults[zone] = str(error)
        backend = Address(chosen.url).scheme if chosen.url and zone is Zone.OPEN else "console_db"
        kept = retention.describe(chosen.retention, namespace)
        rows.append(NamespaceUsage(namespace, backend, kept, usage, faults.get(zone, "")))
    return rows


@action("sweep the store", role=StaffRole.ADMIN, agent=False)
def sweep_store(dry_run: bool = False, *, by: Actor) -> list[retention.SweepCount]:
    policy = settings.HOME.config.store.retention
    return retention.sweep(installation.current(), policy, dry_run=dry_run)


@dataclass(frozen=True)
class CopiedKeys:
    keys: int
    bytes: int
    #: Of the keys and values as the target gave them back, in order.
    sha256: str


def copy(
    source: StorageProvider,
    target: StorageProvider,
    prefixes: Sequence[str] = ("",),
    *,
    overwrite: bool = False,
    vet: Callable[[str], None] = lambda value: None,
    progress: Progress = silent,
) -> CopiedKeys:
    """Copy the keys under `prefixes`, and read them back. The source is left as it is.

    `vet` refuses what this target alone would. All that can be refused is refused before the
    first write, and a copy that is interrupted can be run again.
    """
    total = 0
    for batch in _batches(source, prefixes):
        _check_fit(batch, vet)
        if not overwrite:
            _check_free(batch, target)
        total += len(batch)
        progress("Checking", total, 0)
    done = 0
    for batch in _batches(source, prefixes):
        target.set_many(batch)
        done += len(batch)
        progress("Copying", done, total)
    return _compare(source, target, prefixes, lambda count: progress("Comparing", count, total))


def _check_fit(batch: dict[str, str], vet: Callable[[str], None]) -> None:
    for key, value in batch.items():
        try:
            check_key(key)
            check_value(value)
            vet(value)
        except Unstorable as error:
            raise Unstorable(f"{key[:100]!r} cannot be copied, so nothing was. {error}") from None


def _check_free(batch: dict[str, str], target: StorageProvider) -> None:
    for key, held in target.get_many(batch).items():
        if held != batch[key]:
            raise Refusal(
                f"The target has another value for {key}, so nothing was copied. "
                f"Use {hints.option('overwrite')} to replace what differs."
            )


def _compare(
    source: StorageProvider,
    target: StorageProvider,
    prefixes: Sequence[str],
    report: Callable[[int], None],
) -> CopiedKeys:
    digest, keys, size = sha256(), 0, 0
    for batch in _batches(source, prefixes):
        arrived = target.get_many(batch)
        for key, value in batch.items():
            if arrived.get(key) != value:
                raise Refusal(
                    f"After the copy, the two stores differ at {key}. Stop what writes to them, "
                    f"and copy again with {hints.option('overwrite')}."
                )
            digest.update(f"{key}\0{value}\0".encode())
            keys, size = keys + 1, size + len(value.encode())
        report(keys)
    return CopiedKeys(keys, size, digest.hexdigest())


def _batches(store: StorageProvider, prefixes: Sequence[str]) -> Iterator[dict[str, str]]:
    batch: dict[str, str] = {}
    size = 0
    for prefix in sorted(prefixes):
        for key, value in store.items(prefix):
            batch[key], size = value, size + len(value)
            if len(batch) == BATCH_KEYS or size >= VALUE_BYTES:
                yield batch
                batch, size = {}, 0
    if batch:
        yield batch
