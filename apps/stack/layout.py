"""The folders of an installation, and who may enter each."""

import os
import stat
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from apps.core.errors import Refusal
from apps.core.files import write_atomically
from apps.core.home import Home
from apps.core.surfaces import Account
from apps.stack import parts
from apps.stack.drift import Drift

ACCESS_LISTS = {"system.posix_acl_access", "system.posix_acl_default"}


@dataclass(frozen=True)
class Place:
    path: Path
    owner: Account
    group: Account
    mode: int

    def ids(self, home: Home) -> tuple[int, int]:
        return home.user(self.owner).pw_uid, home.user(self.group).pw_gid


def folders(home: Home) -> list[Place]:
    """Parents come first. In a setgid folder, a new socket or file takes the folder's group."""
    operator, console, nginx = Account.OPERATOR, Account.CONSOLE, Account.NGINX
    shared = ("", "bin", "etc", "keys", "run", "static", "var")
    return [
        *(Place(home.root / name, operator, operator, 0o755) for name in shared),
        *(Place(home.state(account), account, account, 0o700) for account in Account),
        Place(home.logs, operator, operator, 0o700),
        Place(home.root / "var" / "verification", operator, console, 0o750),
        Place(home.workspace, Account.AGENT, Account.AGENT, 0o700),
        Place(home.downloads, Account.AGENT, nginx, 0o2750),
        Place(home.run("postgres"), Account.DB, Account.DB, 0o755),
        Place(home.run("redis"), console, console, 0o700),
        Place(home.run("console"), console, nginx, 0o2750),
        Place(home.run("site"), Account.SITE, nginx, 0o2750),
        Place(home.run("maintenance"), operator, console, 0o2750),
        Place(home.run("watchdog"), operator, operator, 0o755),
        Place(home.run("supervisor"), operator, operator, 0o700),
        *(folder for part in parts.installed() for folder in part.folders(home)),
    ]


def drift(home: Home) -> Iterator[Drift]:
    for folder in folders(home):
        if folder.path.exists():
            yield from permission_drift(home, folder)
        else:
            yield Drift(f"{folder.path} is missing.", partial(_create, home, folder))
    link = home.workspace / "downloads"
    if not os.path.lexists(link):
        yield Drift(f"{link} is missing.", partial(link.symlink_to, "../downloads"))


def permission_drift(home: Home, place: Place) -> Iterator[Drift]:
    found, restore = place.path.stat(), partial(_restore, home, place)
    if (found.st_uid, found.st_gid) != place.ids(home):
        owner, group = home.user(place.owner).pw_name, home.user(place.group).pw_name
        yield Drift(f"{place.path} does not belong to {owner}:{group}.", restore)
    if (mode := stat.S_IMODE(found.st_mode)) != (wanted := _mode(home, place)):
        yield Drift(f"{place.path} has mode {mode:o}, not {wanted:o}.", restore)
    if _access_lists(place.path):
        yield Drift(f"{place.path} has an access control list.", restore)


def write(home: Home, place: Place, content: str | bytes) -> None:
    write_atomically(place.path, content, mode=_mode(home, place), owner=place.ids(home))


def _mode(home: Home, place: Place) -> int:
    """In single-user mode nobody else has any business inside."""
    return place.mode if home.isolated else place.mode & 0o700


def _create(home: Home, place: Place) -> None:
    place.path.mkdir(mode=0o700)
    _restore(home, place)


def _restore(home: Home, place: Place) -> None:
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
