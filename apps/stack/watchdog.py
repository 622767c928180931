"""Keeping the limits that a session could lift for itself. It runs in the maintenance service.

Every second it writes down who waits for whom, ends the sessions that are past their timeouts,
and resets the defaults that a role has given itself. While nothing changes, it looks less often.
"""

import logging
import time
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import NoReturn

import psycopg
from django.utils import timezone
from pydantic import BaseModel, TypeAdapter

from apps.core import lock_waits
from apps.core.home import Home
from apps.core.lock_waits import Wait
from apps.core.postgres import Connection
from apps.core.surfaces import Account
from apps.core.text import counted
from apps.stack import layout
from apps.stack.drift import repair
from apps.stack.privileges import declared, roles
from apps.stack.sessions import DatabaseSession, connect, explain_wait, snapshot, terminate

INTERVAL_SECONDS, IDLE_INTERVAL_SECONDS = 1, 60
EVENTS_KEPT = 50
#: Whether a transaction is open, how many sessions there are, and the roles' defaults.
_SUMMARY = """
    SELECT bool_or(xact_start IS NOT NULL AND pid <> pg_backend_pid()), count(*),
           (SELECT string_agg(xmin::text, ' ') FROM pg_db_role_setting)
    FROM pg_stat_get_activity(NULL) WHERE backend_type = 'client backend'
"""
_LOCK_TABLE_SIZE = """
    SELECT current_setting('max_locks_per_transaction')::int
           * current_setting('max_connections')::int
"""

logger = logging.getLogger(__name__)


class WatchdogEvent(BaseModel, frozen=True):
    """Something that the watchdog did, for staff to be told of."""

    at: datetime
    title: str
    detail: str


_EVENTS = TypeAdapter(list[WatchdogEvent])


def events(home: Home) -> list[WatchdogEvent]:
    """The latest first."""
    try:
        return _EVENTS.validate_json(_events_file(home).read_bytes())
    except FileNotFoundError:
        return []


def watch(home: Home) -> NoReturn:
    watchdog = Watchdog(home)
    while True:
        try:
            with connect(home) as owner:
                while True:
                    if watchdog.is_due(owner):
                        watchdog.sweep(owner, timezone.now())
                    time.sleep(INTERVAL_SECONDS)
        except psycopg.OperationalError as error:
            logger.warning("The watchdog cannot reach PostgreSQL: %s", error)
        except Exception:
            logger.exception("The watchdog failed, and starts again")
        time.sleep(5 * INTERVAL_SECONDS)


class Watchdog:
    def __init__(self, home: Home) -> None:
        self.home = home
        self._summary: list[object] = []
        self._next_sweep = 0.0
        self._waits: dict[Account, dict[int, Wait]] = {each: {} for each in lock_waits.READERS}

    def is_due(self, owner: Connection) -> bool:
        """A sweep reads every lock, which an idle server is spared."""
        is_busy, *summary = next(owner.execute(_SUMMARY, prepare=True))
        if is_busy or summary != self._summary or time.monotonic() > self._next_sweep:
            self._summary, self._next_sweep = summary, time.monotonic() + IDLE_INTERVAL_SECONDS
            return True
        return False

    def sweep(self, owner: Connection, now: datetime) -> None:
        sessions = snapshot(owner)
        watched = [each for each in sessions if not each.is_operators]
        # First what frees others, so that a full disk cannot keep it from being done.
        done = [
            *_end_overdue(owner, watched, sessions, now),
            *_end_lock_hoarder(owner, watched, now),
            *_end_surplus(owner, watched, now),
            *_reset_defaults(owner, now),
        ]
        if any(_crowded_logins(watched)):  # Its sessions become spare by just sitting there.
            self._next_sweep = 0
        for event in done:
            logger.warning("%s. %s", event.title, event.detail)
        if done:
            kept = [*done, *events(self.home)][:EVENTS_KEPT]
            self._write(_events_file(self.home), Account.CONSOLE, _EVENTS.dump_json(kept))
        for reader in lock_waits.READERS:
            self._record_waits(reader, sessions)

    def _record_waits(self, reader: Account, sessions: list[DatabaseSession]) -> None:
        by_name = reader is not Account.AGENT
        seen = {
            each.pid: Wait(seen_at=time.time(), explanation=explanation)
            for each in sessions
            if each.blocked_by and (explanation := explain_wait(each, sessions, by_name=by_name))
        }
        if seen:
            recent = {pid: wait for pid, wait in self._waits[reader].items() if wait.is_fresh}
            self._waits[reader] = recent | seen
            content = lock_waits.WAITS.dump_json(self._waits[reader])
            self._write(lock_waits.file_for(self.home, reader), reader, content)

    def _write(self, path: Path, reader: Account, content: bytes) -> None:
        layout.write(self.home, layout.ManagedPath(path, Account.OPERATOR, reader, 0o640), content)


def _events_file(home: Home) -> Path:
    return home.run("watchdog") / "events.json"


def _timeouts(session: DatabaseSession) -> declared.Timeouts:
    timeouts = declared.table().timeouts
    return timeouts.agent if session.is_agents else timeouts.services


def _is_past(timeout: timedelta, since: datetime | None, now: datetime) -> bool:
    return since is not None and now - since > timeout


def _end_overdue(
    owner: Connection,
    watched: list[DatabaseSession],
    sessions: list[DatabaseSession],
    now: datetime,
) -> Iterator[WatchdogEvent]:
    overdue = {
        each.pid: (each, reason)
        for each in watched
        if each.began_at and (reason := _why_overdue(each, sessions, now))
    }
    for session, reason in overdue.values():
        # One that only queues behind another that is ended here may yet get its turn.
        if overdue.keys().isdisjoint(session.blocked_by):
            yield from _end(owner, session, reason, now)


def _why_overdue(
    session: DatabaseSession, sessions: list[DatabaseSession], now: datetime
) -> str | None:
    limit = _timeouts(session)
    if _is_past(limit.idle_in_transaction, session.idle_since, now):
        return "It had left its transaction open."
    if not (waiters := [each for each in sessions if session.pid in each.blocked_by]):
        return None
    only_reads = all(session.pid in each.blocked_by_readers for each in waiters)
    # An import pauses in its transaction while it reads the file.
    is_patient = only_reads or session.claims_to_be_bulkhead
    idle_limit = limit.idle_reader_blocking if is_patient else limit.idle_blocking
    # A session that waits for a lock while it holds another is not in anyone's queue.
    has_queue = any(each.waits_for == session.waits_for for each in waiters)
    if (
        _is_past(idle_limit, session.idle_since, now)
        or _is_past(limit.busy_blocking, session.began_at, now)
        or (has_queue and _is_past(limit.queued_blocking, session.waiting_since, now))
        or (session.locks_platform_table and _is_past(limit.idle_blocking, session.began_at, now))
    ):
        first = waiters[0]
        return f"It kept {first.who()} waiting for {first.waits_for or 'a lock'}."
    return None


def _end_lock_hoarder(
    owner: Connection, watched: list[DatabaseSession], now: datetime
) -> Iterator[WatchdogEvent]:
    """The server has one table of locks. Once it is full, nobody can even log in."""
    (size,) = next(owner.execute(_LOCK_TABLE_SIZE))
    if sum(each.locks for each in watched) > size // 2:
        worst = max(watched, key=lambda each: each.locks)
        reason = f"It held {worst.locks:,} of the {size:,} locks that the server has room for."
        yield from _end(owner, worst, reason, now)


def _end(
    owner: Connection, session: DatabaseSession, reason: str, now: datetime
) -> Iterator[WatchdogEvent]:
    if terminate(owner, session, if_unchanged=True):
        yield WatchdogEvent(
            at=now,
            title=f"A database session of {session.who()} was ended",
            detail=f"It belonged to {session.describe()}. {reason} "
            "What it had not committed was rolled back.",
        )


def _end_surplus(
    owner: Connection, watched: list[DatabaseSession], now: datetime
) -> Iterator[WatchdogEvent]:
    """Keep a quarter of each of the agent's logins free.

    A program that leaks connections would lock out the MCP server, the code apps and `verify`.
    """
    for login, held, limit in _crowded_logins(watched):
        spare = sorted(
            (each for each in held if _is_spare(each, now)),
            key=lambda each: (bool(each.tables), bool(each.began_at), each.idle_since),
        )
        surplus = spare[: len(held) - limit * 3 // 4]
        if ended := sum(terminate(owner, each, if_unchanged=True) for each in surplus):
            yield WatchdogEvent(
                at=now,
                title=f"Idle connections of {login} were closed",
                detail=f"It was using {len(held)} of the {limit} that it may have. "
                f"Closed {counted(ended, 'idle connection')}, to leave room for others.",
            )


def _crowded_logins(
    watched: list[DatabaseSession],
) -> Iterator[tuple[str, list[DatabaseSession], int]]:
    """Each with its sessions, and the number that it may have."""
    for login, rules in declared.roles_and_twins().items():
        held = [each for each in watched if each.login == login and each.is_agents]
        if rules.connections and len(held) > rules.connections * 3 // 4:
            yield login, held, rules.connections


def _is_spare(session: DatabaseSession, now: datetime) -> bool:
    """One that has written something gets as long as if it held someone up."""
    limit = _timeouts(session)
    patience = limit.idle_blocking if session.tables else limit.idle_when_full
    return not session.claims_to_be_bulkhead and _is_past(patience, session.idle_since, now)


def _reset_defaults(owner: Connection, now: datetime) -> Iterator[WatchdogEvent]:
    """One bad default would stop every session of that login. The operator's are for `verify`."""
    # An open transaction may be changing them, which must not stop the rest of the round.
    with suppress(psycopg.errors.LockNotAvailable):
        if found := repair(roles.setting_drift(owner, but={"temp_file_limit"})):
            yield WatchdogEvent(
                at=now, title="A role's defaults were reset", detail=" ".join(found[:10])
            )
