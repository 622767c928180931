"""Starting a program as the agent, in its workspace."""

import os
import shutil
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import NoReturn

from django.conf import settings

from apps.core import identity
from apps.core.errors import Refusal
from apps.core.surfaces import Account
from apps.core.terminal import warn
from apps.stack import programs
from apps.workspace import briefing, files

#: What a terminal program needs. The rest of the caller's environment may hold credentials.
INHERITED = {"COLORTERM", "LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "NO_COLOR", "TERM", "TZ"}
#: What this installation's Python needs to find its parts, and `apps.tables.client`.
FOR_PYTHON = {"LD_LIBRARY_PATH", "PYTHONPATH", "PYTHONTZPATH"}
FULL_TRUST = (
    "This program has full trust: it can read every column unmasked, confidential and restricted "
    "ones too, and send them to its model's provider. For masks, connect it to `bulkhead mcp` "
    "instead."
)


def environment(passed: Iterable[str] = ()) -> dict[str, str]:
    home = settings.HOME
    names = {*INHERITED, *FOR_PYTHON, *passed}
    folders = [home.launcher.parent, Path(sys.executable).parent, *os.get_exec_path()]
    return (
        {name: value for name, value in os.environ.items() if name in names}
        | identity.environment(home, Account.AGENT)
        # With one OS user, this is all that tells the agent's commands from the operator's.
        | {"BULKHEAD_AS": "agent", "SHELL": "/bin/bash", "PWD": str(files.root())}
        # A program can read every column with psql, so masking its commands would be a pretence.
        | {"BULKHEAD_SHELL": "1"}
        # A job's commands leave the agent's news to a program that someone is using.
        | {"BULKHEAD_UNATTENDED": "1"}
        | {"PATH": os.pathsep.join(dict.fromkeys(map(str, folders)))}
    )


def run(command: list[str], passed: list[str]) -> NoReturn:
    """Become the program. `passed` names more of the caller's variables to give it."""
    if unset := [name.partition("=")[0] for name in passed if name not in os.environ]:
        raise Refusal(f"--env takes the name of a variable that is set, and {unset[0]} is not.")
    variables = environment(passed)
    del variables["BULKHEAD_UNATTENDED"]
    os.chdir(files.root())
    if shutil.which(command[0], path=variables["PATH"]) is None:
        raise Refusal(
            f"{variables['USER']} cannot find or run {command[0]}. Install it where every user "
            "can read it, such as /usr/local/bin."
        )
    briefing.prepare_workspace()
    briefing.write()
    warn(FULL_TRUST)
    setpriv = str(programs.setpriv())
    os.execve(setpriv, [setpriv, "--no-new-privs", "--", *command], variables)
