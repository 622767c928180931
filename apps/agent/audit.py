"""A record under `audit:` for each call of a tool, done or refused."""

from collections.abc import Iterator
from datetime import datetime
from typing import Annotated, Any

from pydantic import Field

from apps.agent import toolkit
from apps.core.jsonable import dumps
from apps.store import installation
from apps.store.credentials import redact
from apps.store.namespaces import Namespace
from apps.store.records import Moment, Name, Record, SessionId, newest_first

PREFIX = f"{Namespace.AUDIT}step:"
MAX_TEXT_LENGTH = 2_000
#: These may be whole files, or what an outside service is sent. Only their length is kept.
UNRECORDED = {"body", "content"}

Number = Annotated[int, Field(ge=1, lt=2**63)]


class Session(Record):
    """Its `at` is the time of the latest call."""

    id: SessionId
    began_at: Moment
    client: str

    @property
    def key(self) -> str:
        return Namespace.SESSIONS + self.id


class Step(Record):
    """Its `at` is when the call began."""

    session: SessionId
    tool: Name
    arguments: dict[str, str]
    ok: bool
    #: What came of it, or why it was refused.
    outcome: str
    change: Number | None = None
    request: Number | None = None

    @property
    def key(self) -> str:
        return f"{PREFIX}{newest_first(self.at)}:{self.session}"


def record(
    tool: str, arguments: dict[str, Any], began: datetime, client: str, outcome: str, **facts: Any
) -> None:
    store, session = installation.current(), toolkit.conversation()
    kept = {
        _fit(name): f"({len(str(value)):,} characters)" if name in UNRECORDED else _fit(value)
        for name, value in arguments.items()
    }
    named = _fit(tool)[:100] or "(none)"
    step = Step(
        at=began, session=session, tool=named, arguments=kept, outcome=_fit(outcome), **facts
    )
    step.add(store)
    earlier = Session.load(store, Namespace.SESSIONS + session)
    began_at = earlier.began_at if earlier else began
    Session(id=session, began_at=began_at, client=_fit(client)[:100]).save(store)


def before(moment: datetime) -> Iterator[Step]:
    """The newest first."""
    return Step.scan(installation.current(), PREFIX, after=f"{PREFIX}{newest_first(moment)};")


def _fit(value: Any) -> str:
    text = redact((value if isinstance(value, str) else dumps(value))[: 2 * MAX_TEXT_LENGTH])
    text = text.encode(errors="replace").decode().replace("\0", "\ufffd")
    return text if len(text) <= MAX_TEXT_LENGTH else f"{text[:MAX_TEXT_LENGTH]}…"
