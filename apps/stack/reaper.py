"""A supervisord plug-in that ends what a dead service left behind.

When nginx's master is killed, its workers keep the port, and a new master cannot start. The same
goes for other servers' workers. Supervisor gives each service a process group, which names them.
"""

import os
import signal
from contextlib import suppress
from typing import Any

from supervisor import events


def install(supervisord: Any) -> object:
    """Declared as an RPC interface with no methods, since an event listener would be a process."""
    events.subscribe(events.ProcessStateExitedEvent, _reap)
    return object()


def _reap(event: Any) -> None:
    if pid := event.process.pid:  # Group 0 would be supervisord's own.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)
