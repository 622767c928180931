"""systemctl and journalctl for a machine whose first process is not systemd.

It runs a unit's real command as its user, with its variables, umask and capabilities. It has none
of systemd's sandbox, and restarts nothing. It refuses any verb that Bulkhead is not known to use.

    python stand_in.py FOLDER systemctl start bulkhead-site.service
"""

import os
import shlex
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path


class Unit:
    def __init__(self, folder, name):
        self.name, self.file = name, folder / "units" / name
        self.pid_file, self.log = folder / f"{name}.pid", folder / f"{name}.log"
        self.link = folder / "enabled" / name

    def values(self, key):
        lines = (line.partition("=") for line in self.file.read_text().splitlines())
        found = " ".join(value for name, _, value in lines if name == key)
        return shlex.split(found.replace("%%", "%"))

    @property
    def pid(self):
        with suppress(FileNotFoundError, ProcessLookupError):
            pid = int(self.pid_file.read_text())
            if Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z":
                return pid
        return 0

    def start(self):
        [user], [group], [umask] = map(self.values, ("User", "Group", "UMask"))
        kept = [f"+{name[4:].lower()}" for name in self.values("CapabilityBoundingSet")]
        limits = ["--no-new-privs", f"--bounding-set={','.join(['-all', *kept])}"]
        switch = ["setpriv", f"--reuid={user}", f"--regid={group}", "--clear-groups", *limits]
        with self.log.open("ab") as log:
            process = subprocess.Popen(
                [*switch, *(word.replace("$$", "$") for word in self.values("ExecStart"))],
                env=dict(pair.split("=", 1) for pair in self.values("Environment")),
                cwd="/",
                umask=int(umask, 8),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.pid_file.write_text(str(process.pid))


def stop(units):
    """Those that others come after stop last."""
    needed = {name for unit in units for name in unit.values("After")}
    for last in (False, True):
        group = {unit: pid for unit in units if (unit.name in needed) == last and (pid := unit.pid)}
        for unit, pid in group.items():
            os.kill(pid, signal.Signals[unit.values("KillSignal")[0]])
        began = time.monotonic()
        for unit, pid in group.items():
            while unit.pid and time.monotonic() < began + int(unit.values("TimeoutStopSec")[0]):
                time.sleep(0.05)
            with suppress(ProcessLookupError):
                os.killpg(pid, signal.SIGKILL)
            unit.pid_file.unlink()


def systemctl(folder, verb, *arguments):
    units = [Unit(folder, name) for name in arguments if not name.startswith("-")]
    if verb not in {"show", "daemon-reload", "enable", "disable", "start", "stop", "kill"}:
        sys.exit(f"Unknown command verb {verb}.")
    for unit in units:
        if verb == "show":
            state = "active" if unit.pid else "inactive"
            print(f"MainPID={unit.pid}\nId={unit.name}\nActiveState={state}\n")
        elif verb == "enable":
            unit.link.touch()
        elif verb == "disable":
            unit.link.unlink()
        elif verb == "start" and not unit.pid:
            unit.start()
        elif verb == "kill":
            os.kill(unit.pid, signal.SIGHUP)
    if verb == "stop" or "--now" in arguments:
        stop(units)


def journalctl(folder, *arguments):
    options = dict(argument.partition("=")[::2] for argument in arguments)
    lines = Unit(folder, options["--unit"]).log.read_text().splitlines(keepends=True)
    sys.stdout.writelines(lines[-int(options["--lines"]) :])


def install(folder):
    """Make the folder that it keeps its state in, with the two programs in bin/."""
    for name in ("bin", "units", "enabled"):
        (folder / name).mkdir(parents=True)
    for name in ("systemctl", "journalctl"):
        command = shlex.join([sys.executable, "-IS", __file__, str(folder), name])
        (folder / "bin" / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (folder / "bin" / name).chmod(0o755)


if __name__ == "__main__":
    {"systemctl": systemctl, "journalctl": journalctl}[sys.argv[2]](
        Path(sys.argv[1]), *sys.argv[3:]
    )
