"""The operator's share of enabling and disabling: the address, the passwords and the server."""

import secrets
import socket
from contextlib import suppress
from dataclasses import replace

from apps.analytics.clickhouse import address, connection, part
from apps.analytics.clickhouse.address import USERS, Address
from apps.core.errors import Refusal
from apps.core.files import write_atomically
from apps.core.home import Home
from apps.core.surfaces import Account
from apps.stack import layout, supervision
from apps.stack.drift import repair

#: Below the ports that Linux gives to outgoing connections.
PORTS = range(19000, 20000)


def start_private(home: Home, port: int | None = None) -> None:
    """With an empty database."""
    part.program()
    remove(home)
    server = Address(port=_free_port(port))
    write_atomically(address.file(home), server.model_dump_json())
    repair(part.ClickHousePart().drift(home))
    supervision.update(home)
    supervision.start(home, [replace(part.SERVER, essential=True)])
    with connection.connect(home, Account.CONSOLE, database="system") as client:
        client.execute(f"DROP DATABASE IF EXISTS {server.database}")
        client.execute(f"CREATE DATABASE {server.database}")


def connect_to(home: Home, server: Address, passwords: dict[Account, str]) -> None:
    remove(home)
    for account, password in passwords.items():
        layout.write(home, part.password_place(home, account), password)
    write_atomically(address.file(home), server.model_dump_json())
    with connection.connect(home, Account.AGENT) as client:
        if client.execute("SELECT value FROM system.settings WHERE name = 'readonly'") != [("1",)]:
            raise Refusal(
                f"{server.users[Account.AGENT]} could write or change its own limits. Give the "
                "agent a user whose profile has readonly = 1."
            )
    with connection.connect(home, Account.CONSOLE) as client:
        if client.execute("SHOW TABLES"):
            raise Refusal(f"The database {server.database} has tables. Name an empty one.")


def remove(home: Home) -> None:
    server = address.find(home)
    address.file(home).unlink(missing_ok=True)
    if server and server.private:
        supervision.update(home)
    for account in USERS:
        address.password_file(home, account).unlink(missing_ok=True)
    for name in part.TEMPLATES:
        (home.etc / name).unlink(missing_ok=True)


def _free_port(wanted: int | None) -> int:
    # At random, because an installation that is stopped just now has a port too.
    for port in [wanted] if wanted else secrets.SystemRandom().sample(PORTS, 50):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise Refusal("The port for ClickHouse is in use. Choose another with --port.")
