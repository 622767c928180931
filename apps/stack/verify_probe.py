"""The program that `verify` runs as each OS user. It tries things, and says what happened.

It reads a JSON list of `[verb, argument, ...]` and prints an outcome for each: "allowed",
"refused", or the error that kept it from finding out. It changes nothing. A verb may also be
a function of another app's, as `module:name`, which raises PermissionError when it is refused.
"""

import json
import os
import pkgutil
import socket
import sys
from collections.abc import Callable

import psycopg

ALLOWED, REFUSED = "allowed", "refused"
# libpq gives no error code for a failed login, and the cluster's messages are always English.
LOGIN_REFUSALS = ("Peer authentication failed", "permission denied for", "not permitted to log in")


def run_sql(address: str, statement: str) -> None:
    with psycopg.connect(address) as connection, connection.transaction(force_rollback=True):
        connection.execute(statement)


def read(path: str) -> None:
    os.close(os.open(path, os.O_RDONLY))


def enter(path: str) -> None:
    """Whoever can pass through a folder can open a file in it whose name they guess."""
    os.stat(f"{path}/.")  # noqa: PTH116 (pathlib would drop the dot)


def write(path: str) -> None:
    if not os.access(path, os.W_OK):
        raise PermissionError(path)


def connect(path: str) -> None:
    with socket.socket(socket.AF_UNIX) as peer:
        peer.connect(path)


VERBS: dict[str, Callable[..., None]] = {
    verb.__name__: verb for verb in (run_sql, read, enter, write, connect)
}


def attempt(verb: str, *arguments: str) -> str:
    try:
        (VERBS.get(verb) or pkgutil.resolve_name(verb))(*arguments)
    except (PermissionError, psycopg.errors.InsufficientPrivilege):
        return REFUSED
    except (OSError, psycopg.Error) as error:
        return REFUSED if any(words in str(error) for words in LOGIN_REFUSALS) else str(error)
    return ALLOWED


if __name__ == "__main__":
    print(json.dumps([attempt(*each) for each in json.load(sys.stdin)]))
