"""Moving entries from one store to another."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from hashlib import sha256

from apps.core.errors import Refusal
from apps.core.progress import Progress, silent
from apps.store.errors import Unstorable
from apps.store.limits import VALUE_BYTES, check_key, check_value
from apps.store.provider import StorageProvider

BATCH_KEYS = 500


@dataclass(frozen=True)
class Copy:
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
) -> Copy:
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
                "Pass --overwrite to replace what differs."
            )


def _compare(
    source: StorageProvider,
    target: StorageProvider,
    prefixes: Sequence[str],
    report: Callable[[int], None],
) -> Copy:
    digest, keys, size = sha256(), 0, 0
    for batch in _batches(source, prefixes):
        arrived = target.get_many(batch)
        for key, value in batch.items():
            if arrived.get(key) != value:
                raise Refusal(
                    f"After the copy, the two stores differ at {key}. Stop what writes to them, "
                    "and copy again with --overwrite."
                )
            digest.update(f"{key}\0{value}\0".encode())
            keys, size = keys + 1, size + len(value.encode())
        report(keys)
    return Copy(keys, size, digest.hexdigest())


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
