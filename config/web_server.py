"""Serves the WSGI application on a Unix socket: python -m config.web_server SOCKET THREADS [--shed]

granian's own command adds a master process to restart the worker, which the supervisor does here.
"""

import os
import pkgutil
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, cast

from django.core.signals import request_finished, request_started
from granian.constants import Interfaces
from granian.log import LogLevels
from granian.net import SocketHolder  # type: ignore[attr-defined]
from granian.server.mt import MTServer

APPLICATION = "config.wsgi:application"
#: How long requests have to finish once the server is told to stop.
GRACE_SECONDS = 3
#: With --shed, the server starts afresh once it has been idle this long and has grown this much.
IDLE_SECONDS, GROWTH_BYTES = 120, 6 * 2**20
#: Names the listening socket that a server leaves to the one that takes its place.
LISTENER_VARIABLE = "BULKHEAD_LISTENER"
BACKLOG, DRAIN_SECONDS = 1024, 0.5


class SingleProcessServer(MTServer):
    """granian's server for a Python with no GIL, whose workers are threads. One needs no more."""

    #: Whether it was told to stop, and so must not start afresh.
    is_signalled = False

    def _check_gil(self) -> None:
        pass

    def _init_shared_socket(self) -> None:
        inherited = os.environ.pop(LISTENER_VARIABLE, None)
        descriptor = int(inherited) if inherited else listen(cast(Path, self.bind_uds))
        os.set_inheritable(descriptor, False)
        self._shd = SocketHolder(descriptor, True, BACKLOG)  # type: ignore[assignment, call-arg]

    def _unlink_pidfile(self) -> None:
        """It would remove the socket too, which by then may be the next server's."""

    def signal_handler_interrupt(self, *args: Any, **kwargs: Any) -> None:
        self.is_signalled |= bool(args)  # The shedder gives none.
        signal.alarm(GRACE_SECONDS)  # A thread cannot be killed, so this ends the process.
        super().signal_handler_interrupt(*args, **kwargs)  # type: ignore[no-untyped-call]


class MemoryShedder:
    """Python unloads nothing, so one previewed file would keep its libraries in memory for good."""

    def __init__(self, path: Path, stop: Callable[[], None]) -> None:
        self.path, self.stop = path, stop
        #: Where requests wait while the server starts afresh.
        self.next_listener: int | None = None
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
        while not (self._is_idle() and _resident_bytes() - fresh_bytes > GROWTH_BYTES):
            time.sleep(IDLE_SECONDS / 8)
        listener = listen(self.path)
        # A request that connected just before is still this server's to answer.
        time.sleep(DRAIN_SECONDS)
        while self._under_way:
            time.sleep(DRAIN_SECONDS)
        self.next_listener = listener
        self.stop()

    def _is_idle(self) -> bool:
        if self._under_way:  # The end of a long download may still be on its way out.
            self._used_at = time.monotonic()
        return time.monotonic() - self._used_at > IDLE_SECONDS


def listen(path: Path) -> int:
    """A new socket takes the place of any other in one step, so that no connection is refused."""
    draft = path.with_name("new")
    draft.unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(str(draft))
    listener.listen(BACKLOG)
    draft.chmod(0o660)
    draft.rename(path)
    return listener.detach()


def _resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


@cache
def _application() -> Any:
    return pkgutil.resolve_name(APPLICATION)


def _handle(*request: Any) -> Any:
    return _application()(*request)


def main(path: str, threads: str, *options: str) -> None:
    server = SingleProcessServer(
        APPLICATION,
        interface=Interfaces.WSGI,
        uds=Path(path),
        blocking_threads=int(threads),
        websockets=False,
        log_level=LogLevels.error,
    )
    shedder = MemoryShedder(Path(path), server.signal_handler_interrupt)
    # Once the socket listens, so that a request waits for the application and is not refused.
    server.on_startup(_application)
    if "--shed" in options:
        server.on_startup(shedder.start)
    server.serve(target_loader=lambda: _handle, wrap_loader=False)
    if (listener := shedder.next_listener) and not server.is_signalled:
        signal.alarm(0)
        os.set_inheritable(listener, True)
        os.execve(sys.executable, sys.orig_argv, os.environ | {LISTENER_VARIABLE: str(listener)})


if __name__ == "__main__":
    main(*sys.argv[1:])
