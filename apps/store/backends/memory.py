"""memory://, which lasts as long as the store is open."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from threading import RLock

from apps.store.backends.base import Address, Backend


class MemoryBackend(Backend):
    def __init__(self, address: Address) -> None:
        address.options()
        self._values: dict[str, str] = {}
        # Put in order only when someone lists, so that a write costs the same at any size.
        self._order: list[str] = []
        self._is_sorted = True
        self._deleted: set[str] = set()
        self._lock = RLock()

    def get(self, key: str) -> str | None:
        with self._lock:
            return self._values.get(key)

    def put(self, key: str, value: str) -> None:
        with self._lock:
            if key in self._deleted:
                self._deleted.remove(key)
            elif key not in self._values:
                self._order.append(key)
                self._is_sorted = False
            self._values[key] = value

    def put_many(self, values: Mapping[str, str]) -> None:
        with self._lock:
            super().put_many(values)

    def delete(self, key: str) -> None:
        with self._lock:
            if self._values.pop(key, None) is not None:
                self._deleted.add(key)
            if len(self._deleted) > len(self._values):
                self._order = [each for each in self._order if each in self._values]
                self._deleted.clear()

    def swap(self, key: str, expected: str | None, value: str | None) -> bool:
        with self._lock:
            if self._values.get(key) != expected:
                return False
            if value is None:
                self.delete(key)
            else:
                self.put(key, value)
            return True

    def keys(self, prefix: str, after: str, limit: int) -> list[str]:
        with self._lock:
            if not self._is_sorted:
                self._order.sort()
                self._is_sorted = True
            found: list[str] = []
            start = max(bisect_left(self._order, prefix), bisect_right(self._order, after))
            for position in range(start, len(self._order)):
                key = self._order[position]
                if len(found) == limit or not key.startswith(prefix):
                    break
                if key in self._values:
                    found.append(key)
            return found
