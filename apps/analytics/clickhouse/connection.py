"""Logging in to ClickHouse, and wording its errors."""

import logging
import re
import socket
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from clickhouse_driver import Client, errors

from apps.analytics.clickhouse import address
from apps.core.errors import Refusal
from apps.core.home import Home
from apps.core.surfaces import Account

CONNECT_SECONDS = 5
SILENCE_SECONDS = 300
_LISTENING = "0A"

# It logs a traceback for each error that it then raises.
logging.getLogger("clickhouse_driver").setLevel(logging.CRITICAL)


class Unreachable(Refusal):
    """ClickHouse does not answer."""


class QueryFailed(Refusal):
    """ClickHouse would not run a statement. `number` is its code for the fault."""

    def __init__(self, error: errors.Error) -> None:
        said = str(error.message).partition("Stack trace:")[0].replace("DB::Exception: ", "")
        super().__init__(f"ClickHouse says: {said.strip().rstrip('.')[:1000]}.")
        self.number = error.code


def connect(
    home: Home, account: Account, *, database: str | None = None
) -> AbstractContextManager[Client]:
    user, file = _address(home).users[account], address.password_file(home, account)
    try:
        return log_in(home, user, file.read_text(), database)
    except FileNotFoundError:
        raise Unreachable(f"Put the password of ClickHouse's user {user} in {file}.") from None


@contextmanager
def log_in(home: Home, user: str, password: str, database: str | None = None) -> Iterator[Client]:
    where = _address(home)
    # The login sends the password, and anyone can take a loopback port while the server is down.
    if where.private and _listeners(where.port) != {home.user(Account.CLICKHOUSE).pw_uid}:
        raise _unreachable(where)
    client = Client(
        host=where.host,
        port=where.port,
        secure=where.secure,
        database=database or where.database,
        user=user,
        password=password,
        connect_timeout=CONNECT_SECONDS,
        sync_request_timeout=CONNECT_SECONDS * 6,
        send_receive_timeout=SILENCE_SECONDS,
        disable_reconnect=True,
    )
    try:
        with client:
            client.connection.connect()
            yield client
    except errors.ServerException as error:
        raise QueryFailed(error) from error
    except (errors.Error, EOFError, ConnectionError, TimeoutError) as error:
        raise _unreachable(where) from error


def identifier(name: str) -> str:
    return "`" + re.sub(r"[`\\]", r"\\\g<0>", name) + "`"


def literal(text: str) -> str:
    return "'" + re.sub(r"['\\]", r"\\\g<0>", text) + "'"


def _address(home: Home) -> address.Address:
    if where := address.find(home):
        return where
    raise Unreachable(f"ClickHouse is the engine, but {address.file(home)} is missing.")


def _unreachable(where: address.Address) -> Unreachable:
    hint = "See `bulkhead logs clickhouse`" if where.private else "Check the server"
    return Unreachable(f"ClickHouse does not answer at {where}. {hint}, and try again.")


def _listeners(port: int) -> set[int]:
    """The OS users that listen on this port of 127.0.0.1."""
    loopback = int.from_bytes(socket.inet_aton("127.0.0.1"), sys.byteorder)
    sockets = map(str.split, Path("/proc/net/tcp").read_text().splitlines())
    local = f"{loopback:08X}:{port:04X}"
    return {int(each[7]) for each in sockets if (each[1], each[3]) == (local, _LISTENING)}
