"""The audit log, as its readers see it."""

from datetime import datetime
from enum import StrEnum
from typing import Annotated

from pydantic import AwareDatetime, Field

from apps.system.api.protocol import Surface, SystemMessage

MAX_PAGE_SIZE = 5000
Text = Annotated[str, Field(max_length=500, pattern=r"^[^\x00]*$")]


class AuditEvent(StrEnum):
    CALL = "call"
    #: How a call ended. Readers see it as part of the call's entry.
    RESULT = "result"
    REFUSAL = "refusal"
    SECRET = "secret"
    CONNECTOR = "connector"
    #: Messages that were handed to a destination.
    NOTICE = "notice"
    KEY = "key"
    LOG = "log"


class AuditEntry(SystemMessage):
    id: int
    at: datetime
    event: str
    who: str
    surface: str
    connector: str
    method: str
    path: str
    #: None in a call that has not ended, or during which the service died.
    status: int | None
    duration_ms: int | None
    request_bytes: int | None
    reply_bytes: int | None
    detail: str
    hash: str


class AuditSearch(SystemMessage):
    connector: Text | None = None
    surface: Surface | None = None
    who: Text | None = None
    event: AuditEvent | None = None
    status: Annotated[int, Field(ge=100, le=999)] | None = None
    #: Looked for in the path and the detail.
    text: Text | None = None
    since: AwareDatetime | None = None
    until: AwareDatetime | None = None
    #: The id of the last entry of the previous page.
    before: Annotated[int, Field(ge=1, lt=2**63)] | None = None
    limit: Annotated[int, Field(ge=1, le=MAX_PAGE_SIZE)] = 100


class AuditPage(SystemMessage):
    """Newest first."""

    entries: list[AuditEntry]
    more: bool


class ChainStatus(SystemMessage):
    ok: bool
    entries: int
    #: The last entry's hash.
    head: str
    faults: list[str]
    #: Faults that an owner has looked into.
    accepted: list[str]

    @property
    def summary(self) -> str:
        if not self.ok:
            return " ".join(["The audit log has been tampered with.", *self.faults[:10]])
        but = f", but for {len(self.accepted):,} faults that were accepted" if self.accepted else ""
        return f"The chain of {self.entries:,} entries is whole{but}."


class Acceptance(SystemMessage):
    reason: Annotated[str, Field(max_length=500, pattern=r"\S")]
