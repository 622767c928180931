"""Starting, watching and stopping services through the installation's own supervisord."""

import subprocess
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from xmlrpc.client import Fault, ServerProxy

from supervisor.xmlrpc import SupervisorTransport

from apps.core.errors import Refusal
from apps.core.home import Home
from apps.stack import logs, runtime, services
from apps.stack.services import Service

START_SECONDS = 180
STOP_SECONDS = 120
#: A service that has died this often while starting will not do better next time.
MOST_STARTS = 8


@dataclass(frozen=True)
class Process:
    name: str
    state: str
    pid: int | None


def is_running(home: Home) -> bool:
    return _own_pid(home) is not None


def processes(home: Home) -> dict[str, Process]:
    found = {each.name: Process(each.name, "stopped", None) for each in services.of(home)}
    for info in _supervisor(home).getAllProcessInfo() if is_running(home) else ():
        if (name := info["name"]) in found:
            found[name] = Process(name, info["statename"].lower(), info["pid"] or None)
    return found


def start(home: Home, wanted: Collection[Service]) -> None:
    """Start those of `wanted` that are not running, and return when the essential ones answer."""
    if not is_running(home):
        _launch(home)
    for service in wanted:
        if processes(home)[service.name].state in {"stopped", "fatal"}:
            _supervisor(home).startProcess(service.name, False)
    waiting: dict[Service, set[int]] = {each: set() for each in wanted if each.essential}
    deadline = time.monotonic() + START_SECONDS
    while waiting:
        for service, pids in list(waiting.items()):
            if pid := processes(home)[service.name].pid:
                pids.add(pid)
            if pid and service.answers(home, pid):
                del waiting[service]
            elif len(pids) >= MOST_STARTS or time.monotonic() > deadline:
                last_words = "\n".join(logs.tail(home, service.name, 8))
                raise Refusal(f"The {service.name} service did not start. It said:\n{last_words}")
        time.sleep(0.1 if waiting else 0)


def update(home: Home) -> None:
    """Have a running supervisor learn of new services, and stop those that changed or went."""
    if not is_running(home):
        return
    supervisor = _supervisor(home)
    [(added, changed, removed)] = supervisor.reloadConfig()
    for name in changed + removed:
        supervisor.stopProcessGroup(name)
        supervisor.removeProcessGroup(name)
    for name in added + changed:
        supervisor.addProcessGroup(name)


def reload(home: Home, service: Service) -> None:
    """Have a running service read its configuration again."""
    if processes(home)[service.name].state == "running":
        _supervisor(home).signalProcess(service.name, "HUP")


def stop(home: Home) -> None:
    pid = _own_pid(home)
    if pid is None:
        return
    # A fault means that a service has just died, or that someone else is stopping it too.
    with suppress(Fault):
        # Left to itself, supervisor stops one service at a time, and pauses after each.
        _stop_together(home, {each.name for each in services.of(home) if each.stops_first})
        _stop_together(home, {info["name"] for info in _supervisor(home).getAllProcessInfo()})
    with suppress(Fault):
        _supervisor(home).shutdown()
    if not _eventually(lambda: not _is_alive(pid), STOP_SECONDS):
        raise Refusal(f"The supervisor (process {pid}) did not stop. See `bulkhead logs`.")


def _stop_together(home: Home, names: set[str]) -> None:
    def alive() -> list[str]:
        everything = _supervisor(home).getAllProcessInfo()
        return [info["name"] for info in everything if info["name"] in names and info["pid"]]

    for name in alive():
        _supervisor(home).stopProcess(name, False)
    _eventually(lambda: not alive(), STOP_SECONDS)


def _launch(home: Home) -> None:
    program = runtime.of(home)
    command = [
        str(program.python),
        "-m",
        "supervisor.supervisord",
        f"-c{home.etc}/supervisord.conf",
    ]
    # Services inherit this environment and nothing of the operator's, which may hold credentials.
    result = subprocess.run(command, env=program.environment, capture_output=True, text=True)
    if result.returncode:
        raise Refusal(f"The supervisor did not start: {result.stderr.strip()}")
    if not _eventually(lambda: is_running(home), START_SECONDS):
        raise Refusal(f"The supervisor did not start. See {home.logs / 'supervisor.log'}.")


def _eventually(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


def _supervisor(home: Home) -> Any:
    transport = SupervisorTransport(serverurl=f"unix://{home.socket('supervisor')}")
    return ServerProxy("http://localhost", transport=transport).supervisor


def _own_pid(home: Home) -> int | None:
    try:
        return int(_supervisor(home).getPID())
    except (FileNotFoundError, ConnectionError, Fault):
        return None


def _is_alive(pid: int) -> bool:
    """False for a zombie too, which stays for good in a container that has no init."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False
