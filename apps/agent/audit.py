"""A record under `audit:` for each call of a tool, and for commands that leave no other trace."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime
from typing import Any

from django.db import Error
from django.db.models import Q
from django.utils import timezone

from apps.core.actors import AGENT, Actor
from apps.core.errors import Refusal
from apps.core.jsonable import dumps
from apps.store import installation
from apps.store.credentials import redact
from apps.store.models import Trail
from apps.store.namespaces import Namespace
from apps.store.records import PAGE, Moment, Name, Number, Record, SessionId, newest_first

logger = logging.getLogger(__name__)

PREFIX = f"{Namespace.AUDIT}step:"
MAX_TEXT_LENGTH = 2_000
#: These may be whole files, or what an outside service is sent. Only their length is kept.
UNRECORDED = {"body", "content", "paging"}


class ConversationRecord(Record):
    """Its `at` is the time of the latest call."""

    id: SessionId
    began_at: Moment
    client: str
    by: Name = AGENT.name

    @property
    def key(self) -> str:
        return Namespace.SESSIONS + self.id


class AgentCall(Record):
    """Its `at` is when the call began."""

    by: Name = AGENT.name
    #: None for a command.
    session: SessionId | None = None
    tool: Name
    arguments: dict[str, str]
    ok: bool
    #: What came of it, or why it was refused.
    outcome: str
    change: Number | None = None
    request: Number | None = None

    @property
    def key(self) -> str:
        """It ends with a named agent's name, so that its calls are found without the others'."""
        name = "" if self.by == AGENT.name else f"@{self.by}"
        return f"{PREFIX}{newest_first(self.at)}:{self.session or 'command'}{name}"


def record(
    tool: str,
    arguments: dict[str, Any],
    began: datetime,
    outcome: str,
    *,
    client: str = "",
    **facts: Any,
) -> None:
    """What was done has been done, so a failure to record it is only logged."""
    kept = {
        _fit(name): f"({len(str(value)):,} characters)" if name in UNRECORDED else _fit(value)
        for name, value in arguments.items()
    }
    named = _fit(tool)[:100] or "(none)"
    call = AgentCall(at=began, tool=named, arguments=kept, outcome=_fit(outcome), **facts)
    try:
        store = installation.current()
        call.add(store)
        if call.session:
            earlier = ConversationRecord.load(store, Namespace.SESSIONS + call.session)
            began_at = earlier.began_at if earlier else began
            ConversationRecord(
                id=call.session, began_at=began_at, client=_fit(client)[:100], by=call.by
            ).save(store)
    except (Refusal, Error) as error:
        logger.error("A call of %r could not be recorded: %s", tool, error)


@contextmanager
def command(by: Actor, tool: str, /, **arguments: Any) -> Iterator[Callable[[str], None]]:
    """Record the agent's command as a call of `tool`. The block says what came of it."""
    began, said = timezone.now(), ["It was cut short."]
    try:
        yield said.append
    except Refusal as refusal:
        said.append(str(refusal))
        raise
    finally:
        if by.is_agent:
            record(tool, arguments, began, said[-1], by=by.name, ok=sys.exception() is None)


def before(moment: datetime, agent: str = "") -> Iterator[AgentCall]:
    """The newest first: that agent's, or everyone's."""
    store, after = installation.current(), f"{PREFIX}{newest_first(moment)};"
    if not agent:
        yield from AgentCall.scan(store, PREFIX, after=after)
        return
    own = ~Q(key__contains="@") if agent == AGENT.name else Q(key__endswith=f"@{agent}")
    keys = Trail.objects.filter(own, key__startswith=PREFIX).order_by("key").values_list("key")
    while page := [key for (key,) in keys.filter(key__gt=after)[:PAGE]]:
        yield from AgentCall.load_many(store, page)
        after = page[-1]


def _fit(value: Any) -> str:
    text = redact((value if isinstance(value, str) else dumps(value))[: 2 * MAX_TEXT_LENGTH])
    text = text.encode(errors="replace").decode().replace("\0", "\ufffd")
    return text if len(text) <= MAX_TEXT_LENGTH else f"{text[:MAX_TEXT_LENGTH]}…"
