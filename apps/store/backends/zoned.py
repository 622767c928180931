"""An installation's store: each key in the backend of its zone, under that zone's rules."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby, islice
from threading import Lock

from apps.core.errors import NotAllowed
from apps.store.backends.base import Backend, FoundValues, Layer, Usage
from apps.store.credentials import refuse_credentials
from apps.store.namespaces import PREFIXES, Zone, zone_of


class ZonedBackend(Backend):
    """A zone is opened on first use, so that a fault in S3 does not stop the audit trail.

    A zone's backend is asked only for that zone's keys. Whatever else is put there, such as a
    forged `config:` in a shared file, is never seen.
    """

    def __init__(self, open_zone: Callable[[Zone], Backend], *, sees_closed: bool = True) -> None:
        self._open_zone, self._sees_closed = open_zone, sees_closed
        self._opened: dict[Zone, Backend] = {}
        self._lock = Lock()

    def get(self, key: str) -> str | None:
        return self._backend(zone_of(key)).get(key)

    def put(self, key: str, value: str) -> None:
        self._backend(zone_of(key)).put(key, value)

    def delete(self, key: str) -> None:
        self._backend(zone_of(key)).delete(key)

    def swap(self, key: str, expected: str | None, value: str | None) -> bool:
        return self._backend(zone_of(key)).swap(key, expected, value)

    def keys(self, prefix: str, after: str, limit: int) -> list[str]:
        parts = (backend.keys(part, after, limit) for backend, part in self._parts(prefix))
        return list(islice(heapq.merge(*parts), limit))

    def get_many(self, keys: Sequence[str]) -> FoundValues:
        for zone, run in groupby(keys, zone_of):
            yield from self._backend(zone).get_many(list(run))

    def put_many(self, values: Mapping[str, str]) -> None:
        for backend, keys in self._split(values).items():
            backend.put_many({key: values[key] for key in keys})

    def delete_many(self, keys: Sequence[str]) -> None:
        for backend, part in self._split(keys).items():
            backend.delete_many(part)

    def usage(self, prefix: str) -> Usage:
        parts = [backend.usage(part) for backend, part in self._parts(prefix)]
        return Usage(sum(part.keys for part in parts), sum(part.bytes for part in parts))

    def close(self) -> None:
        for backend in self._opened.values():
            backend.close()

    def _backend(self, zone: Zone) -> Backend:
        if zone is Zone.CLOSED and not self._sees_closed:
            raise NotAllowed(
                "That key is closed to the agent. It may write under "
                f"{' '.join(PREFIXES[Zone.OPEN])} and add under {' '.join(PREFIXES[Zone.TRAIL])}"
            )
        with self._lock:
            if zone not in self._opened:
                self._opened[zone] = self._open_zone(zone)
            return self._opened[zone]

    def _split(self, keys: Iterable[str]) -> dict[Backend, list[str]]:
        parts = defaultdict(list)
        for key in keys:
            parts[self._backend(zone_of(key))].append(key)
        return parts

    def _parts(self, prefix: str) -> Iterator[tuple[Backend, str]]:
        """Each backend that may have keys under `prefix`, with the prefix to ask it for."""
        if ":" in prefix:
            yield self._backend(zone_of(prefix)), prefix
            return
        for zone, namespaces in PREFIXES.items():
            for namespace in namespaces:
                if namespace.startswith(prefix):
                    yield self._backend(zone), namespace.value
        if self._sees_closed:
            yield self._backend(Zone.CLOSED), prefix


class GuardedBackend(Layer):
    """PostgreSQL's grants hold the agent to these rules. This refuses first, with the reason."""

    def __init__(self, inner: Backend, *, for_agent: bool) -> None:
        super().__init__(inner)
        self._for_agent = for_agent

    def get(self, key: str) -> str | None:
        return self.inner.get(key)

    def get_many(self, keys: Sequence[str]) -> FoundValues:
        return self.inner.get_many(keys)

    def put(self, key: str, value: str) -> None:
        refuse_credentials(value)
        if zone_of(key) is Zone.TRAIL:
            self._add(key, value)
        else:
            self.inner.put(key, value)

    def put_many(self, values: Mapping[str, str]) -> None:
        for value in values.values():
            refuse_credentials(value)
        trail = {key: value for key, value in values.items() if zone_of(key) is Zone.TRAIL}
        for key, held in self.inner.get_many(sorted(trail)):
            if held != trail[key]:
                raise _only_added_to(key)
        self.inner.put_many({key: value for key, value in values.items() if key not in trail})
        for key, value in trail.items():
            self._add(key, value)

    def swap(self, key: str, expected: str | None, value: str | None) -> bool:
        if value is not None:
            refuse_credentials(value)
        changes = expected is not None and (value is not None or self._for_agent)
        if changes and zone_of(key) is Zone.TRAIL:
            raise _only_added_to(key)
        return self.inner.swap(key, expected, value)

    def delete_many(self, keys: Sequence[str]) -> None:
        for key in keys:
            if self._for_agent and zone_of(key) is Zone.TRAIL:
                raise _only_added_to(key)
        self.inner.delete_many(keys)

    def clear(self) -> None:
        raise NotAllowed("An installation's store holds its audit trail. Delete keys by name.")

    def _add(self, key: str, value: str) -> None:
        if not self.inner.swap(key, None, value) and self.inner.get(key) != value:
            raise _only_added_to(key)


def _only_added_to(key: str) -> NotAllowed:
    namespace = key.partition(":")[0]
    return NotAllowed(f"{namespace}: can only be added to, so {key} stays. Add another key.")
