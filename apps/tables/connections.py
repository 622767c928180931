"""Connections to app schemas, under the narrow roles.

The agent's SQL runs as whoever touches its tables, so the Console's own role never does. Each
session is a new connection or a wiped one, so that nothing such SQL leaves behind reaches the next.
"""

import os
import re
import socket
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, TypeVar

import psycopg
from django import db
from django.conf import settings
from django.utils.text import camel_case_to_spaces
from psycopg import Error, errors

from apps.core import lock_waits, postgres
from apps.core.actors import Actor, StaffRole
from apps.core.errors import Overloaded, Refusal
from apps.core.postgres import Connection
from apps.core.surfaces import Account, Database, Role
from apps.core.text import UNSTORABLE
from apps.tables import loaders, sql_text
from apps.tables.idle import IdlePool
from apps.tables.masks import exposure

READ_SECONDS = 30
CLAIM_ATTEMPTS = 3

Seen = TypeVar("Seen")

# Given at login, because a role can change its own defaults.
_SETTINGS: dict[str, str | int] = {
    "search_path": "",
    "datestyle": "ISO,YMD",
    "intervalstyle": "postgres",
    "extra_float_digits": 1,
    "bytea_output": "hex",
    "standard_conforming_strings": "on",
    "default_transaction_isolation": "read committed",
    "default_transaction_read_only": "on",
    "lock_timeout": f"{lock_waits.TIMEOUT_SECONDS}s",
}
# Deferred triggers and held cursors would otherwise run unseen, at the commit.
_FLUSH = "SET CONSTRAINTS ALL IMMEDIATE; CLOSE ALL"
# DISCARD ALL, but for the plans, which are what makes a used connection quick.
_WIPE = f"""
    BEGIN READ WRITE; CLOSE ALL; RESET ALL; DEALLOCATE ALL; UNLISTEN *; SET ROLE {Role.APPS};
    DISCARD TEMP; DISCARD SEQUENCES; COMMIT
"""
_COMMIT = re.compile(r"(commit|end)( work| transaction)?")
_person: ContextVar[Callable[[], str]] = ContextVar("person", default=str)
#: By a login and a set of apps, the twin that last stood for them. It is checked at each use.
_twins: dict[tuple[Role, frozenset[str]], str] = {}
idle_writers = IdlePool[Connection]()


class QueryFailed(Refusal):
    """PostgreSQL would not run a statement. `error` is what it said.

    `code` is its name for the condition, such as `undefined_table`. The facts are `sqlstate` and,
    where PostgreSQL gives them, `table`, `column` and `constraint`.
    """

    code = "query_failed"

    def __init__(self, error: psycopg.Error, censored: str | None = None) -> None:
        notes = getattr(error, "__notes__", [])
        super().__init__(" ".join(dict.fromkeys([censored or postgres.explain(error), *notes])))
        self.error = error
        # A trigger can put a masked value in any part of its error, even the SQLSTATE.
        if error.sqlstate and not censored:
            self.facts = _facts(error)
            if type(error).sqlstate:
                self.code = camel_case_to_spaces(type(error).__name__).replace(" ", "_")


class TimedOut(Refusal):
    """The client hung up."""

    code = "timed_out"


class _RollBack(BaseException):
    """Not an Exception, so that no action takes it for a failure to record or to retry."""


@dataclass(frozen=True)
class OpenChange:
    """An open transaction in which everything is recorded for undo, under one id."""

    id: int
    connection: Connection
    by: Actor
    #: The SQL that `by` wrote, as far as it has been run.
    scripts: list[str] = field(default_factory=list, compare=False)
    #: What the action has to tell, for an inspector that will not let it return.
    reports: list[Any] = field(default_factory=list, compare=False)
    notes: list[str] = field(default_factory=list, compare=False)

    def begin_script(self, script: str) -> None:
        self.scripts.append(script)
        if _inspectors.get():
            self.connection.execute("SELECT * FROM bulkhead.shield_sequences(%s)", [script])


Inspector = Callable[[OpenChange], None]
_inspectors: ContextVar[tuple[Inspector, ...]] = ContextVar("inspectors", default=())


@dataclass(frozen=True)
class SteppedChange(OpenChange):
    """Outside a step, the connection can only read."""

    @contextmanager
    def step(self) -> Iterator[Connection]:
        with self.connection.transaction():
            self.connection.execute("SELECT bulkhead.continue_change(%s)", [self.id])
            yield self.connection
            _require_own_reads(self.connection, self.by)
            _require_live(self.connection, self.by)


@contextmanager
def on_behalf_of(person: Callable[[], str]) -> Iterator[None]:
    """Name the person whom the block's sessions serve, for whoever has to wait for one."""
    token = _person.set(person)
    try:
        yield
    finally:
        _person.reset(token)


@contextmanager
def inspecting(inspect: Inspector) -> Iterator[None]:
    """Show each change of the block to `inspect`, when all of it is done but the commit.

    Whatever `inspect` raises rolls the change back and passes through the action, which so does
    nothing of what follows a commit. Of several inspectors, the innermost looks first.
    """
    token = _inspectors.set((inspect, *_inspectors.get()))
    try:
        yield
    finally:
        _inspectors.reset(token)


def rolled_back(action: Callable[[], object], look: Callable[[OpenChange], Seen]) -> Seen | None:
    """Run `action` up to its commit, and give what `look` saw there. None if it made no change."""
    seen: Seen | None = None

    def inspect(change: OpenChange) -> None:
        nonlocal seen
        seen = look(change)
        raise _RollBack

    with suppress(_RollBack), inspecting(inspect):
        action()
    return seen


@contextmanager
def connected(
    login: Role, role: Role, *, seconds: float | None, apps: frozenset[str] | None = None
) -> Iterator[Connection]:
    """A session in which `login` acts as `role`. With `apps`, it is their twin of that login.

    It is cut off after `seconds`, whatever its SQL does. PostgreSQL's errors become `QueryFailed`.
    """
    with _connect(login, role, apps) as connection, _deadline(connection, seconds), _refusing():
        yield connection


@contextmanager
def reading(
    role: Role = Role.READER, *, seconds: float | None = READ_SECONDS
) -> Iterator[Connection]:
    """A read-only transaction as the reader, the reporter or the public reporter."""
    with (
        connected(role, role, seconds=seconds) as connection,
        connection.transaction(force_rollback=True),
    ):
        # Once a query has run, nothing can make this transaction writable.
        connection.execute("SELECT")
        yield connection


@contextmanager
def changing(
    by: Actor,
    summary: str,
    *,
    seconds: float | None = None,
    masked: bool = False,
    reuse: bool = False,
) -> Iterator[OpenChange]:
    """A transaction as the apps' owner, or the masked writer. It commits if the block ends well.

    With `reuse`, which is for Bulkhead's own statements, the owner's connection serves `by` again.
    """
    with (
        _reused_writer(by) if reuse else _as_writer(by, masked) as connection,
        _deadline(connection, seconds),
        _refusing(),
        _withholding(connection, by),
        connection.transaction(),
    ):
        change = OpenChange(_open(connection, by, summary), connection, by)
        yield change
        _require_own_reads(connection, by)
        if inspectors := _inspectors.get():
            connection.execute(_FLUSH)
            for inspect in inspectors:
                inspect(change)
            connection.execute("SET TRANSACTION READ ONLY")
        _require_live(connection, by)


@contextmanager
def in_steps(by: Actor, summary: str, *, resuming: int | None = None) -> Iterator[SteppedChange]:
    """One change of many transactions, for work that must not hold its locks for long."""
    if _inspectors.get():
        raise Refusal("This commits in steps, so it cannot be looked at first.")
    with _as_writer(by) as connection, _refusing(), _withholding(connection, by):
        if resuming is None:
            with connection.transaction():
                resuming = _open(connection, by, summary)
        # A step that a crash loses takes its undo record along, and is simply done again.
        connection.execute("SET synchronous_commit = off")
        yield SteppedChange(resuming, connection, by)


def platform_rows(query: str, *arguments: Any) -> list[Any]:
    """Ask the schema `bulkhead` on Django's connection: in the process's role and transaction."""
    with db.connections[Database.CONSOLE.alias].cursor() as cursor:
        cursor.execute(query, arguments)
        return list(cursor.fetchall()) if cursor.description else []


def _as_writer(by: Actor, masked: bool = False) -> Connection:
    by.require(StaffRole.MEMBER, "change tables")
    is_agent = settings.SURFACE is Account.AGENT
    if masked:
        consoles = Role.MASKED_PROPOSAL if by.is_agent else Role.MASKED_STAFF
        connection = _connect(Role.MASKED_AGENT if is_agent else consoles, Role.MASKED, by.apps)
    else:
        connection = _connect(Role.AGENT if is_agent else Role.STAFF, Role.APPS)
    # Only our transactions can write, and not one that follows a ROLLBACK in someone's SQL.
    connection.read_only = False
    return connection


@contextmanager
def _reused_writer(by: Actor) -> Iterator[Connection]:
    if connection := idle_writers.take(by):
        try:
            connection.execute(_WIPE)
        except psycopg.Error:
            connection.close()
    if not connection or connection.closed:
        connection = _as_writer(by)
        connection.prepare_threshold = None
    try:
        yield connection
    except BaseException:
        connection.close()
        raise
    idle_writers.put(by, connection)


def _open(connection: Connection, by: Actor, summary: str) -> int:
    opening = "SELECT * FROM bulkhead.open_change(%s, %s, %s, %s)"
    summary = summary.encode(errors="replace").decode()  # A file's name need not be Unicode.
    opened = connection.execute(opening, [by.name, by.is_agent, summary, by.conversation])
    if by.apps is not None:
        connection.execute("SELECT bulkhead.limit_change(%s)", [by.app_list])
    return int(next(opened)[0])


def _require_own_reads(connection: Connection, by: Actor) -> None:
    if by.is_limited:
        connection.execute(f"{_FLUSH}; SELECT bulkhead.require_own_reads()")


def _require_live(connection: Connection, by: Actor) -> None:
    """Just before a commit, with nothing of the writer's left to run at it."""
    if by.is_token:
        connection.execute(f"{_FLUSH}; SELECT bulkhead.require_live_token()")


def _connect(login: Role, role: Role, apps: frozenset[str] | None = None) -> Connection:
    if apps is not None:
        return _connect_limited(login, apps)
    if login is Role.READER:
        login = Role.AGENT_READER if settings.SURFACE is Account.AGENT else Role.STAFF_READER
    return _log_in(login, role)


def _connect_limited(login: Role, apps: frozenset[str]) -> Connection:
    """As the twin of `login` that stands for these apps. It may have been taken over for others."""
    for _ in range(CLAIM_ATTEMPTS):
        is_remembered = (login, apps) in _twins
        twin = _twins.pop((login, apps), None) or _claim(login, apps)
        try:
            connection = _log_in(twin, twin)
        except psycopg.OperationalError:
            if is_remembered:
                continue
            raise
        with suppress(psycopg.Error):
            if next(connection.execute("SELECT bulkhead.allowed_apps()")) == (sorted(apps),):
                _twins[login, apps] = twin
                return connection
        connection.close()
    raise Overloaded("Too many different sets of apps are in use just now. Try again in a moment.")


def _claim(login: Role, apps: frozenset[str]) -> str:
    with connected(Role.READER, Role.READER, seconds=None) as connection:
        connection.read_only = False
        with connection.transaction():
            call = "SELECT * FROM bulkhead.claim_login(%s, %s)"
            (twin,) = next(connection.execute(call, [login.value, sorted(apps)]))
    if twin is None:
        raise Overloaded("Too many different sets of apps are in use at once. Try again shortly.")
    return str(twin)


def _log_in(login: str, role: str) -> Connection:
    chosen = _SETTINGS | {
        "role": role,
        "timezone": settings.TIME_ZONE,
        "application_name": f"bulkhead {_person.get()()}".strip(),
    }
    connection = postgres.connect(settings.HOME, Database.CONSOLE, login, **chosen)
    loaders.register(connection)
    return connection


def _facts(error: psycopg.Error) -> dict[str, str]:
    found = error.diag
    facts = {
        "sqlstate": found.sqlstate,
        "table": found.table_name and f"{found.schema_name}.{found.table_name}",
        "column": found.column_name,
        "constraint": found.constraint_name,
    }
    return {name: fact for name, fact in facts.items() if fact}


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except psycopg.Error as error:
        raise QueryFailed(error) from error


@contextmanager
def _withholding(connection: Connection, by: Actor) -> Iterator[None]:
    """A write's error may quote a whole row, and so values that `by` may not see."""
    try:
        yield
    except psycopg.Error as error:
        if message := exposure.withholding(connection, error, by=by):
            raise QueryFailed(error, message) from None
        raise


@contextmanager
def _deadline(connection: Connection, seconds: float | None) -> Iterator[None]:
    """Hang up when time is up. SQL can lift a timeout and catch a cancellation, but not this."""
    if seconds is None:
        yield
        return
    dsn, pid = connection.info.dsn, connection.info.backend_pid
    try:
        with (
            socket.socket(fileno=os.dup(connection.fileno())) as line,
            socket_timeout(line, seconds, QueryFailed),
        ):
            yield
    except TimedOut as timeout:
        holder = lock_waits.explain(settings.HOME, pid)
        _terminate(dsn, pid)
        if holder:
            raise TimedOut(f"{timeout} It was waiting for a lock. {holder}") from timeout
        raise


@contextmanager
def socket_timeout(line: socket.socket, seconds: float, *faults: type[Exception]) -> Iterator[None]:
    """Shut `line` after `seconds`. `faults` are what its driver raises then."""
    expired = threading.Event()

    def hang_up() -> None:
        expired.set()
        with suppress(OSError):
            line.shutdown(socket.SHUT_RDWR)

    timer = threading.Timer(seconds, hang_up)
    timer.start()
    try:
        yield
    except faults as fault:
        if expired.is_set():
            raise TimedOut(f"The query was stopped at its limit of {seconds:g} s.") from fault
        raise
    finally:
        timer.cancel()


def _terminate(dsn: str, pid: int) -> None:
    """A query can ignore a closed socket too, and would keep one of the login's connections."""
    with suppress(psycopg.Error), psycopg.connect(dsn, autocommit=True) as connection:
        connection.execute("SELECT * FROM bulkhead.end_own_session(%s)", [pid])


def undo_period() -> timedelta:
    """How long a change can be undone, and the least that a table stays in the trash."""
    return timedelta(days=settings.HOME.config.undo_days)


@dataclass(frozen=True)
class ScriptResult:
    #: What PostgreSQL said to each statement, such as "UPDATE 3".
    statuses: list[str]
    #: Of the last statement.
    columns: list[str]
    rows: Iterable[Sequence[Any]]
    #: The columns that it met as placeholders.
    masked: list[str] = field(default_factory=list)
    note: str = ""


class ScriptRunner:
    """For a writer who sees every column, and so acts as the apps' owner."""

    def __init__(self, change: OpenChange) -> None:
        self.change, self.connection = change, change.connection

    def run(self, script: str) -> ScriptResult:
        require_sendable(script)
        self.change.begin_script(script)
        # A held cursor is evaluated at COMMIT, so this one makes a COMMIT in the script fail.
        self.connection.execute(
            "DECLARE bulkhead CURSOR WITH HOLD FOR SELECT bulkhead.refuse_commit()"
        )
        result = self._execute(_without_last_commit(script))
        try:
            self.connection.execute("CLOSE bulkhead")
        except errors.InvalidCursorName:
            raise Refusal(
                "The statements ended their own transaction, so nothing was done."
            ) from None
        return result

    def run_as_owner(self, statement: str) -> None:
        """For a statement of Bulkhead's own."""
        self.connection.execute(statement, prepare=False)

    def position_of(self, error: Error) -> int | None:
        """Where in the script the fault lies, if that is known."""
        position = error.diag.statement_position
        return int(position) - 1 if position else None

    def _execute(self, script: str) -> ScriptResult:
        cursor = self.connection.execute(script, prepare=False)
        statuses = [result.statusmessage or "" for result in cursor.results()]
        columns = [column.name for column in cursor.description or ()]
        return ScriptResult(statuses, columns, () if cursor.description is None else cursor)


def _without_last_commit(script: str) -> str:
    if not re.search(r"\b(commit|end)\b", script[-1000:], re.I):
        return script
    offset, last = [(0, ""), *sql_text.statements(script)][-1]
    words = " ".join(token.key for token in sql_text.tokens(last))
    return script[:offset] if offset and _COMMIT.fullmatch(words) else script


def require_sendable(script: str) -> None:
    if found := UNSTORABLE.search(script):  # A NUL would end the script early.
        line = script.count("\n", 0, found.start()) + 1
        raise Refusal(f"Line {line} of the SQL has a NUL, or is not UTF-8. Save it as UTF-8 text.")
