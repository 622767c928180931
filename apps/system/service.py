"""The system service: one process, with a socket for each surface."""

import asyncio
import gc
import resource
import signal
import socket
import sys
from pathlib import Path

import django
import uvicorn

from apps.core.home import Home
from apps.system.api.protocol import Surface
from apps.system.exchange import server_settings


class QuietServer(uvicorn.Server):
    async def main_loop(self) -> None:
        """uvicorn's own wakes ten times a second, to see whether a signal has come."""
        signalled = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, signalled.set)
        if not self.should_exit:
            await signalled.wait()


def listen(path: Path) -> socket.socket:
    """The folder gives the socket its group, and so decides who may connect."""
    path.unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(str(path))
    path.chmod(0o660)
    return listener


def main() -> None:
    # A core file would hold every secret in use.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    django.setup()
    from apps.system.application import Application

    home = Home.current()
    application = Application(home)
    server = QuietServer(server_settings(application))
    gc.freeze()
    # Every call waits for the audit log's thread, which by default waits 5 ms for each turn.
    sys.setswitchinterval(0.0002)
    try:
        server.run([listen(surface.socket(home)) for surface in Surface])
    finally:
        application.log.flush().result()


if __name__ == "__main__":
    main()
