"""Serves the WSGI application on a Unix socket: python -m config.web_server SOCKET THREADS [--shed]

granian's own command adds a master process to restart the worker, which the supervisor does here.
"""

import os
import pkgutil
import signal
import sys
import threading
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

from django.core.signals import request_finished, request_started
from granian.constants import Interfaces
from granian.log import LogLevels
from granian.server.mt import MTServer

APPLICATION = "config.wsgi:application"
#: How long requests have to finish once the server is told to stop.
GRACE_SECONDS = 3
#: With --shed, the server starts afresh once it has been idle this long and has grown this much.
IDLE_SECONDS, GROWTH_BYTES = 120, 6 * 2**20


class SingleProcessServer(MTServer):
    """granian's server for a Python with no GIL, whose workers are threads. One needs no more."""

    def _check_gil(self) -> None:
        pass

    def signal_handler_interrupt(self, *args: Any, **kwargs: Any) -> None:
        signal.alarm(GRACE_SECONDS)  # A thread cannot be killed, so this ends the process.
        super().signal_handler_interrupt(*args, **kwargs)  # type: ignore[no-untyped-call]


class MemoryShedder:
    """Python unloads nothing, so one previewed file would keep its libraries in memory for good."""

    def __init__(self, stop: Callable[[], None]) -> None:
        self.stop, self.has_stopped = stop, False
        self._lock, self._under_way, self._used_at = threading.Lock(), 0, time.monotonic()

    def start(self) -> None:
        from django.urls import get_resolver

        get_resolver().url_patterns  # noqa: B018 (it loads the pages, which are no growth)
        request_started.connect(self._started)
        request_finished.connect(self._finished)
        threading.Thread(target=self._watch, args=[_resident_bytes()], daemon=True).start()

    def _started(self, environ: dict[str, Any], **kwargs: Any) -> None:
        with self._lock:
            self._under_way += 1
        if environ["PATH_INFO"] not in ("/-/health", "/-/ready"):
            self._used_at = time.monotonic()

    def _finished(self, **kwargs: Any) -> None:
        with self._lock:
            self._under_way -= 1

    def _watch(self, fresh_bytes: int) -> None:
        while not self.has_stopped:
            time.sleep(IDLE_SECONDS / 8)
            is_idle = not self._under_way and time.monotonic() - self._used_at > IDLE_SECONDS
            self.has_stopped = is_idle and _resident_bytes() - fresh_bytes > GROWTH_BYTES
        self.stop()


def _resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


@cache
def _application() -> Any:
    return pkgutil.resolve_name(APPLICATION)


def _handle(*request: Any) -> Any:
    return _application()(*request)


def main(socket: str, threads: str, *options: str) -> None:
    # granian will not replace the socket that a kill or a power cut has left behind.
    Path(socket).unlink(missing_ok=True)
    server = SingleProcessServer(
        APPLICATION,
        interface=Interfaces.WSGI,
        uds=Path(socket),
        uds_permissions=0o660,
        blocking_threads=int(threads),
        websockets=False,
        log_level=LogLevels.error,
    )
    shedder = MemoryShedder(server.signal_handler_interrupt)
    # Once the socket listens, so that a request waits for the application and is not refused.
    server.on_startup(_application)
    if "--shed" in options:
        server.on_startup(shedder.start)
    server.serve(target_loader=lambda: _handle, wrap_loader=False)
    if shedder.has_stopped:
        signal.alarm(0)
        os.execv(sys.executable, sys.orig_argv)


if __name__ == "__main__":
    main(*sys.argv[1:])
