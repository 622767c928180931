"""What ClickHouse adds to the stack, once it is enabled."""

import hashlib
import secrets
import socket
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from apps.analytics.clickhouse import connection
from apps.analytics.clickhouse.connection import AGENT_SECONDS, MAX_BYTES, USERS, ServerAddress
from apps.core.errors import Refusal
from apps.core.files import write_atomically
from apps.core.home import Home
from apps.core.surfaces import Account
from apps.stack import generated, layout, programs, supervision
from apps.stack.checks import AccessAttempt, on_path
from apps.stack.drift import Drift, repair
from apps.stack.layout import ManagedPath
from apps.stack.parts import StackPart
from apps.stack.services import Command, Service

TEMPLATES = ("clickhouse.xml", "clickhouse-users.xml")
_PROBE = f"{connection.__name__}:probe"


def program() -> Path:
    try:
        return programs.find("clickhouse-server", "clickhouse-server")
    except Refusal:
        raise Refusal(
            "clickhouse-server is not installed. Run `deploy/up --with-clickhouse`, or "
            "`apt install clickhouse-server`."
        ) from None


def password_place(home: Home, account: Account) -> ManagedPath:
    return ManagedPath(connection.password_file(home, account), Account.OPERATOR, account, 0o640)


def _command(home: Home) -> Command:
    # It changes to the folder that it was started in, which its user must be able to enter.
    where = f"--chdir={home.state(Account.CLICKHOUSE)}"
    return ["env", where, program(), f"--config-file={home.etc / TEMPLATES[0]}"]


def _answers(home: Home, pid: int) -> bool:
    try:
        with connection.connect(home, Account.CONSOLE, database="system"):
            return True
    except Refusal:
        return False


#: The rest of the installation starts and works without it.
SERVER = Service(
    "clickhouse", Account.CLICKHOUSE, _command, _answers, stop_seconds=30, essential=False
)


class ClickHousePart(StackPart):
    name = "clickhouse"

    def services(self, home: Home) -> Iterator[Service]:
        if (address := connection.find_address(home)) and address.private:
            yield SERVER

    def drift(self, home: Home) -> Iterator[Drift]:
        if address := connection.find_address(home):
            yield from _password_drift(home, address)
            yield from _configuration_drift(home, address) if address.private else ()

    def attempts(self, home: Home, account: Account) -> Iterator[AccessAttempt]:
        if (address := connection.find_address(home)) is None:
            return
        for user in (*address.users.values(), *(["default"] if address.private else [])):
            probe = (f"{_PROBE}_login", str(home.root), user)
            yield AccessAttempt(
                self.name, f"enter ClickHouse as {user} with no password", False, probe
            )
        if account in USERS:
            for verb, allowed in (("read", True), ("write", account is Account.CONSOLE)):
                probe = (f"{_PROBE}_{verb}", str(home.root), account.value)
                yield AccessAttempt(self.name, f"{verb} in ClickHouse", allowed, probe)
        if home.isolated:
            yield on_path(account, "write", connection.address_file(home))
            for owner in USERS:
                yield on_path(account, "read", connection.password_file(home, owner), owner)
            if address.private:
                yield on_path(account, "read", home.etc / TEMPLATES[1])


def _password_drift(home: Home, address: ServerAddress) -> Iterator[Drift]:
    for place in (password_place(home, account) for account in USERS):
        if address.private and not place.path.exists():
            renew = partial(layout.write, home, place, secrets.token_urlsafe(32))
            yield Drift(f"{place.path} is missing.", renew)
        if place.path.exists():
            yield from layout.permission_drift(home, place)


def _configuration_drift(home: Home, address: ServerAddress) -> Iterator[Drift]:
    passwords = {account: connection.password_file(home, account) for account in USERS}
    users = [
        (account.value, address.users[account], hashlib.sha256(file.read_bytes()).hexdigest())
        for account, file in passwords.items()
        if file.exists()
    ]
    limits = {"max_bytes": MAX_BYTES, "max_seconds": AGENT_SECONDS}
    for name in TEMPLATES:
        place = ManagedPath(home.etc / name, Account.OPERATOR, Account.CLICKHOUSE, 0o640)
        wanted = generated.render(home, name, server=address, users=users, **limits)
        yield from layout.file_drift(home, place, wanted)


# The operator's share of enabling and disabling: the address, the passwords and the server.

#: Below the ports that Linux gives to outgoing connections.
PORTS = range(19000, 20000)


def start_private(home: Home, port: int | None = None) -> None:
    """With an empty database."""
    program()
    remove(home)
    address = ServerAddress(port=_free_port(port))
    write_atomically(connection.address_file(home), address.model_dump_json())
    repair(ClickHousePart().drift(home))
    supervision.update(home)
    supervision.start(home, [replace(SERVER, essential=True)])
    with connection.connect(home, Account.CONSOLE, database="system") as client:
        client.execute(f"DROP DATABASE IF EXISTS {address.database}")
        client.execute(f"CREATE DATABASE {address.database}")


def connect_to(home: Home, address: ServerAddress, passwords: dict[Account, str]) -> None:
    remove(home)
    for account, password in passwords.items():
        layout.write(home, password_place(home, account), password)
    write_atomically(connection.address_file(home), address.model_dump_json())
    with connection.connect(home, Account.AGENT) as client:
        if client.execute("SELECT value FROM system.settings WHERE name = 'readonly'") != [("1",)]:
            raise Refusal(
                f"{address.users[Account.AGENT]} could write or change its own limits. Give the "
                "agent a user whose profile has readonly = 1."
            )
    with connection.connect(home, Account.CONSOLE) as client:
        if client.execute("SHOW TABLES"):
            raise Refusal(f"The database {address.database} has tables. Name an empty one.")


def remove(home: Home) -> None:
    address = connection.find_address(home)
    connection.address_file(home).unlink(missing_ok=True)
    if address and address.private:
        supervision.update(home)
    for account in USERS:
        connection.password_file(home, account).unlink(missing_ok=True)
    for name in TEMPLATES:
        (home.etc / name).unlink(missing_ok=True)


def _free_port(wanted: int | None) -> int:
    # At random, because an installation that is stopped just now has a port too.
    for port in [wanted] if wanted else secrets.SystemRandom().sample(PORTS, 50):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise Refusal("The port for ClickHouse is in use. Choose another with --port.")
