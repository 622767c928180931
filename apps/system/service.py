"""The system service: one process, with a socket for each surface."""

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
    server = uvicorn.Server(server_settings(application))
    gc.freeze()
    # Every call waits for the audit log's thread, which by default waits 5 ms for each turn.
    sys.setswitchinterval(0.0002)
    # uvicorn raises the signal again once it has stopped, which would skip the last entries.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    try:
        server.run([listen(surface.socket(home)) for surface in Surface])
    finally:
        application.log.flush().result()


if __name__ == "__main__":
    main()
