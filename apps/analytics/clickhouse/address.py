"""Where ClickHouse is. It is a file, because `bulkhead up` needs it before any database runs."""

from pathlib import Path
from typing import Self
from urllib.parse import unquote, urlsplit

from pydantic import BaseModel, ConfigDict

from apps.core.errors import Refusal
from apps.core.home import Home
from apps.core.surfaces import Account

#: The accounts that have a ClickHouse user.
USERS = (Account.CONSOLE, Account.AGENT)
#: The memory for a query that someone typed, and the longest that the agent's may run.
MAX_BYTES, AGENT_SECONDS = 1024**3, 30
_PORTS = {"clickhouse": 9000, "clickhouses": 9440}


class Address(BaseModel):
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


def file(home: Home) -> Path:
    return home.root / "clickhouse.json"


def password_file(home: Home, account: Account) -> Path:
    return home.root / "keys" / f"clickhouse-{account}.key"


def find(home: Home) -> Address | None:
    try:
        return Address.model_validate_json(file(home).read_bytes())
    except FileNotFoundError:
        return None
