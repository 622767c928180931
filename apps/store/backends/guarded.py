"""The installation's rules. PostgreSQL's grants hold the agent to them; this explains them."""

from collections.abc import Mapping, Sequence

from apps.core.errors import NotAllowed
from apps.store.backends.base import Backend, Found, Layer
from apps.store.credentials import refuse_credentials
from apps.store.namespaces import Zone, zone_of


class GuardedBackend(Layer):
    def __init__(self, inner: Backend, *, for_agent: bool) -> None:
        super().__init__(inner)
        self._for_agent = for_agent

    def get(self, key: str) -> str | None:
        return self.inner.get(key)

    def get_many(self, keys: Sequence[str]) -> Found:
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
