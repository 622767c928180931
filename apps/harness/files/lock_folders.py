"""pi's locks: a folder `FILE.lock`, which is stale once nobody has touched it for a while."""

import errno
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from apps.core.errors import Refusal
from apps.harness import home
from apps.harness.files.schema import AUTH, SETTINGS

STALE_SECONDS = {AUTH: 30, SETTINGS: 10}
PATIENCE_SECONDS = 5.0

# pi clears a stale lock with rmdir, so the folder has to stay empty. A lock of ours is signed in
# its time of access instead, which pi never looks at: this second, plus our pid in nanoseconds.
_SIGNATURE_SECOND = 424_242_424


class PiLocked(Refusal):
    pass


@contextmanager
def held(name: str) -> Iterator[None]:
    """Hold pi's lock on the file `name`, if pi has one. Be quick: pi waits only about 180 ms."""
    taken = name in STALE_SECONDS and _take(_folder(name), STALE_SECONDS[name])
    try:
        yield
    finally:
        if taken:
            _remove(_folder(name))


def clear_abandoned(name: str) -> None:
    """Remove the lock that a killed write left, so that pi need not wait for it to go stale."""
    with suppress(FileNotFoundError):
        if name in STALE_SECONDS and _is_abandoned(_folder(name).stat(), STALE_SECONDS[name]):
            _folder(name).rmdir()


def _folder(name: str) -> Path:
    path = home.agent_dir() / name
    return Path(f"{os.path.realpath(path) if name == AUTH else path}.lock")


def _take(folder: Path, stale_seconds: int) -> bool:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        try:
            folder.mkdir()
        except FileExistsError:
            with suppress(FileNotFoundError):
                if _is_abandoned(folder.stat(), stale_seconds):
                    folder.rmdir()
                    continue
            time.sleep(0.02)
        except OSError as error:
            # Where no folder can be made no file can be replaced, and reading is still of use.
            if error.errno in (errno.ENOENT, errno.EACCES, errno.EROFS):
                return False
            raise
        else:
            with suppress(OSError):
                os.utime(folder, ns=(_SIGNATURE_SECOND * 10**9 + os.getpid(), time.time_ns()))
            return True
    raise PiLocked(
        f"pi holds the lock {folder}. Try again in a moment: a lock that nobody uses lapses "
        f"after {stale_seconds} seconds."
    )


def _is_abandoned(lock: os.stat_result, stale_seconds: int) -> bool:
    second, pid = divmod(lock.st_atime_ns, 10**9)
    try:
        if second == _SIGNATURE_SECOND:
            os.kill(pid, 0)
    except OSError as error:
        if error.errno == errno.ESRCH:
            return True
    return time.time() - lock.st_mtime > stale_seconds


def _remove(folder: Path) -> None:
    with suppress(FileNotFoundError):
        folder.rmdir()
