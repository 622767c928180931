"""bulkhead.yaml: what the operator chose for an installation. It holds no secret."""

from ipaddress import IPv4Address
from pathlib import Path
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo

import yaml
from pydantic import BaseModel, ConfigDict, Field, IPvAnyAddress, ValidationError, model_validator

from apps.core.errors import Refusal, describe_invalid
from apps.core.surfaces import Mode

# nginx runs without privileges, so it cannot take a lower port.
Port = Annotated[int, Field(ge=1024, le=65535)]


class Configuration(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    mode: Mode
    listen: IPvAnyAddress = IPv4Address("127.0.0.1")
    #: The name that people type to reach this machine.
    host: Annotated[str, Field(pattern=r"^[A-Za-z0-9]([A-Za-z0-9.-]*[A-Za-z0-9])?$")] = "127.0.0.1"
    site_port: Port = 8000
    console_port: Port = 8001
    timezone: ZoneInfo = ZoneInfo("UTC")
    #: How long a change can be undone, and a dropped table restored.
    undo_days: Annotated[int, Field(ge=1, le=3650)] = 7

    @model_validator(mode="after")
    def _ports_differ(self) -> Self:
        if self.site_port == self.console_port:
            raise ValueError("the site and the Console need a port each")
        return self

    @property
    def site_url(self) -> str:
        return f"http://{self.host}:{self.site_port}"

    @property
    def console_url(self) -> str:
        return f"http://{self.host}:{self.console_port}"

    @classmethod
    def read(cls, path: Path) -> Self:
        try:
            return cls.model_validate(yaml.safe_load(path.read_bytes()))
        except yaml.YAMLError as error:
            raise Refusal(f"{path} is not valid YAML: {error}") from error
        except ValidationError as error:
            raise Refusal(f"{path} is not valid: {describe_invalid(error)}") from error

    def changed(self, **changes: Any) -> Self:
        return self.model_validate({**self.model_dump(mode="json"), **changes})

    def as_yaml(self) -> str:
        return yaml.safe_dump(self.model_dump(mode="json"), sort_keys=False)
