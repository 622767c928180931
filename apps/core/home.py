"""BULKHEAD_HOME: the folder that holds all of one installation's state."""

import os
import pwd
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self
from urllib.parse import quote

import environ

from apps.core.errors import NotRunning, Refusal
from apps.core.surfaces import Account, Mode

if TYPE_CHECKING:
    from apps.core.configuration import Configuration

#: PostgreSQL has no TCP listener. The port only names its socket.
PG_PORT = 5432


@dataclass(frozen=True)
class Home:
    root: Path

    @classmethod
    def current(cls) -> Self:
        named = environ.Env().str("BULKHEAD_HOME", default="")
        return cls(Path(named or _default_root()).expanduser().resolve())

    @cached_property
    def config(self) -> "Configuration":
        """The stored configuration, or the one that a first `bulkhead up` starts from."""
        from apps.core.configuration import Configuration  # An idle qcluster does without Pydantic.

        try:
            return Configuration.read(self.config_file)
        except FileNotFoundError:
            return Configuration(mode=Mode.ISOLATED if os.geteuid() == 0 else Mode.SINGLE_USER)
        except OSError as error:
            raise Refusal(
                f"{self.config_file} cannot be read: {error.strerror}. Check BULKHEAD_HOME."
            ) from error

    def configured(self, config: "Configuration") -> Self:
        """This installation as it was, or would be, with another configuration."""
        other = type(self)(self.root)
        vars(other)["config"] = config
        return other

    @property
    def exists(self) -> bool:
        return self.config_file.exists()

    @property
    def isolated(self) -> bool:
        return self.config.mode is Mode.ISOLATED

    def require(self) -> None:
        if not self.exists:
            raise Refusal(
                f"There is no installation in {self.root}. Start one with `bulkhead up`, "
                "or set BULKHEAD_HOME to the one you mean."
            )

    def require_running(self) -> None:
        if not self.socket("postgres").exists():
            raise NotRunning(self.root)

    def user(self, account: Account) -> pwd.struct_passwd:
        """The OS user that `account` is in this installation's mode."""
        if self.isolated:
            return pwd.getpwnam(account.user)
        return pwd.getpwuid(self.config_file.stat().st_uid if self.exists else os.geteuid())

    @property
    def config_file(self) -> Path:
        return self.root / "bulkhead.yaml"

    @property
    def launcher(self) -> Path:
        """The `bulkhead` command of this installation, which every service user can run."""
        return self.root / "bin" / "bulkhead"

    @property
    def etc(self) -> Path:
        return self.root / "etc"

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    @property
    def static(self) -> Path:
        return self.root / "static"

    @property
    def workspace(self) -> Path:
        return self.root / "workspace"

    @property
    def own_workspaces(self) -> Path:
        """It has a folder for each agent that is limited to some apps."""
        return self.state(Account.AGENT) / "workspaces"

    @property
    def downloads(self) -> Path:
        """What the workspace's `downloads` links to, so nginx never enters the workspace."""
        return self.root / "downloads"

    @property
    def pg_data(self) -> Path:
        return self.state(Account.DB) / "data"

    @property
    def socket_dir(self) -> Path:
        return self.run("postgres")

    def run(self, service: str) -> Path:
        """A service's socket folder, whose permissions decide who may connect."""
        return self.root / "run" / service

    @property
    def broker_url(self) -> str:
        return f"redis+socket://{quote(str(self.socket('redis')))}"

    def socket(self, service: str) -> Path:
        return self.run(service) / (f".s.PGSQL.{PG_PORT}" if service == "postgres" else "socket")

    def state(self, account: Account) -> Path:
        """The folder that only `account` can open."""
        return self.root / "var" / account

    def key_file(self, surface: Account) -> Path:
        return self.root / "keys" / f"{surface}.key"


def _default_root() -> str:
    if pwd.getpwuid(os.geteuid()).pw_name in {account.user for account in Account}:
        return "/var/lib/bulkhead"
    return "~/.local/share/bulkhead"
