"""bulkhead.yaml: what the operator chose for an installation. It holds no secret."""

import re
from ipaddress import IPv4Address, IPv6Address
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

import yaml
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    IPvAnyAddress,
    IPvAnyNetwork,
    StringConstraints,
    ValidationError,
    field_validator,
    model_validator,
)

from apps.core import zones
from apps.core.errors import Refusal, describe_invalid
from apps.core.surfaces import LOOPBACK_HOSTS, Mode

#: All that PyYAML raises for bad text. The last two are for an escape beyond Unicode.
YAML_FAULTS = (yaml.YAMLError, RecursionError, ValueError, OverflowError)

#: Scheduled jobs may take all but one, which is left for the listeners.
WORKER_PROCESSES = 3

# nginx runs without privileges, so it cannot take a lower port.
Port = Annotated[int, Field(ge=1024, le=65535)]
# Strict, because YAML reads `yes` as true, which would count as one day.
Kept = Annotated[int, Field(ge=1, le=36500, strict=True)] | Literal["always"]
Zone = Annotated[ZoneInfo, BeforeValidator(lambda name: zones.named(str(name)))]
AnyPort = Annotated[int, Field(ge=1, le=65535)]
_HOST = r"^[A-Za-z0-9]([A-Za-z0-9.-]*[A-Za-z0-9])?$"
HostName = Annotated[str, StringConstraints(pattern=_HOST, to_lower=True, max_length=100)]


def _absolute(path: Path) -> Path:
    if not path.is_absolute():
        raise ValueError("give the whole path, beginning with /")
    return path


AbsolutePath = Annotated[Path, AfterValidator(_absolute)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Retention(Section):
    """How long the store keeps the records of each namespace."""

    sessions_days: Kept = 30
    #: Never less than its session is kept.
    taint_days: Kept | Literal["session"] = "session"
    lineage_days: Kept = 90
    audit_days: Kept = 365
    cron_days: Kept = 30
    #: Counted from delivery.
    notifications_days: Kept = 7
    exec_days: Kept = 30
    skills_days: Kept = "always"
    config_snapshots: Kept = 10


class StoreSettings(Section):
    #: Where the agent's own namespaces are. Without it, they are in console_db with the others.
    url: Annotated[str, Field(pattern=r"^[a-z][a-z0-9+.-]*://")] | None = None
    #: Turns encryption on. Like every credential's file, it is relative to var/SURFACE/.
    key_file: Path | None = None
    retention: Retention = Retention()

    @field_validator("url")
    @classmethod
    def _fit_to_share(cls, url: str | None) -> str | None:
        if url and re.search(r"^[^/]*//[^/@]*:[^/@]*@|[?&](ssl)?password=", url):
            raise ValueError("everyone can read this file, so name a file that holds the password")
        if url and url.startswith("sqlite:") and not url.startswith("sqlite:////"):
            raise ValueError("give an absolute path, with four slashes: sqlite:////srv/store.db")
        return url


class EmailSettings(Section):
    """The SMTP server that sends notices to staff."""

    host: Annotated[str, Field(min_length=1)]
    port: AnyPort = 587
    security: Literal["starttls", "tls", "none"] = "starttls"
    sender: Annotated[str, Field(pattern=r"^[^\r\n@]+@[^\s@]+$")]
    username: str | None = None
    password_file: Path | None = None

    @model_validator(mode="after")
    def _login_is_safe(self) -> Self:
        if (self.username is None) != (self.password_file is None):
            raise ValueError("username and password_file go together")
        is_local = self.host in LOOPBACK_HOSTS
        if self.username and self.security == "none" and not is_local:
            raise ValueError("a password needs `security: starttls` or `tls` to leave this machine")
        return self


class TlsSettings(Section):
    """Two host names on one port, in place of two ports that speak plain HTTP."""

    site_host: HostName
    console_host: HostName
    #: For both names.
    certificate: AbsolutePath
    key: AbsolutePath
    listen: IPvAnyAddress = IPv4Address("0.0.0.0")
    port: AnyPort = 443
    #: Only redirects, and answers a certificate authority's challenges.
    http_port: AnyPort = 80
    #: Where staff may come from. Without any, from everywhere.
    console_networks: list[IPvAnyNetwork] = []

    @model_validator(mode="after")
    def _are_apart(self) -> Self:
        if self.site_host == self.console_host:
            raise ValueError("the site and the Console need a host name each")
        if self.port == self.http_port:
            raise ValueError("HTTPS and HTTP need a port each")
        return self

    def url(self, host: str) -> str:
        return f"https://{host}" if self.port == 443 else f"https://{host}:{self.port}"


class SystemdSettings(Section):
    #: Each installation on a machine needs its own.
    name: Annotated[str, Field(pattern=r"^[a-z][a-z0-9_]{0,39}$")] = "bulkhead"
    folder: AbsolutePath = Path("/etc/systemd/system")

    def unit(self, service: str) -> str:
        return f"{self.name}-{service}.service"


class Configuration(Section):
    mode: Mode
    listen: IPvAnyAddress = IPv4Address("127.0.0.1")
    #: The name that people type to reach this machine.
    host: Annotated[str, Field(pattern=_HOST)] = "127.0.0.1"
    site_port: Port = 8000
    console_port: Port = 8001
    #: Where Console apps are served. Without it, one above the higher of the other two.
    apps_port: Port | None = None
    timezone: Zone = ZoneInfo("UTC")
    #: How long a change can be undone, and a dropped table restored.
    undo_days: Annotated[int, Field(ge=1, le=3650)] = 7
    store: StoreSettings = StoreSettings()
    email: EmailSettings | None = None
    tls: TlsSettings | None = None
    #: Without it, the installation's own supervisord runs the services.
    systemd: SystemdSettings | None = None
    #: Celery workers, of `WORKER_PROCESSES` each.
    workers: Annotated[int, Field(ge=1, le=8, strict=True)] = 1
    #: The socket folder of a streaming replica, from which the site reads its pages.
    site_replica: AbsolutePath | None = None

    @model_validator(mode="after")
    def _ports_differ(self) -> Self:
        if self.site_port == self.console_port:
            raise ValueError("the site and the Console need a port each")
        return self

    @model_validator(mode="after")
    def _systemd_has_users(self) -> Self:
        if self.systemd and self.mode is not Mode.ISOLATED:
            raise ValueError("systemd needs an isolated installation, which only root can make")
        return self

    @property
    def address(self) -> IPv4Address | IPv6Address:
        """Where nginx listens."""
        return self.tls.listen if self.tls else self.listen

    @property
    def ports(self) -> dict[str, int]:
        """nginx's ports, by the option that sets each."""
        if self.tls:
            return {"--port": self.tls.port, "--http-port": self.tls.http_port}
        return {"--site-port": self.site_port, "--console-port": self.console_port}

    @property
    def site_url(self) -> str:
        if self.tls:
            return self.tls.url(self.tls.site_host)
        return f"http://{self.host}:{self.site_port}"

    @property
    def console_url(self) -> str:
        if self.tls:
            return self.tls.url(self.tls.console_host)
        return f"http://{self.host}:{self.console_port}"

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.model_validate(yaml.safe_load(path.read_bytes()))
        except ValidationError as error:
            raise Refusal(f"{path} is not valid: {describe_invalid(error)}") from error
        except YAML_FAULTS as error:
            raise Refusal(f"{path} is not valid YAML: {error}") from error

    def changed(self, **changes: Any) -> Self:
        return self.model_validate({**self.model_dump(mode="json"), **changes})

    def as_yaml(self) -> str:
        return yaml.safe_dump(self.model_dump(mode="json"), sort_keys=False)
