"""What the kernel says about an installation's processes."""

import pwd
import socket
from contextlib import suppress
from pathlib import Path

LISTENING = "0A"


def family(pid):
    """A process and all its descendants."""
    parents = {other: int(fields[1]) for other, fields in table().items()}
    found = {pid}
    while children := {child for child, parent in parents.items() if parent in found} - found:
        found |= children
    return found


def everything(installation):
    """The supervisor and all that it has started."""
    return family(int((installation.root / "var/operator/supervisord.pid").read_text()))


def alive(pids):
    return {pid for pid, fields in table().items() if pid in pids and fields[0] != "Z"}


def users(pids):
    """The names behind every real, effective and saved user id."""
    found = set()
    for pid in pids:
        with suppress(FileNotFoundError, ProcessLookupError):
            ids = Path(f"/proc/{pid}/status").read_text().partition("Uid:")[2].split()[:3]
            found |= {pwd.getpwuid(int(number)).pw_name for number in ids}
    return found


def listening(pids):
    """The TCP addresses on which any of the processes accepts connections."""
    held = set()
    for pid in pids:
        with suppress(FileNotFoundError, ProcessLookupError):
            for descriptor in Path(f"/proc/{pid}/fd").iterdir():
                with suppress(FileNotFoundError):
                    held.add(str(descriptor.readlink()))
    tables = Path("/proc/net").glob("tcp*")
    rows = [line.split() for file in tables for line in file.read_text().splitlines()[1:]]
    ours = [row for row in rows if row[3] == LISTENING and f"socket:[{row[9]}]" in held]
    return {_address(*row[1].split(":")) for row in ours}


def _address(host, port):
    packed = bytes.fromhex(host)[::-1]
    return socket.inet_ntoa(packed) if len(packed) == 4 else host, int(port, 16)


def table():
    """Each process's state, parent and so on."""
    found = {}
    for path in Path("/proc").glob("[0-9]*"):
        with suppress(FileNotFoundError, ProcessLookupError):
            found[int(path.name)] = (path / "stat").read_text().rpartition(") ")[2].split()
    return found
