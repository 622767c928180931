"""Listing PostgreSQL's sessions, describing them, and ending one."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta
from pathlib import Path

from django.conf import settings
from django.utils import timezone
from psycopg.rows import class_row
from pydantic import BaseModel

from apps.core import postgres
from apps.core.actions import Confirm, action
from apps.core.actors import OPERATOR, Actor, StaffRole
from apps.core.errors import NotAllowed, NotFound
from apps.core.home import Home
from apps.core.postgres import Connection
from apps.core.surfaces import Database, Role
from apps.stack.maintenance import as_operator
from apps.stack.privileges import declared

QUERY = Path(__file__).with_suffix(".sql").read_text()
MAX_HOLDERS_NAMED = 3
SERVICE_SECONDS = 15

# As apps/tables/connections.py sets it. Any other name is a client's own text, and is never shown.
_APPLICATION = re.compile(r"bulkhead(?: (?P<actor>[\w.@+-]+))?")
_OWNERS = {
    Role.OWNER.value: "the operator",
    Role.BACKUP.value: "a backup",
    Role.SITE.value: "the site",
    Role.SYSTEM.value: "the system service",
}


class DatabaseSession(BaseModel, frozen=True):
    pid: int
    login: str
    database: str
    application: str
    connected_at: datetime
    #: When its transaction began, if it is in one.
    began_at: datetime | None
    idle_since: datetime | None
    #: How many entries of the server's lock table it takes.
    locks: int
    #: Those that it has written to or locked.
    tables: list[str]
    locks_platform_table: bool
    waiting_since: datetime | None
    waits_for: str | None
    blocked_by: list[int]
    #: The sessions that have done no more than read the table that it waits for.
    blocked_by_readers: list[int]

    @property
    def is_agents(self) -> bool:
        return declared.is_agents(self.login)

    @property
    def is_operators(self) -> bool:
        return self.login in (Role.OWNER, Role.BACKUP)

    @property
    def claims_to_be_bulkhead(self) -> bool:
        return bool(_APPLICATION.fullmatch(self.application))

    def who(self, *, by_name: bool = True) -> str:
        if self.is_agents:
            return "the agent"
        named = _APPLICATION.fullmatch(self.application) if by_name else None
        return _OWNERS.get(self.login) or (named and named["actor"]) or "the Console"

    def state(self) -> str:
        """It finishes the sentence "The session is …"."""
        if self.waiting_since:
            return f"waiting for {self.waits_for or 'a lock'} for {_since(self.waiting_since)}"
        return f"idle for {_since(self.idle_since)}" if self.idle_since else "at work"

    def describe(self, *, by_name: bool = True) -> str:
        since = self.began_at or self.connected_at
        return (
            f"{self.who(by_name=by_name)} (session {self.pid}, "
            f"{'in a transaction' if self.began_at else 'connected'} since "
            f"{timezone.localtime(since):%Y-%m-%d %H:%M:%S %Z}, {self.state()})"
        )


class SessionSummary(BaseModel, frozen=True):
    """A session as the Console and `bulkhead sessions list` show it."""

    pid: int
    who: str
    login: str
    database: str
    connected_at: datetime
    began_at: datetime | None
    state: str
    tables: list[str]
    #: The sessions that wait for it.
    blocks: list[int]
    is_operators: bool


def connect(home: Home) -> Connection:
    return postgres.connect(
        home, Database.CONSOLE, Role.OWNER, search_path="", lock_timeout="200ms"
    )


def snapshot(owner: Connection) -> list[DatabaseSession]:
    return owner.cursor(row_factory=class_row(DatabaseSession)).execute(QUERY).fetchall()


def summaries(home: Home) -> list[SessionSummary]:
    """Those that hold others up come first, and then the oldest transactions."""
    with connect(home) as owner:
        sessions = snapshot(owner)
    found = (
        SessionSummary(
            **dict(each),
            who=each.who(),
            state=each.state(),
            is_operators=each.is_operators,
            blocks=[other.pid for other in sessions if each.pid in other.blocked_by],
        )
        for each in sessions
    )
    return sorted(found, key=lambda each: not each.blocks)


@action("see the database sessions", role=StaffRole.ADMIN, agent=False)
def list_sessions(*, by: Actor) -> list[SessionSummary]:
    return as_operator(summaries, seconds=SERVICE_SECONDS)(settings.HOME)


@action("end a database session", role=StaffRole.ADMIN, agent=False)
def end_session(
    pid: int, connected_at: datetime | None = None, *, by: Actor, confirm: Confirm
) -> SessionSummary:
    """`connected_at` keeps it from hitting a later session with the same id."""
    session = _find(list_sessions(by=by), pid, connected_at)
    if by != OPERATOR:
        _require_unprivileged(session)
    question = f"End session {pid} of {session.who}? What it has not committed is rolled back."
    confirm(question, session.connected_at)
    if by == OPERATOR:
        _end(settings.HOME, session)
    else:
        end = as_operator(end_unprivileged, seconds=SERVICE_SECONDS)
        end(settings.HOME, pid, session.connected_at)
    return session


def end_unprivileged(home: Home, pid: int, connected_at: datetime) -> None:
    """The maintenance service does not take the Console's word for whose session it is."""
    session = _find(summaries(home), pid, connected_at)
    _require_unprivileged(session)
    _end(home, session)


def _find(
    sessions: list[SessionSummary], pid: int, connected_at: datetime | None
) -> SessionSummary:
    for session in sessions:
        if session.pid == pid and connected_at in (None, session.connected_at):
            return session
    raise NotFound(f"There is no session {pid}. It may have ended already.", field="pid")


def _require_unprivileged(session: SessionSummary) -> None:
    if session.is_operators:
        raise NotAllowed(f"Only the operator may end it: `bulkhead sessions end {session.pid}`.")


def _end(home: Home, session: SessionSummary) -> None:
    with connect(home) as owner:
        if not terminate(owner, session):
            raise NotFound(f"Session {session.pid} has ended already.")


def terminate(
    owner: Connection, session: DatabaseSession | SessionSummary, *, if_unchanged: bool = False
) -> bool:
    """Roll back its transaction and close it. With `if_unchanged`, not if it has moved on."""
    ended = owner.execute(
        "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE (pid, backend_start) = "
        "(%s, %s) AND (NOT %s OR xact_start IS NOT DISTINCT FROM %s)",
        [session.pid, session.connected_at, if_unchanged, session.began_at],
    )
    return ended.fetchone() == (True,)


def explain_wait(
    waiter: DatabaseSession, sessions: Iterable[DatabaseSession], *, by_name: bool
) -> str | None:
    """Who holds `waiter` up. Those who only queue before it come after those they wait for."""
    known = {each.pid: each for each in sessions}
    pids = list(dict.fromkeys(waiter.blocked_by))
    for pid in pids:  # It grows, and so follows the queue to its head.
        further = known[pid].blocked_by if pid in known else []
        pids.extend(set(further) - {*pids, waiter.pid})
    holders = [known[pid] for pid in pids if pid in known]
    holders.sort(key=lambda each: bool(each.blocked_by))
    if not holders:
        return None
    named = " and ".join(each.describe(by_name=by_name) for each in holders[:MAX_HOLDERS_NAMED])
    more = len(holders) - MAX_HOLDERS_NAMED
    command = f"`bulkhead sessions end {holders[0].pid}`"
    way_out = (
        f"The operator can end it with {command}."
        if holders[0].is_operators
        else f"An admin can end it under Database sessions, or the operator with {command}."
    )
    return (
        f"The lock{f' on {waiter.waits_for}' if waiter.waits_for else ''} is held up by {named}"
        f"{f' and {more} more' if more > 0 else ''}. {way_out}"
    )


def _since(moment: datetime) -> str:
    passed = max(timezone.now() - moment, timedelta())
    seconds = int(passed.total_seconds())
    if seconds < 120:
        return f"{seconds} s"
    return f"{seconds // 60} min" if seconds < 7200 else f"{seconds // 3600} h"
