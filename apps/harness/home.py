"""Where pi and the harness keep their files."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from apps.core.locks import file_lock

PACKAGE = Path(__file__).resolve().parent
JOURNAL = "write"

_chosen: ContextVar[Path | None] = ContextVar("agent_dir", default=None)


def agent_dir() -> Path:
    named = os.environ.get("PI_CODING_AGENT_DIR") or "~/.pi/agent"
    return (_chosen.get() or expand(named)).absolute()


def expand(path: str) -> Path:
    """As pi reads a path: `~/` is the home folder, and `~name` is only a name."""
    return Path(path).expanduser() if path.partition("/")[0] == "~" else Path(path)


def state_dir() -> Path:
    return agent_dir() / "alfred-pi"


def make_state_dir(*below: str) -> Path:
    folder = state_dir()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for name in below:
        folder /= name
        folder.mkdir(mode=0o700, exist_ok=True)
    return folder


@contextmanager
def using(folder: Path) -> Iterator[None]:
    """Work on the pi in `folder`, whatever this process's environment says."""
    token = _chosen.set(folder)
    try:
        yield
    finally:
        _chosen.reset(token)


@contextmanager
def exclusively() -> Iterator[None]:
    """Keep other harness processes from writing."""
    agent_dir().mkdir(mode=0o700, parents=True, exist_ok=True)
    with file_lock(agent_dir()):
        yield


def has_interrupted_write() -> bool:
    """It costs one look, so that only `transaction.recover` needs the code that writes."""
    return any(state_dir().glob(f"{JOURNAL}-*.json"))


def repository(start: Path) -> Path | None:
    return next((folder for folder in (start, *start.parents) if (folder / ".git").exists()), None)


def project_folders(start: Path) -> list[Path]:
    """`start` and its parents, as far as the root of its repository. The last is the project."""
    root = repository(start) or start
    return [folder for folder in (start, *start.parents) if folder.is_relative_to(root)]
