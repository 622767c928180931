"""The machine's systemd, with a unit for each service and the logs in its journal."""

import re
import subprocess
from collections.abc import Collection, Sequence
from pathlib import Path

from apps.core.configuration import SystemdSettings
from apps.core.errors import Refusal
from apps.core.files import write_atomically
from apps.core.home import Home
from apps.core.surfaces import Account
from apps.stack import generated, parts, programs, runtime
from apps.stack.services import Service
from apps.stack.supervision.base import Process, Supervisor

STATES = {
    "active": "running",
    "activating": "starting",
    "deactivating": "stopping",
    "inactive": "stopped",
    "failed": "fatal",
}
#: In a unit file, % begins a specifier.
_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "%": "%%"})


class Systemd(Supervisor):
    def __init__(self, home: Home, settings: SystemdSettings) -> None:
        super().__init__(home)
        self.settings = settings

    def check(self) -> None:
        """Refuse unless systemd answers, and the units' names are free."""
        _systemctl("show", "--property=Version")
        if not self.settings.folder.is_dir():
            raise Refusal(f"There is no folder {self.settings.folder} for the units.")
        ours = self._installed()
        for unit in (self.settings.unit(each.name) for each in parts.all_services(self.home)):
            if (self.settings.folder / unit).exists() and unit not in ours:
                raise Refusal(
                    f"{self.settings.folder / unit} is not this installation's. "
                    "Give these units another name with `bulkhead deploy apply --name`."
                )

    def is_running(self) -> bool:
        return any(each.state not in {"stopped", "fatal"} for each in self.processes())

    def processes(self) -> list[Process]:
        if not (installed := self._installed()):
            return []
        shown = _systemctl("show", "--property=Id,ActiveState,MainPID", *installed)
        blocks = shown.strip().split("\n\n")
        return [self._process(dict(re.findall(r"(\w+)=(.*)", block))) for block in blocks]

    def update(self) -> None:
        self.check()
        before, wanted = self._installed(), render_units(self.home, self.settings)
        self._remove(before.keys() - wanted.keys())
        # PATH differs with who asks, and is no reason to restart anything.
        kept = before.keys() & wanted.keys()
        if changed := [unit for unit in kept if _command(before[unit]) != _command(wanted[unit])]:
            _systemctl("stop", *changed)
        for unit, text in wanted.items():
            write_atomically(self.settings.folder / unit, text)
        _systemctl("daemon-reload")
        _systemctl("enable", "--no-reload", *wanted)

    def start(self, names: Sequence[str]) -> None:
        # systemd refuses to start a unit that it has given up on.
        failed = {each.name for each in self.processes() if each.state == "fatal"}
        if again := [self.settings.unit(name) for name in names if name in failed]:
            _systemctl("reset-failed", *again)
        if wanted := [self.settings.unit(name) for name in names]:
            _systemctl("start", "--no-block", *wanted)

    def hang_up(self, name: str) -> None:
        _systemctl("kill", "--kill-who=main", "--signal=HUP", self.settings.unit(name))

    def stop(self) -> None:
        if installed := self._installed():
            _systemctl("stop", *installed)

    def retire(self) -> None:
        self._remove(self._installed())
        _systemctl("daemon-reload")

    def log_names(self) -> list[str]:
        return [each.name for each in parts.all_services(self.home)]

    def tail(self, name: str, lines: int) -> list[str]:
        return _run(*self._journal([name], lines), "--output=cat").splitlines()

    def follow(self, names: Sequence[str], lines: int) -> None:
        subprocess.run([*self._journal(names, lines), "--follow"], check=False)

    def _installed(self) -> dict[str, str]:
        """The text of each unit file that this installation wrote, by its name."""
        files = sorted(self.settings.folder.glob(self.settings.unit("*")))
        texts = {path.name: path.read_text() for path in files if path.is_file()}
        ours = f'Environment="BULKHEAD_HOME={self.home.root}"'
        return {unit: text for unit, text in texts.items() if ours in text.splitlines()}

    def _remove(self, unwanted: Collection[str]) -> None:
        if unwanted:
            _systemctl("disable", "--now", *unwanted)
        for unit in unwanted:
            (self.settings.folder / unit).unlink()

    def _process(self, shown: dict[str, str]) -> Process:
        name = shown["Id"].removeprefix(f"{self.settings.name}-").removesuffix(".service")
        state = STATES.get(shown["ActiveState"], shown["ActiveState"])
        return Process(name, state, int(shown["MainPID"]) or None)

    def _journal(self, names: Sequence[str], lines: int) -> list[str | Path]:
        chosen = (f"--unit={self.settings.unit(name)}" for name in names)
        return [programs.find("journalctl", "systemd"), "--quiet", f"--lines={lines}", *chosen]


def _command(unit: str) -> list[str]:
    return [line for line in unit.splitlines() if line.startswith("ExecStart=")]


def _systemctl(*arguments: str) -> str:
    return _run(programs.find("systemctl", "systemd"), *arguments)


def _run(*command: str | Path) -> str:
    result = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if result.returncode:
        raise Refusal(f"`{Path(command[0]).name} {command[1]}` failed: {result.stderr.strip()}")
    return result.stdout


def render_units(home: Home, systemd: SystemdSettings) -> dict[str, str]:
    """The text of each unit, by its file's name."""
    return {
        systemd.unit(each.name): _unit(home, systemd, each) for each in parts.all_services(home)
    }


def _unit(home: Home, systemd: SystemdSettings, service: Service) -> str:
    variables = runtime.of(home).environment | service.environment(home)
    # Units stop in the reverse of the order in which they start.
    needed = [
        each for each in parts.all_services(home) if service.stops_first and not each.stops_first
    ]
    writable = [home.root, *([systemd.folder] if service.account is Account.OPERATOR else [])]
    return generated.render(
        home,
        "systemd.service",
        service=service,
        after=[systemd.unit(each.name) for each in needed],
        variables=[_quoted(f"{name}={value}") for name, value in variables.items()],
        # Only here does systemd expand $NAME.
        command=[_quoted(part).replace("$", "$$") for part in ("env", *service.command(home))],
        writable=map(_quoted, writable),
    )


def _quoted(word: object) -> str:
    return f'"{str(word).translate(_ESCAPES)}"'
