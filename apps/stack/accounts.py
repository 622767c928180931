"""The OS users of isolated mode. Installations on one machine share them."""

import grp
import pwd
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from apps.core.errors import Refusal
from apps.core.locks import file_lock
from apps.core.surfaces import SERVICE_ACCOUNTS
from apps.stack import programs
from apps.stack.drift import Drift, repair

_NEW_USER = ("--system", "--user-group", "--home-dir=/nonexistent", "--shell=/usr/sbin/nologin")


def provision() -> list[str]:
    """Two installations that start at once must not both add a user."""
    with file_lock(Path("/run/bulkhead-accounts.lock")):
        return repair(drift())


def drift() -> Iterator[Drift]:
    for name in (account.user for account in SERVICE_ACCOUNTS):
        try:
            user = pwd.getpwnam(name)
        except KeyError:
            yield Drift(f"The user {name} is missing.", partial(_run, "useradd", *_NEW_USER, name))
            continue
        if (primary := grp.getgrgid(user.pw_gid).gr_name) != name:
            problem = f"{name}'s main group is {primary}."
            yield Drift(problem, partial(_run, "usermod", f"--gid={name}", name))
        if others := [group.gr_name for group in grp.getgrall() if name in group.gr_mem]:
            problem = f"{name} is in the group {', '.join(others)}."
            yield Drift(problem, partial(_run, "usermod", "--groups=", name))


def _run(program: str, *arguments: str) -> None:
    command = [str(programs.find(program, "passwd")), *arguments]
    result = subprocess.run(command, capture_output=True, text=True)
    if result.returncode:
        raise Refusal(f"{program} failed for {arguments[-1]}: {result.stderr.strip()}")
