"""A time limit that a query cannot lift, because its client keeps it."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from apps.core.errors import Refusal


class TimedOut(Refusal):
    """The client hung up."""


@contextmanager
def socket_timeout(line: socket.socket, seconds: float, *faults: type[Exception]) -> Iterator[None]:
    """Shut `line` after `seconds`. `faults` are what its driver raises then."""
    expired = threading.Event()

    def hang_up() -> None:
        expired.set()
        with suppress(OSError):
            line.shutdown(socket.SHUT_RDWR)

    timer = threading.Timer(seconds, hang_up)
    timer.start()
    try:
        yield
    except faults as fault:
        if expired.is_set():
            raise TimedOut(f"The query was stopped at its limit of {seconds:g} s.") from fault
        raise
    finally:
        timer.cancel()
