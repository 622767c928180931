"""Which conversation a remote agent's call belongs to.

No client says when a chat begins. MCP's current revision has no sessions, and some older clients
open one for each call. So a conversation is all that one token does until it pauses, and nothing
that a client sends or leaves out can join another's, or leave its own.
"""

from datetime import datetime, timedelta

from apps.agent.admission import Bearer
from apps.agent.toolkit import Caller
from apps.store import installation
from apps.store.namespaces import Namespace
from apps.store.records import Moment, Name, Record, SessionId, now
from apps.workspace import briefing

PREFIX = f"{Namespace.SESSIONS}of:"
PAUSE = timedelta(hours=4)
#: A chat can outlast a pause, and still hold what was read before it.
TAINT_LASTS = timedelta(days=7)


class CurrentConversation(Record):
    """Its `at` is the time of the latest call."""

    agent: Name
    issued_at: datetime
    id: SessionId
    #: Those of the same name that ended lately, each with the time of its last call.
    earlier: dict[SessionId, Moment] = {}

    @property
    def key(self) -> str:
        return PREFIX + self.agent

    def followed_by(self, new: "CurrentConversation") -> "CurrentConversation":
        earlier = self.earlier
        if self.issued_at == new.issued_at and new.at - self.at < PAUSE:
            new = new.changed(id=self.id)
        else:
            earlier = earlier | {self.id: self.at}
        return new.changed(earlier={k: at for k, at in earlier.items() if now() - at < TAINT_LASTS})


def join(bearer: Bearer) -> Caller:
    """Note a call in the token's conversation, which begins with it if there is none."""
    store, by = installation.current(), bearer.actor
    new = CurrentConversation(agent=by.name, issued_at=bearer.issued_at, id=SessionId.new())
    while not (current := new.update(store, new.key, lambda found: found.followed_by(new))):
        new.add(store)
    return Caller(by, current.id, is_remote=True, earlier=tuple(current.earlier))


def greet(bearer: Bearer) -> None:
    """A client that lists the tools has probably begun a chat, whose model has had no briefing."""
    if current := CurrentConversation.load(installation.current(), PREFIX + bearer.actor.name):
        briefing.repeat(current.id)
