"""Holding a socket for a server that runs only while it is used, as systemd's socket units do."""

import logging
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

from apps.stack import programs

logger = logging.getLogger(__name__)

BACKLOG = 1024
#: How long a connection has to send its first byte.
PATIENCE = 5


def listen(path: Path) -> socket.socket:
    path.unlink(missing_ok=True)
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(str(path))
    path.chmod(0o660)
    listener.listen(BACKLOG)
    return listener


def serve(listener: socket.socket, module: str) -> None:
    """For ever, run `python -m MODULE LISTENER CONNECTION` whenever a request finds no server.

    The arguments are file descriptors. While no server runs, connections wait in the queue.
    """
    while True:
        try:
            listener.setblocking(True)  # The last server changed that.
            connection, _ = listener.accept()
            with connection:
                if _has_request(connection):
                    _run(module, listener, connection)
        except OSError as error:
            logger.error("%s failed: %s", module, error)
            time.sleep(1)


def _has_request(connection: socket.socket) -> bool:
    """`verify` only connects, which is no reason to start a server."""
    connection.settimeout(PATIENCE)
    with suppress(OSError):
        return bool(connection.recv(1, socket.MSG_PEEK))
    return False


def _run(module: str, listener: socket.socket, connection: socket.socket) -> None:
    descriptors = [listener.fileno(), connection.fileno()]
    python = [str(programs.setpriv()), "--pdeathsig=KILL", sys.executable, "-m", module]
    server = subprocess.Popen([*python, *map(str, descriptors)], pass_fds=descriptors)
    connection.close()  # Or its peer would never see it end.
    if code := server.wait():
        logger.error("%s ended with status %s", module, code)
