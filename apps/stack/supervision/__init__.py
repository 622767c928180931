"""Starting, watching and stopping services, whether supervisord or systemd runs them."""

import time
from collections.abc import Collection

from apps.core.errors import Refusal
from apps.core.home import Home
from apps.stack import parts
from apps.stack.services import Service
from apps.stack.supervision.base import START_SECONDS, Process, Supervisor
from apps.stack.supervision.supervisord import Supervisord
from apps.stack.supervision.systemd import Systemd

#: A service that has died this often while starting will not do better next time.
MAX_STARTS = 8


def of(home: Home) -> Supervisor:
    return Systemd(home, home.config.systemd) if home.config.systemd else Supervisord(home)


def is_running(home: Home) -> bool:
    return of(home).is_running()


def processes(home: Home) -> dict[str, Process]:
    found = {each.name: each for each in of(home).processes()}
    names = (each.name for each in parts.all_services(home))
    return {name: found.get(name, Process(name, "stopped", None)) for name in names}


def states(home: Home) -> dict[str, str]:
    return {name: process.state for name, process in processes(home).items()}


def start(home: Home, wanted: Collection[Service]) -> None:
    """Start those of `wanted` that are not running, and return when the essential ones answer."""
    now = processes(home)
    of(home).start([each.name for each in wanted if now[each.name].state in {"stopped", "fatal"}])
    waiting: dict[Service, set[int]] = {each: set() for each in wanted if each.essential}
    deadline = time.monotonic() + START_SECONDS
    while waiting:
        now = processes(home)
        for service, pids in list(waiting.items()):
            if pid := now[service.name].pid:
                pids.add(pid)
            if pid and service.answers(home, pid):
                del waiting[service]
            elif len(pids) >= MAX_STARTS or time.monotonic() > deadline:
                output = "\n".join(of(home).tail(service.name, 8))
                raise Refusal(f"The {service.name} service did not start. It said:\n{output}")
        time.sleep(0.1 if waiting else 0)


def update(home: Home) -> None:
    """Tell the supervisor what the services are now. It stops or restarts those that differ.

    A command line can change with no more than the operator's PATH, so that may be any of them.
    """
    running = {each.name for each in of(home).processes() if each.pid}
    of(home).update()
    now = processes(home)
    if stopped := [
        each for each in parts.all_services(home) if each.name in running and not now[each.name].pid
    ]:
        start(home, stopped)


def reload(home: Home, service: Service) -> None:
    """Have a running service read its configuration again."""
    if processes(home)[service.name].state == "running":
        of(home).hang_up(service.name)


def stop(home: Home) -> None:
    of(home).stop()
