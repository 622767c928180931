"""The OS users, folders and keys of an installation, and who may open each file."""

import grp
import hashlib
import os
import pwd
import secrets
import stat
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from apps.core.errors import Refusal
from apps.core.files import write_atomically
from apps.core.home import Home
from apps.core.locks import file_lock
from apps.core.surfaces import SERVICE_ACCOUNTS, SURFACES, Account
from apps.stack import programs
from apps.stack.drift import Drift, repair

ACCESS_LISTS = {"system.posix_acl_access", "system.posix_acl_default"}
_NEW_USER = ("--system", "--user-group", "--home-dir=/nonexistent", "--shell=/usr/sbin/nologin")


@dataclass(frozen=True)
class ManagedPath:
    path: Path
    owner: Account
    group: Account
    mode: int

    def ids(self, home: Home) -> tuple[int, int]:
        return home.user(self.owner).pw_uid, home.user(self.group).pw_gid


def _folders(home: Home) -> list[ManagedPath]:
    """Parents come first. In a setgid folder, a new socket or file takes the folder's group."""
    operator, console, nginx = Account.OPERATOR, Account.CONSOLE, Account.NGINX
    shared = ("", "bin", "etc", "keys", "run", "static", "var")
    return [
        *(ManagedPath(home.root / name, operator, operator, 0o755) for name in shared),
        *(ManagedPath(home.state(account), account, account, 0o700) for account in Account),
        ManagedPath(home.logs, operator, operator, 0o700),
        ManagedPath(home.root / "var" / "verification", operator, console, 0o750),
        ManagedPath(home.workspace, Account.AGENT, Account.AGENT, 0o700),
        ManagedPath(home.downloads, Account.AGENT, nginx, 0o2750),
        ManagedPath(home.run("postgres"), Account.DB, Account.DB, 0o755),
        ManagedPath(home.run("redis"), console, console, 0o700),
        ManagedPath(home.run("console"), console, nginx, 0o2750),
        ManagedPath(home.run("site"), Account.SITE, nginx, 0o2750),
        ManagedPath(home.run("maintenance"), operator, console, 0o2750),
        ManagedPath(home.run("watchdog"), operator, operator, 0o755),
        ManagedPath(home.run("supervisor"), operator, operator, 0o700),
    ]


def permission_drift(home: Home, place: ManagedPath) -> Iterator[Drift]:
    found, restore = place.path.stat(), partial(_restore, home, place)
    if (found.st_uid, found.st_gid) != place.ids(home):
        owner, group = home.user(place.owner).pw_name, home.user(place.group).pw_name
        yield Drift(f"{place.path} does not belong to {owner}:{group}.", restore)
    if (mode := stat.S_IMODE(found.st_mode)) != (wanted := _mode(home, place)):
        yield Drift(f"{place.path} has mode {mode:o}, not {wanted:o}.", restore)
    if _access_lists(place.path):
        yield Drift(f"{place.path} has an access control list.", restore)


def write(home: Home, place: ManagedPath, content: str | bytes) -> None:
    write_atomically(place.path, content, mode=_mode(home, place), owner=place.ids(home))


def _mode(home: Home, place: ManagedPath) -> int:
    """In single-user mode nobody else has any business inside."""
    return place.mode if home.isolated else place.mode & 0o700


def _create(home: Home, place: ManagedPath) -> None:
    place.path.mkdir(mode=0o700)
    _restore(home, place)


def _restore(home: Home, place: ManagedPath) -> None:
    if place.path.is_symlink():
        raise Refusal(f"{place.path} is a symbolic link. Mount the other disk there instead.")
    for name in _access_lists(place.path):
        os.removexattr(place.path, name)
    os.chown(place.path, *place.ids(home))
    place.path.chmod(_mode(home, place))


def _access_lists(path: Path) -> set[str]:
    with suppress(OSError):  # Not every filesystem has them.
        return ACCESS_LISTS.intersection(os.listxattr(path))
    return set()


def file_drift(home: Home, place: ManagedPath, wanted: str) -> Iterator[Drift]:
    rewrite = partial(write, home, place, wanted)
    if not place.path.exists():
        yield Drift(f"{place.path} is missing.", rewrite)
    elif (found := place.path.read_text(errors="replace")) != wanted:
        yield Drift(f"{place.path} {_difference(found, wanted)}.", rewrite)
    if place.path.exists():
        yield from permission_drift(home, place)


def _difference(found: str, wanted: str) -> str:
    extra = [line.strip() for line in found.splitlines() if line not in wanted.splitlines()]
    lost = [line.strip() for line in wanted.splitlines() if line not in found.splitlines()]
    if extra:
        return f"has the line `{extra[0]}`"
    return f"lacks the line `{lost[0]}`" if lost else "has been edited"


def key_drift(home: Home) -> Iterator[Drift]:
    """Tasks are pickles signed with a surface's SECRET_KEY, so no two surfaces share one."""
    seen: dict[str, Account] = {}
    for surface in SURFACES:
        place = ManagedPath(home.key_file(surface), Account.OPERATOR, surface, 0o640)
        renew = partial(_renew_key, home, place)
        if not place.path.exists():
            yield Drift(f"{place.path} is missing.", renew)
        elif (first := seen.setdefault(place.path.read_text(), surface)) is not surface:
            yield Drift(f"The {surface} has the same key as the {first}.", renew)
        if place.path.exists():
            yield from permission_drift(home, place)


def key_fingerprint(home: Home) -> str:
    """Changes whenever a key does."""
    keys = [path.read_bytes() for path in map(home.key_file, SURFACES) if path.exists()]
    return hashlib.sha256(b"\n".join(keys)).hexdigest()


def _renew_key(home: Home, place: ManagedPath) -> None:
    write(home, place, secrets.token_urlsafe(50))


def provision_users() -> list[str]:
    """Two installations that start at once must not both add a user."""
    with file_lock(Path("/run/bulkhead-accounts.lock")):
        return repair(user_drift())


def user_drift() -> Iterator[Drift]:
    """The OS users of isolated mode. Installations on one machine share them."""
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


def folder_drift(home: Home, added: list[ManagedPath]) -> Iterator[Drift]:
    for folder in (*_folders(home), *added):
        if folder.path.exists():
            yield from permission_drift(home, folder)
        else:
            yield Drift(f"{folder.path} is missing.", partial(_create, home, folder))
    link = home.workspace / "downloads"
    if not os.path.lexists(link):
        yield Drift(f"{link} is missing.", partial(link.symlink_to, "../downloads"))
