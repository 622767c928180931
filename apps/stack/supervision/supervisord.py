"""The installation's own supervisord, which also writes and rotates the logs."""

import shlex
import subprocess
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any
from xmlrpc.client import Fault, ServerProxy

from supervisor.xmlrpc import Faults, SupervisorTransport

from apps.core.errors import Refusal
from apps.core.files import write_atomically
from apps.core.surfaces import Account
from apps.stack import generated, parts, runtime
from apps.stack.supervision.base import START_SECONDS, Process, Supervisor

STOP_SECONDS = 120
_NOT_RUNNING = (FileNotFoundError, ConnectionError, Fault)


class Supervisord(Supervisor):
    def is_running(self) -> bool:
        return self._own_pid() is not None

    def processes(self) -> list[Process]:
        try:
            known = self._server.getAllProcessInfo()
        except _NOT_RUNNING:
            return []
        return [Process(it["name"], it["statename"].lower(), it["pid"] or None) for it in known]

    def update(self) -> None:
        write_atomically(self._file, self._configuration(), mode=0o600)
        if not self.is_running():
            return
        [(added, changed, removed)] = self._server.reloadConfig()
        for name in changed + removed:
            self._server.stopProcessGroup(name)
            self._server.removeProcessGroup(name)
        for name in added + changed:
            self._server.addProcessGroup(name)

    def start(self, names: Sequence[str]) -> None:
        if not self.is_running():
            self._launch()
        for name in names:
            try:
                self._server.startProcess(name, False)
            except Fault as fault:
                # One that dies at once is tried again, and the caller is watching.
                if fault.faultCode not in (Faults.SPAWN_ERROR, Faults.ALREADY_STARTED):
                    raise Refusal(
                        f"The {name} service cannot start: {fault.faultString}"
                    ) from fault

    def hang_up(self, name: str) -> None:
        self._server.signalProcess(name, "HUP")

    def stop(self) -> None:
        pid = self._own_pid()
        if pid is None:
            return
        # A fault means that a service has just died, or that someone else is stopping it too.
        with suppress(Fault):
            # Left to itself, supervisor stops one service at a time, and pauses after each.
            self.stop_together(
                {each.name for each in parts.all_services(self.home) if each.stops_first}
            )
            self.stop_together({each.name for each in self.processes()})
        with suppress(Fault):
            self._server.shutdown()
        if not _eventually(lambda: not _is_alive(pid), STOP_SECONDS):
            raise Refusal(f"The supervisor (process {pid}) did not stop. See `bulkhead logs`.")

    def log_names(self) -> list[str]:
        return [*(each.name for each in parts.all_services(self.home)), "supervisor"]

    def tail(self, name: str, lines: int) -> list[str]:
        path = self.home.logs / f"{name}.log"
        if not path.exists():
            return []
        with path.open(errors="replace") as file:
            return [line.rstrip("\n") for line in deque(file, lines)]

    def follow(self, names: Sequence[str], lines: int) -> None:
        files = [f"{name}.log" for name in names]
        subprocess.run(["tail", "-F", f"--lines={lines}", *files], cwd=self.home.logs, check=False)

    @property
    def _file(self) -> Path:
        return self.home.etc / "supervisord.conf"

    @property
    def _server(self) -> Any:
        transport = SupervisorTransport(serverurl=f"unix://{self.home.socket('supervisor')}")
        return ServerProxy("http://localhost", transport=transport).supervisor

    def _configuration(self) -> str:
        home = self.home
        return generated.render(
            home,
            self._file.name,
            operator=home.user(Account.OPERATOR).pw_name,
            services=[
                (each, _quoted(each.command_line(home))) for each in parts.all_services(home)
            ],
        )

    def _launch(self) -> None:
        program = runtime.of(self.home)
        command = [str(program.python), "-m", "supervisor.supervisord", f"-c{self._file}"]
        # Services inherit this environment and none of the operator's, which may hold credentials.
        result = subprocess.run(command, env=program.environment, capture_output=True, text=True)
        if result.returncode:
            raise Refusal(f"The supervisor did not start: {result.stderr.strip()}")
        if not _eventually(self.is_running, START_SECONDS):
            raise Refusal(f"The supervisor did not start. See {self.home.logs / 'supervisor.log'}.")

    def stop_together(self, names: set[str]) -> None:
        def alive() -> list[str]:
            return [each.name for each in self.processes() if each.name in names and each.pid]

        for name in alive():
            self._server.stopProcess(name, False)
        _eventually(lambda: not alive(), STOP_SECONDS)

    def _own_pid(self) -> int | None:
        try:
            return int(self._server.getPID())
        except _NOT_RUNNING:
            return None


def _quoted(command: list[str]) -> str:
    return shlex.join(command).replace("%", "%%")


def _eventually(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.05)
    return True


def _is_alive(pid: int) -> bool:
    """False for a zombie too, which stays for good in a container that has no init."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False
