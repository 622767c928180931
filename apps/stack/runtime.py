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
from dataclasses import dataclass
from pathlib import Path

from apps.core.home import Home
from config import paths


@dataclass(frozen=True)
class Runtime:
    python: Path
    code: Path

    @property
    def environment(self) -> dict[str, str]:
        return {
            "PATH": os.environ.get("PATH", os.defpath),
            "LANG": "C.UTF-8",
            "PYTHONPATH": str(self.code),
            "PYTHONSAFEPATH": "1",
            "PYTHONNOUSERSITE": "1",
            "PYTHONUNBUFFERED": "1",
        }

    def command_line(self, home: Home) -> str:
        """What runs `bulkhead` on this installation, for a shell."""
        variables = [f"BULKHEAD_HOME={home.root}", f"PYTHONPATH={self.code}"]
        return shlex.join(["env", *variables, str(self.python), "-P", "-s", "-m", "config"])


def of(home: Home) -> Runtime:
    if home.isolated and not is_open():
        return Runtime(copy_folder(home) / "bin" / "python", copy_folder(home) / "code")
    return Runtime(Path(sys.executable), paths.CODE)


def copy_folder(home: Home) -> Path:
    return home.root / "runtime"


def is_open() -> bool:
    """Whether any user could run the program that this process is running."""
    import environ

    needed = [sys.executable, os.__file__, environ.__file__, paths.__file__]
    return all(closed_part(Path(path)) is None for path in needed)


def closed_part(path: Path) -> Path | None:
    """The folder or file on the way to `path` that other users cannot pass, if there is one."""
    for part in (*reversed(path.parents), *reversed(path.resolve().parents), path):
        needed = stat.S_IXOTH if part.is_dir() else stat.S_IROTH
        if part.exists() and not part.stat().st_mode & needed:
            return part
    return None


def hand_over_if_closed(home: Home, arguments: list[str]) -> None:
    """Continue in the installation's copy, which stays readable once privileges are dropped."""
    if os.geteuid() == 0 and home.isolated and home.launcher.exists() and not is_open():
        os.execv(home.launcher, [str(home.launcher), *arguments])


def current_user() -> str:
    return pwd.getpwuid(os.geteuid()).pw_name
