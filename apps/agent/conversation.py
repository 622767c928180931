"""One client's connection to the MCP server, and what the store keeps of it."""

from dataclasses import replace
from functools import cache

from apps.core.actors import AGENT, Actor
from apps.store import installation, taint
from apps.store.ids import SessionId
from apps.store.namespaces import Namespace
from apps.store.records import Moment, Record


class Session(Record):
    """Its `at` is the time of the latest call."""

    id: SessionId
    began_at: Moment
    client: str

    @property
    def key(self) -> str:
        return Namespace.SESSIONS + self.id


@cache
def current() -> SessionId:
    """A server on standard input has one client, for as long as it runs."""
    return SessionId.new()


def actor() -> Actor:
    return replace(AGENT, conversation=current())


def mark_read(label: taint.Label) -> None:
    """Call it before the data is fetched, since even an error can quote a value."""
    taint.mark(installation.current(), current(), label)


def highest_read() -> taint.Label:
    return taint.highest(installation.current(), current())
