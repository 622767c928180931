"""Where ClickHouse is, logging in to it, and wording its errors.

The address is in a file, because `bulkhead up` needs it before any database runs.
"""

import logging
import re
import socket
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Self
from urllib.parse import unquote, urlsplit

from pydantic import BaseModel, ConfigDict

from apps.core import hints
from apps.core.errors import Refusal
from apps.core.home import Home
from apps.core.surfaces import Account

if TYPE_CHECKING:
    from clickhouse_driver import Client, errors

#: The accounts that have a ClickHouse user.
USERS = (Account.CONSOLE, Account.AGENT)
#: The memory for a query that someone typed, and the longest that the agent's may run.
MAX_BYTES, AGENT_SECONDS = 1024**3, 30
#: ClickHouse's codes for these faults.
UNKNOWN_TABLE, READ_ONLY = 60, 164
_PORTS = {"clickhouse": 9000, "clickhouses": 9440}


class ServerAddress(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    #: Whether Bulkhead runs the server itself.
    private: bool = True
    host: str = "127.0.0.1"
    port: int
    secure: bool = False
    database: str = "analytics"
    users: dict[Account, str] = {account: account.user for account in USERS}

    @classmethod
    def parse(cls, url: str, agent_user: str) -> Self:
        try:
            parts = urlsplit(url.strip())
            port = _PORTS[parts.scheme] if parts.port is None else parts.port
            host = (parts.hostname or "").encode("idna").decode()
        except (ValueError, KeyError):
            raise _not_an_address() from None
        if parts.password is not None:
            raise Refusal("Others can read a command line. Give the password in --password-file.")
        user, database = parts.username, parts.path.strip("/")
        if parts.scheme not in _PORTS or parts.query or parts.fragment or "/" in database:
            raise _not_an_address()
        if not (host and port and user and database and (user + database).isprintable()):
            raise _not_an_address()
        return cls(
            private=False,
            host=host,
            port=port,
            secure=parts.scheme == "clickhouses",
            database=unquote(database),
            users={Account.CONSOLE: unquote(user), Account.AGENT: agent_user},
        )

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def _not_an_address() -> Refusal:
    return Refusal(
        "Give the address of the native protocol as clickhouse://USER@HOST:PORT/DATABASE, "
        "or with clickhouses:// for TLS."
    )


def address_file(home: Home) -> Path:
    return home.root / "clickhouse.json"


def password_file(home: Home, account: Account) -> Path:
    return home.root / "keys" / f"clickhouse-{account}.key"


def find_address(home: Home) -> ServerAddress | None:
    try:
        return ServerAddress.model_validate_json(address_file(home).read_bytes())
    except FileNotFoundError:
        return None


CONNECT_SECONDS = 5
SILENCE_SECONDS = 300
_LISTENING = "0A"

# It logs a traceback for each error that it then raises.
logging.getLogger("clickhouse_driver").setLevel(logging.CRITICAL)


class ClickHouseDown(Refusal):
    """ClickHouse does not answer."""


class ClickHouseError(Refusal):
    """ClickHouse would not run a statement. `number` is its code for the fault."""

    def __init__(self, error: "errors.Error") -> None:
        said = str(error.message).partition("Stack trace:")[0].replace("DB::Exception: ", "")
        super().__init__(f"ClickHouse says: {said.strip().rstrip('.')[:1000]}.")
        self.number = error.code


def connect(
    home: Home, account: Account, *, database: str | None = None
) -> AbstractContextManager["Client"]:
    user, file = _address(home).users[account], password_file(home, account)
    try:
        return log_in(home, user, file.read_text(), database)
    except FileNotFoundError:
        raise ClickHouseDown(f"Put the password of ClickHouse's user {user} in {file}.") from None


@contextmanager
def log_in(home: Home, user: str, password: str, database: str | None = None) -> Iterator["Client"]:
    from clickhouse_driver import Client, errors  # Most installations never load it.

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
        raise ClickHouseError(error) from error
    except (errors.Error, EOFError, ConnectionError, TimeoutError) as error:
        raise _unreachable(where) from error


def identifier(name: str) -> str:
    return "`" + re.sub(r"[`\\]", r"\\\g<0>", name) + "`"


def literal(text: str) -> str:
    return "'" + re.sub(r"['\\]", r"\\\g<0>", text) + "'"


def _address(home: Home) -> ServerAddress:
    if where := find_address(home):
        return where
    raise ClickHouseDown(f"ClickHouse is the engine, but {address_file(home)} is missing.")


def _unreachable(where: ServerAddress) -> ClickHouseDown:
    hint = f"See {hints.command('logs', 'clickhouse')}" if where.private else "Check the server"
    return ClickHouseDown(f"ClickHouse does not answer at {where}. {hint}, and try again.")


def _listeners(port: int) -> set[int]:
    """The OS users that listen on this port of 127.0.0.1."""
    loopback = int.from_bytes(socket.inet_aton("127.0.0.1"), sys.byteorder)
    sockets = map(str.split, Path("/proc/net/tcp").read_text().splitlines())
    local = f"{loopback:08X}:{port:04X}"
    return {int(each[7]) for each in sockets if (each[1], each[3]) == (local, _LISTENING)}


# What `verify` tries as each OS user. A refusal is a PermissionError. Nothing is changed.

#: ClickHouse's codes for read-only mode, an unknown user, a wrong or missing password, a host
#: that is not allowed, denied access and a failed login.
_REFUSALS = {164, 192, 193, 194, 195, 497, 516}


def probe_login(root: str, user: str) -> None:
    with _as_os_error(), log_in(Home(Path(root)), user, ""):
        pass


def probe_read(root: str, account: str) -> None:
    _probe(root, account, "SELECT count() FROM signals")


def probe_write(root: str, account: str) -> None:
    _probe(root, account, "INSERT INTO signals SELECT * FROM signals WHERE 0")


def _probe(root: str, account: str, statement: str) -> None:
    with _as_os_error(), connect(Home(Path(root)), Account(account)) as client:
        client.execute(statement)


@contextmanager
def _as_os_error() -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        if isinstance(refusal, ClickHouseError) and refusal.number in _REFUSALS:
            raise PermissionError from refusal
        raise OSError(str(refusal)) from refusal
