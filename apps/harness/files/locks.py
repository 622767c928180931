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

# pi clears a stale lock with rmdir, so the folder has to stay empty. These nanoseconds in its
# time are all that tells a lock of ours from one of pi's.
_OUR_MARK = 424_242_400


class Locked(Refusal):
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
        if name in STALE_SECONDS and _folder(name).stat().st_mtime_ns % 10**9 == _OUR_MARK:
            _remove(_folder(name))


def _folder(name: str) -> Path:
    path = home.agent_dir() / name
    return Path(f"{path.resolve() if name == AUTH else path}.lock")


def _take(folder: Path, stale_seconds: int) -> bool:
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        try:
            folder.mkdir()
        except FileExistsError:
            with suppress(FileNotFoundError):
                if time.time() - folder.stat().st_mtime > stale_seconds:
                    folder.rmdir()
            time.sleep(0.02)
        except OSError as error:
            # Where no folder can be made no file can be replaced, and reading is still of use.
            if error.errno in (errno.ENOENT, errno.EACCES, errno.EROFS):
                return False
            raise
        else:
            marked = int(time.time()) * 10**9 + _OUR_MARK
            with suppress(OSError):
                os.utime(folder, ns=(marked, marked))
            return True
    raise Locked(
        f"pi holds the lock {folder}. Try again in a moment: a lock that nobody uses lapses "
        f"after {stale_seconds} seconds."
    )


def _remove(folder: Path) -> None:
    with suppress(FileNotFoundError):
        folder.rmdir()
