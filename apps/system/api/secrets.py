"""What goes into the secret store, and the little that comes out."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, ConfigDict, Field, ValidationError, model_validator

from apps.core.errors import Refusal, describe_invalid
from apps.system.api import addresses
from apps.system.api.connectors import Distinct
from apps.system.api.protocol import Name, Surface, SystemMessage

MAX_VALUE_LENGTH = 16_384
#: Anything shorter turns up in replies by chance, and removing it there would damage them.
SHORTEST = 6
Token = Annotated[str, Field(min_length=SHORTEST, pattern=r"^[ -~]+$")]


class SecretType(StrEnum):
    BEARER = "bearer"
    HEADER = "header"
    QUERY = "query"
    BASIC = "basic"
    OAUTH2 = "oauth2"


class NewSecret(SystemMessage):
    """What is left out stays as it was, so a rotation needs only the name and the value."""

    name: Name
    value: Annotated[str, Field(max_length=MAX_VALUE_LENGTH, repr=False)]
    type: SecretType | None = None
    #: The name of the header or query parameter.
    parameter: Annotated[str, Field(pattern=r"^[A-Za-z0-9_.-]{1,100}$")] | None = None
    surfaces: Annotated[tuple[Surface, ...], Field(min_length=1), Distinct] | None = None
    #: Empty for any connector that an admin gives it to.
    connectors: Annotated[tuple[Name, ...], Field(max_length=100), Distinct] | None = None


class SecretInfo(SystemMessage):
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


class SecretList(SystemMessage):
    secrets: list[SecretInfo]


class FileKeeper(SystemMessage):
    kind: Literal["file"] = "file"


class KeychainKeeper(SystemMessage):
    kind: Literal["keychain"] = "keychain"
    #: The D-Bus session on which the system's user has an unlocked Secret Service.
    bus: Annotated[str, Field(pattern=r"^unix:[^;]+$")]
    entry: str


class VaultKeeper(SystemMessage):
    kind: Literal["vault"] = "vault"
    url: Annotated[str, AfterValidator(addresses.check_url)]
    #: Where a version 2 key-value engine is mounted.
    mount: Annotated[str, Field(pattern=r"^[\w-]+(/[\w-]+)*$")] = "secret"
    entry: Annotated[str, Field(pattern=r"^[\w-]+(/[\w-]+)*$")]


Keeper = Annotated[FileKeeper | KeychainKeeper | VaultKeeper, Field(discriminator="kind")]


class KeyRotation(SystemMessage):
    #: Where the master key is to be kept from now on, if not where it is.
    keeper: Keeper | None = None
    vault_token: Annotated[str, Field(pattern=r"^[!-~]{1,4096}$")] | None = Field(None, repr=False)


class KeyStatus(SystemMessage):
    keeper: Keeper
    #: The current key's id, which says nothing of the key. None until there is a secret.
    key: str | None
    secrets: int
    #: Those that the master key does not open.
    unreadable: list[str]


class OAuthClient(SystemMessage):
    # What a provider hands out has more fields than these.
    model_config = ConfigDict(extra="ignore", str_strip_whitespace=True)

    token_url: Annotated[str, AfterValidator(addresses.check_url)]
    client_id: Annotated[str, Field(min_length=1)]
    client_secret: Token | None = Field(None, repr=False)
    #: Without one, the client credentials grant is used.
    refresh_token: Token | None = Field(None, repr=False)
    scope: str | None = None
    #: The API that the token is for, which Auth0 and others ask to be told.
    audience: str | None = None
    client_auth: Literal["body", "basic"] = "body"

    @model_validator(mode="after")
    def _has_a_grant(self) -> Self:
        if not (self.client_secret or self.refresh_token):
            raise ValueError("give a refresh_token, a client_secret or both")
        return self


def normalise(type: SecretType, typed: str) -> str:
    """The value to keep, from what was pasted or piped in."""
    if type is SecretType.OAUTH2:
        return _oauth_client(typed.lstrip("\ufeff")).model_dump_json()
    # A password may end in a space. A token cannot.
    value = typed.lstrip("\ufeff").strip("\r\n" if type is SecretType.BASIC else None)
    if type is SecretType.BEARER and value.lower().startswith("bearer "):
        value = value.partition(" ")[2].lstrip()
    if fault := _fault(type, value):
        raise Refusal(fault, field="value")
    return value


def _fault(type: SecretType, value: str) -> str | None:
    if not value.isprintable():
        return "The value has a line break or an invisible character in it. Copy it again."
    if type in {SecretType.BEARER, SecretType.HEADER} and not value.isascii():
        return "The value has a character that is not ASCII, which a header cannot carry."
    if type is SecretType.BASIC and ":" not in value:
        return "A basic secret is USER:PASSWORD, and this value has no colon."
    if max(map(len, value.split(":", 1) if type is SecretType.BASIC else [value])) < SHORTEST:
        return f"The value is empty or too short. It takes at least {SHORTEST} characters."
    return None


def _oauth_client(text: str) -> OAuthClient:
    try:
        return OAuthClient.model_validate_json(text)
    except ValidationError as error:
        raise Refusal(
            "An oauth2 secret is JSON with token_url, client_id, and a refresh_token, "
            f"a client_secret or both. In this one, {describe_invalid(error)}",
            field="value",
        ) from None
