"""Where notices go. All of it is a credential: whoever has a Slack address can post there."""

import re
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, StringConstraints, model_validator

from apps.core import hints
from apps.core.surfaces import LOOPBACK_HOSTS
from apps.system.api import addresses
from apps.system.api.protocol import Name, SystemMessage

#: Begins a webhook's signing key, which is in base64.
KEY_PREFIX = "whsec_"
Password = Annotated[str, Field(max_length=1000, pattern=r"^[ -~]*$", repr=False)]
Authority = Annotated[str, Field(max_length=10_000)]


_FORMS = {
    "slack": (r"hooks\.slack(-gov)?\.com/services(/\w+){3}/?", "hooks.slack.com/services/T…/B…/…"),
    "teams": (r".+/workflows/[\w-]+/triggers/.+\?.+", "…/workflows/…/triggers/manual/…?…&sig=…"),
    "ntfy": (r"[^/?]+/[\w-]{1,64}/?", "ntfy.sh/TOPIC"),
}


class WebAddress(SystemMessage):
    kind: Literal["slack", "teams", "ntfy", "webhook"]
    url: Annotated[
        str, StringConstraints(strip_whitespace=True, max_length=addresses.MAX_URL_LENGTH)
    ] = Field(repr=False)
    #: ntfy's access token, or the key that signs a webhook's messages.
    password: Password = ""
    allow_private: bool = False
    #: For a webhook whose certificate no public authority has signed, in PEM form.
    authority: Authority = ""

    @property
    def host(self) -> str:
        return urlsplit(self.url).netloc

    @model_validator(mode="after")
    def _is_usable(self) -> Self:
        if not re.fullmatch(r"https?://[^/?@]+([/?][!-~]*)?", self.url) or "#" in self.url:
            raise ValueError("Give a whole address that begins with https://, with no login or #")
        addresses.check_destination(
            addresses.check_url(self.url.partition("?")[0]), allow_private=self.allow_private
        )
        pattern, example = _FORMS.get(self.kind, (".+", ""))
        if not re.fullmatch(pattern, self.url.partition("://")[2], re.ASCII):
            raise ValueError(f"An address for {self.kind} looks like https://{example}")
        if self.authority and self.kind != "webhook":
            raise ValueError("Only a webhook or a mail server takes a certificate authority")
        return self


class MailAccount(SystemMessage):
    kind: Literal["email"] = "email"
    server: Annotated[str, Field(max_length=253, pattern=r"^[A-Za-z0-9._:-]+$")]
    port: Annotated[int, Field(ge=1, le=65_535)] = 587
    security: Literal["starttls", "tls", "none"] = "starttls"
    sender: Annotated[str, Field(max_length=254, pattern=r"^[^\r\n@]+@[^\s@]+$")]
    username: Password = ""
    password: Password = ""
    allow_private: bool = False
    authority: Authority = ""

    @property
    def host(self) -> str:
        return f"{self.server}:{self.port}"

    @model_validator(mode="after")
    def _is_safe(self) -> Self:
        if bool(self.username) != bool(self.password):
            raise ValueError("A user name and a password go together")
        is_local = self.server in LOOPBACK_HOSTS
        if self.security == "none" and not is_local:
            raise ValueError("Mail holds links that log people in, so it needs starttls or tls")
        if is_local and not self.allow_private:
            raise ValueError(f"A server on this machine needs {hints.option('allow_private')}")
        return self


Target = Annotated[WebAddress | MailAccount, Field(discriminator="kind")]


class NewDestination(SystemMessage):
    name: Name
    target: Target


class OutgoingMessage(SystemMessage):
    #: Text for a chat, JSON for a webhook, or a whole e-mail.
    content: str
    #: For a webhook. It is the same each time that this message is tried.
    id: str = ""
    #: For an e-mail.
    to: str = ""


class Outgoing(SystemMessage):
    name: Name
    messages: list[OutgoingMessage]


class SendResult(SystemMessage):
    """Messages go in order, and none follows one that failed."""

    sent: int
    #: Why the next one failed. It is empty if all went, or if time ran out between two.
    fault: str = ""
    is_recipient_refused: bool = False
