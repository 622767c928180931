"""What the drill does to its own installation."""

import errno
import os
import signal
import subprocess
import time
from contextlib import contextmanager

from apps.stack import supervision
from tests.installation import eventually, open_folder

DISK = "600m"


@contextmanager
def small_disk():
    """A filesystem in memory, so that filling it touches nothing of the machine's."""
    with open_folder() as folder:
        subprocess.run(
            ["mount", "-t", "tmpfs", "-o", f"size={DISK},mode=755", "drill", folder], check=True
        )
        try:
            yield folder
        finally:
            subprocess.run(["umount", "--lazy", folder], check=True)


def kill(stack, *services):
    def pids():
        return {name: each.pid for name, each in supervision.processes(stack.home).items()}

    before = pids()
    for service in services:
        os.kill(before[service], signal.SIGKILL)

    def are_back():
        now = pids()
        return all(now[service] not in (None, 0, before[service]) for service in services)

    eventually(are_back)


def fill(disk, seconds):
    """Keep the disk full for a while, taking whatever comes free."""
    assert disk.is_mount()
    filler, deadline = disk / "filler", time.monotonic() + seconds
    with filler.open("wb", buffering=0) as file:
        while time.monotonic() < deadline:
            try:
                file.write(bytes(1 << 20))
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise
                time.sleep(0.05)
    filler.unlink()
