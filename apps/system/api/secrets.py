"""What goes into the secret store, and the little that comes out."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from apps.system.api import addresses
from apps.system.api.connectors import Distinct
from apps.system.api.wire import Message, Name, Surface

MAX_VALUE_LENGTH = 16_384


class SecretType(StrEnum):
    BEARER = "bearer"
    HEADER = "header"
    QUERY = "query"
    BASIC = "basic"
    OAUTH2 = "oauth2"


class NewSecret(Message):
    """What is left out stays as it was, so a rotation needs only the name and the value."""

    name: Name
    value: Annotated[str, Field(max_length=MAX_VALUE_LENGTH, repr=False)]
    type: SecretType | None = None
    #: The name of the header or query parameter.
    parameter: Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{1,100}$")] | None = None
    surfaces: Annotated[tuple[Surface, ...], Field(min_length=1), Distinct] | None = None
    #: Empty for any connector that an admin gives it to.
    connectors: Annotated[tuple[Name, ...], Field(max_length=100), Distinct] | None = None


class SecretInfo(Message):
    """All that anyone is told of a secret."""

    name: str
    type: SecretType
    parameter: str
    surfaces: tuple[Surface, ...]
    connectors: tuple[str, ...]
    used_by: tuple[str, ...]
    version: int
    set_by: str
    set_at: datetime


class Secrets(Message):
    secrets: list[SecretInfo]


class FileKeeper(Message):
    kind: Literal["file"] = "file"


class KeychainKeeper(Message):
    kind: Literal["keychain"] = "keychain"
    #: The D-Bus session on which the system's user has an unlocked Secret Service.
    bus: Annotated[str, Field(pattern=r"^unix:[^;]+$")]
    entry: str


class VaultKeeper(Message):
    kind: Literal["vault"] = "vault"
    url: Annotated[str, AfterValidator(addresses.check_url)]
    #: Where a version 2 key-value engine is mounted.
    mount: Annotated[str, Field(pattern=r"^[\w-]+(/[\w-]+)*$")] = "secret"
    entry: Annotated[str, Field(pattern=r"^[\w-]+(/[\w-]+)*$")]


Keeper = Annotated[FileKeeper | KeychainKeeper | VaultKeeper, Field(discriminator="kind")]


class KeyRotation(Message):
    #: Where the master key is to be kept from now on, if not where it is.
    keeper: Keeper | None = None
    vault_token: Annotated[str, Field(pattern=r"^[!-~]{1,4096}$")] | None = Field(None, repr=False)


class KeyStatus(Message):
    keeper: Keeper
    #: The current key's id, which says nothing of the key. None until there is a secret.
    key: str | None
    secrets: int
    #: Those that the master key does not open.
    unreadable: list[str]
