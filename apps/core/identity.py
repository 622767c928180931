"""Becoming one of an installation's OS users."""

import os
import pwd
import tempfile

from apps.core.errors import NotAllowed
from apps.core.home import Home
from apps.core.surfaces import Account


def require(home: Home, account: Account) -> None:
    """Refuse unless this process is `account`, or is the operator and so may become it."""
    if os.geteuid() == home.user(Account.OPERATOR).pw_uid:
        return
    if not home.isolated:
        owner = home.user(Account.OPERATOR).pw_name
        raise NotAllowed(f"{home.root} is a single-user installation. Run this as {owner}.")
    caller = pwd.getpwuid(os.geteuid()).pw_name
    if caller != account.user:
        raise NotAllowed(
            f"{home.root} is an isolated installation, and {caller} may not do this there. "
            "Run it as root."
        )


def become(home: Home, account: Account) -> None:
    """Give up the operator's rights for those of `account`, for good."""
    require(home, account)
    user = home.user(account)
    if os.geteuid() != user.pw_uid:
        os.setgroups([])
        os.setgid(user.pw_gid)
        os.setuid(user.pw_uid)
    os.umask(0o077)
    os.environ.update(environment(home, account))
    tempfile.tempdir = None


def environment(home: Home, account: Account) -> dict[str, str]:
    """The variables that tell a process who it is and where it may write."""
    name = home.user(account).pw_name
    return {
        "BULKHEAD_HOME": str(home.root),
        "HOME": str(home.state(account)),
        "TMPDIR": str(home.state(account)),
        "USER": name,
        "LOGNAME": name,
    }
