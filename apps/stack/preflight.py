"""What must hold before `bulkhead up` changes anything."""

import os
import re
import socket
from collections.abc import Collection

from apps.core.configuration import Configuration
from apps.core.errors import Refusal
from apps.core.home import Home
from apps.stack import certificates, parts, programs, runtime
from apps.stack.supervision.systemd import Systemd

#: The kernel's limit on a socket's path.
SOCKET_BYTES = 107
#: Supervisor binds its socket as NAME.PID first.
_SUPERVISOR_SOCKET = "supervisor/socket.4194304"


def check_machine(home: Home) -> None:
    _check_path(home)
    _check_folder(home)
    needed = [programs.postgres_folder(home) / "postgres"]
    needed += [programs.find("redis-server"), programs.find("nginx"), programs.setpriv()]
    if not home.isolated:
        return
    for path in (home.root.parent, *needed):
        if closed := runtime.closed_part(path):
            raise Refusal(
                f"Service users cannot reach {path}, because {closed} is closed to them. "
                "Use a place that every user can enter, such as one under /var/lib or /opt."
            )


def check_address(config: Configuration) -> None:
    """The addresses that Bulkhead prints, and the names that it answers to, come from `host`."""
    if config.tls:
        return
    if config.host == "127.0.0.1" and str(config.listen) not in {config.host, "0.0.0.0"}:
        raise Refusal(
            f"Nothing would answer at {config.host} while Bulkhead listens on {config.listen}. "
            "Add --host with the name or address that people will type."
        )


def check_tls(config: Configuration) -> None:
    if config.tls is None:
        return
    certificates.check(config.tls)
    for option, port in config.ports.items():
        if port < 1024 and not config.systemd:
            raise Refusal(
                f"nginx runs without privileges, so only systemd can give it port {port}. "
                f"Choose one from 1024 up with {option}."
            )


def check_supervisor(home: Home) -> None:
    if home.config.systemd:
        Systemd(home, home.config.systemd).check()


def check_ports(config: Configuration, *, ours: Collection[int]) -> None:
    family = socket.AF_INET6 if config.address.version == 6 else socket.AF_INET
    for option, port in config.ports.items():
        try:
            if port not in ours:
                socket.create_server((str(config.address), port), family=family).close()
        except OSError as error:
            raise Refusal(
                f"Port {port} on {config.address} cannot be used: {os.strerror(error.errno or 0)}. "
                f"Free it, or choose another with {option}."
            ) from error


def _check_path(home: Home) -> None:
    # The path stands in the configuration files of four programs, each with its own quoting.
    if odd := re.search(r"[^\w /.+@~-]", str(home.root)):
        raise Refusal(f"BULKHEAD_HOME ({home.root}) may not contain {odd[0]!r}. Choose another.")
    sockets = [
        home.run(_SUPERVISOR_SOCKET),
        *(home.socket(each.name) for each in parts.all_services(home)),
    ]
    excess = max(len(bytes(path)) for path in sockets) - SOCKET_BYTES
    if excess > 0:
        raise Refusal(
            f"BULKHEAD_HOME ({home.root}) is too long: a socket path under it would pass the "
            f"kernel's limit of {SOCKET_BYTES} bytes. Choose one that is {excess} bytes shorter."
        )


def _check_folder(home: Home) -> None:
    if home.exists:
        return
    nearest = next(folder for folder in (home.root, *home.root.parents) if folder.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise Refusal(f"{nearest} is not a folder that you can write to. Set BULKHEAD_HOME.")
    if nearest == home.root and {path.name for path in nearest.iterdir()} - {"lost+found"}:
        raise Refusal(
            f"{home.root} holds other files, and no installation. "
            "Set BULKHEAD_HOME to a new or empty folder."
        )
