"""The Python and the code that services run.

Service users cannot enter a closed folder such as /root, and Bulkhead never opens a folder that
it did not make. When the interpreter, the libraries or the code lie in one, the installation
gets a copy of its own.
"""

import os
import pwd
import shlex
import stat
import sys
import sysconfig
from dataclasses import dataclass, field
from pathlib import Path

from apps.core.home import Home
from config import paths


@dataclass(frozen=True)
class Runtime:
    python: Path
    code: Path
    #: What this Python needs in order to find its own parts.
    variables: dict[str, str] = field(default_factory=dict)

    @property
    def environment(self) -> dict[str, str]:
        return self.variables | {
            "PATH": os.environ.get("PATH", os.defpath),
            "LANG": "C.UTF-8",
            "PYTHONPATH": str(self.code),
            "PYTHONSAFEPATH": "1",
            "PYTHONNOUSERSITE": "1",
            "PYTHONUNBUFFERED": "1",
        }

    def command_line(self, home: Home) -> str:
        """What runs `bulkhead` on this installation, for a shell."""
        variables = self.variables | {"BULKHEAD_HOME": home.root, "PYTHONPATH": self.code}
        settings = (f"{name}={value}" for name, value in variables.items())
        return shlex.join(["env", *settings, str(self.python), "-P", "-s", "-m", "config"])


def of(home: Home) -> Runtime:
    if needs_copy(home) or is_copy(home):
        return _copy(copy_folder(home))
    return Runtime(Path(sys.executable), paths.CODE)


def _copy(folder: Path) -> Runtime:
    # A Python that has been copied still looks for these where it was built.
    variables = {"PYTHONTZPATH": "/usr/share/zoneinfo"}
    if sysconfig.get_config_var("Py_ENABLE_SHARED"):
        variables["LD_LIBRARY_PATH"] = str(folder / "python" / "lib")
    return Runtime(folder / "bin" / "python", folder / "code", variables)


def copy_folder(home: Home) -> Path:
    return home.root / "runtime"


def is_copy(home: Home) -> bool:
    return paths.CODE.is_relative_to(copy_folder(home))


def needs_copy(home: Home) -> bool:
    """Whether service users could not run the program that this process is running."""
    import environ

    needed = [sys.executable, os.__file__, environ.__file__, paths.__file__]
    return home.isolated and any(closed_part(Path(path)) for path in needed)


def closed_part(path: Path) -> Path | None:
    """The folder or file on the way to `path` that other users cannot pass, if there is one."""
    for part in (*reversed(path.parents), *reversed(path.resolve().parents), path):
        needed = stat.S_IXOTH if part.is_dir() else stat.S_IROTH
        if part.exists() and not part.stat().st_mode & needed:
            return part
    return None


def hand_over_if_closed(home: Home, arguments: list[str]) -> None:
    """Continue in the installation's copy, which stays readable once privileges are dropped."""
    if os.geteuid() == 0 and home.launcher.exists() and needs_copy(home):
        os.execv(home.launcher, [str(home.launcher), *arguments])


def current_user() -> str:
    return pwd.getpwuid(os.geteuid()).pw_name
