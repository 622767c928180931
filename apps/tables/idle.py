"""Connections that wait for their next use, since a new one costs more than a page or a cell."""

import threading
import time
from typing import Generic, Protocol, TypeVar

#: Few and briefly, since each is a process, and counts against its login's limit.
MAX_IDLE, IDLE_SECONDS = 5, 5


class Closable(Protocol):
    def close(self) -> None: ...


Kept = TypeVar("Kept", bound=Closable)


class IdlePool(Generic[Kept]):
    def __init__(self) -> None:
        self._lock, self._is_watched = threading.Lock(), False
        #: Each with its key and since when, the longest idle first.
        self._idle: list[tuple[object, Kept, float]] = []

    def take(self, key: object) -> Kept | None:
        with self._lock:
            places = [at for at, each in enumerate(self._idle) if each[0] == key]
            return self._idle.pop(places[-1])[1] if places else None

    def put(self, key: object, kept: Kept) -> None:
        with self._lock:
            self._idle.append((key, kept, time.monotonic()))
            if len(self._idle) > MAX_IDLE:
                self._idle.pop(0)[1].close()
            if not self._is_watched:
                self._is_watched = True
                threading.Thread(target=self._watch, daemon=True).start()

    def close(self, idle_for: float = 0) -> None:
        with self._lock:
            while self._idle and self._idle[0][2] <= time.monotonic() - idle_for:
                self._idle.pop(0)[1].close()

    def _watch(self) -> None:
        while True:
            time.sleep(1)
            self.close(IDLE_SECONDS)
            with self._lock:
                if not self._idle:
                    self._is_watched = False
                    return
