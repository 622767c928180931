"""What ClickHouse adds to the stack, once it is enabled."""

import hashlib
import secrets
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from apps.analytics.clickhouse import address
from apps.analytics.clickhouse.address import AGENT_SECONDS, MAX_BYTES, USERS, Address
from apps.core.errors import Refusal
from apps.core.home import Home
from apps.core.surfaces import Account
from apps.stack import generated, layout, programs
from apps.stack.checks import AccessAttempt, on_path
from apps.stack.drift import Drift
from apps.stack.layout import ManagedPath
from apps.stack.parts import StackPart
from apps.stack.services import Command, Service

TEMPLATES = ("clickhouse.xml", "clickhouse-users.xml")
_PROBE = "apps.analytics.clickhouse.probe"


def program() -> Path:
    try:
        return programs.find("clickhouse-server", "clickhouse-server")
    except Refusal:
        raise Refusal(
            "clickhouse-server is not installed. Run `deploy/up --with-clickhouse`, or "
            "`apt install clickhouse-server`."
        ) from None


def password_place(home: Home, account: Account) -> ManagedPath:
    return ManagedPath(address.password_file(home, account), Account.OPERATOR, account, 0o640)


def _command(home: Home) -> Command:
    # It changes to the folder that it was started in, which its user must be able to enter.
    where = f"--chdir={home.state(Account.CLICKHOUSE)}"
    return ["env", where, program(), f"--config-file={home.etc / TEMPLATES[0]}"]


def _answers(home: Home, pid: int) -> bool:
    from apps.analytics.clickhouse import connection  # Most installations never load the driver.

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
        if (server := address.find(home)) and server.private:
            yield SERVER

    def drift(self, home: Home) -> Iterator[Drift]:
        if server := address.find(home):
            yield from _password_drift(home, server)
            yield from _configuration_drift(home, server) if server.private else ()

    def attempts(self, home: Home, account: Account) -> Iterator[AccessAttempt]:
        if (server := address.find(home)) is None:
            return
        for user in (*server.users.values(), *(["default"] if server.private else [])):
            probe = (f"{_PROBE}:log_in_bare", str(home.root), user)
            yield AccessAttempt(
                self.name, f"enter ClickHouse as {user} with no password", False, probe
            )
        if account in USERS:
            for verb, allowed in (("read", True), ("write", account is Account.CONSOLE)):
                probe = (f"{_PROBE}:{verb}", str(home.root), account.value)
                yield AccessAttempt(self.name, f"{verb} in ClickHouse", allowed, probe)
        if home.isolated:
            yield on_path(account, "write", address.file(home))
            for owner in USERS:
                yield on_path(account, "read", address.password_file(home, owner), owner)
            if server.private:
                yield on_path(account, "read", home.etc / TEMPLATES[1])


def _password_drift(home: Home, server: Address) -> Iterator[Drift]:
    for place in (password_place(home, account) for account in USERS):
        if server.private and not place.path.exists():
            renew = partial(layout.write, home, place, secrets.token_urlsafe(32))
            yield Drift(f"{place.path} is missing.", renew)
        if place.path.exists():
            yield from layout.permission_drift(home, place)


def _configuration_drift(home: Home, server: Address) -> Iterator[Drift]:
    passwords = {account: address.password_file(home, account) for account in USERS}
    users = [
        (account.value, server.users[account], hashlib.sha256(file.read_bytes()).hexdigest())
        for account, file in passwords.items()
        if file.exists()
    ]
    limits = {"max_bytes": MAX_BYTES, "max_seconds": AGENT_SECONDS}
    for name in TEMPLATES:
        place = ManagedPath(home.etc / name, Account.OPERATOR, Account.CLICKHOUSE, 0o640)
        wanted = generated.render(home, name, server=server, users=users, **limits)
        yield from layout.file_drift(home, place, wanted)
