"""Running a masked writer's script, a statement at a time.

Each is first tried as it is, under a role that has no right to closed columns. If that is refused,
a query runs again on the masks, and a change of a schema is vetted and run as the owner.
"""

import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any
from uuid import UUID

import psycopg
from psycopg import errors

from apps.core.actors import Actor
from apps.core.errors import Refusal
from apps.tables import catalog, connections, masks, sql_text
from apps.tables.connections import ScriptResult, ScriptRunner
from apps.tables.masks import exposure, limited_ddl, targets
from apps.tables.masks.exposure import Exposure, pinned
from apps.tables.masks.views import OPAQUE, PLACEHOLDER, MaskViews, parse_error
from apps.tables.sql_text import SqlToken

#: A savepoint of ours around one of these would undo it, or be undone by it.
_CONTROLS_TRANSACTION = {"begin", "release", "rollback", "savepoint", "set", "start"}
_ENDS_TRANSACTION = re.compile(
    r"(commit|end|abort|prepare transaction|rollback(?!( work| transaction)? to\b))\b"
)
_MADE = """
    SELECT r.name FROM bulkhead.relation r JOIN pg_class ON oid = relid
    WHERE created_in = %s AND relkind = 'r' AND r.name !~ '^bulkhead_trash_'
"""
_REFUSE_PLACEHOLDERS = "SELECT count(bulkhead.refuse_placeholders(concat(t.*))) FROM {} t"

Execute = Callable[[str], psycopg.Cursor[Any]]
Step = Callable[[Execute], object]

_DO = re.compile(r"do (language plpgsql )?\$( language plpgsql)?")
_DDL = {"alter", "comment", "create", "drop", "refresh"}
_SQL = _DDL | {"delete", "insert", "merge", "update"}
_BEFORE_STATEMENT = {";", "begin", "else", "loop", "then"}


class MaskedRunner(ScriptRunner):
    def __init__(self, change: connections.OpenChange, by: Actor) -> None:
        super().__init__(change)
        self.by = by
        self._reload_exposure()
        #: Code that was there already is not this writer's to answer for.
        self._vetted: set[tuple[object, ...]] = set()
        self._offset = 0
        self._masked: list[str] = []
        #: Code that has run with masked values at hand, and may have left them anywhere.
        self._fired = ""

    @property
    def _sees_all(self) -> bool:
        """Not true of a token that is spared the masks only until a column is restricted."""
        is_cleared = self.by.is_token and not masks.sees_only_open(self.by)
        return not (self.exposure.mask or self.by.is_limited or is_cleared)

    def run_as_owner(self, statement: str) -> None:
        self.connection.execute("SELECT * FROM bulkhead.prepare_as_owner(%s)", [statement])
        self.connection.execute("SELECT pg_temp.as_owner()", prepare=False)
        self.connection.execute("SELECT bulkhead.unmask()")

    def position_of(self, error: psycopg.Error) -> int:
        return self._offset + (super().position_of(error) or 0)

    def _execute(self, script: str) -> ScriptResult:
        result = ScriptResult([], [], [])
        for self._offset, statement in sql_text.statements(script):
            status, cursor = self._execute_one(statement)
            result.statuses.append(status)
            columns = [column.name for column in cursor.description or ()]
            result = ScriptResult(result.statuses, columns, cursor if columns else [])
        if self.by.is_limited:
            limited_ddl.require_nothing_unguarded(self.connection, by=self.by)
        if self._fired and result.columns:
            note = f"No rows are returned, because {self._fired} has seen masked columns."
            return ScriptResult(result.statuses, [], [], note=note)
        rows = map(_with_placeholders, result.rows)
        return ScriptResult(result.statuses, result.columns, rows, self._masked)

    def _execute_one(self, statement: str) -> tuple[str, psycopg.Cursor[Any]]:
        keys = [token.key for token in sql_text.tokens(statement)[:4]]
        if _ENDS_TRANSACTION.match(" ".join(keys)):
            raise Refusal(
                "The statements run as one transaction, so they may not COMMIT or ROLLBACK part "
                "of the way. Nothing was done."
            )
        if keys[0] in _CONTROLS_TRANSACTION:
            cursor = self._send(statement)
            if keys[0] == "rollback":
                self._reload_exposure()
        elif _is_ddl_block(statement):
            self._run_block(statement)
            return "DO", self.connection.cursor()
        elif (attempt := self._attempt(statement)) is not None:
            cursor = attempt
        elif exposure.needs_owner(statement) or (keys[0] == "do" and self._sees_all):
            return self._change_schema(statement), self.connection.cursor()
        else:
            cursor = self._on_masks(statement)
        self._notice_exposed_code()
        return cursor.statusmessage or "", cursor

    def _run_block(self, statement: str) -> None:
        if step := _parse_block(statement):
            step(lambda each: self._execute_one(each)[1])
        elif self._sees_all:
            self._change_schema(statement)
        else:
            self.by.require_every_app("change a schema with variables, loops or EXECUTE")
            raise Refusal(
                "Under a masked role, a DO block that changes a schema can hold only IF, "
                "EXCEPTION and plain statements. Write it without variables, loops and EXECUTE."
            )

    def _attempt(self, statement: str) -> psycopg.Cursor[Any] | None:
        """Run it as the masked role. None if that role lacks the rights."""
        if PLACEHOLDER.search(statement) and not exposure.needs_owner(statement):
            return None
        try:
            with self.connection.transaction():
                return self._send(statement)
        except errors.InsufficientPrivilege:
            return None

    def _on_masks(self, statement: str) -> psycopg.Cursor[Any]:
        views = MaskViews(self.connection, self.by, "writing")
        [schemas] = next(self.connection.execute("SELECT pg_catalog.current_schemas(false)"))
        with views.explaining():
            rewritten = views.rewrite(targets.redirected(statement, views), schemas)
            views.refuse_misuse(statement)
            cursor = self._send(rewritten)
        self.connection.execute("SELECT bulkhead.unmask()")
        self._masked = sorted({*self._masked, *views.masked()})
        # A table that this change made has no record of its rows, in which to notice them.
        with pinned(self.connection):
            for (name,) in self.connection.execute(_MADE, [self.change.id]).fetchall():
                self.run_as_owner(_REFUSE_PLACEHOLDERS.format(name))
        return cursor

    def _change_schema(self, statement: str) -> str:
        self._reload_exposure()
        with pinned(self.connection):
            # PostgreSQL prepares one statement and no more, so this is all that the owner runs.
            if error := parse_error(self.connection, statement):
                raise error
        if self.by.is_limited:
            limited_ddl.require_own_apps(self.connection, statement, by=self.by)
        if statement[:7].lower() == "refresh":
            self._require_readable_source(statement)
        else:
            exposure.require_no_masked_reads(statement, self.exposure)
        self._vetted |= exposure.fingerprints(self.exposure).keys()
        self.run_as_owner(statement)
        self._reload_exposure()
        for fingerprint, each in exposure.fingerprints(self.exposure).items():
            if fingerprint not in self._vetted and (seen := self.exposure.seen_by_definition(each)):
                raise exposure.would_expose(f"The {each.kind} {each.name}", seen)
        tag = "SELECT pg_catalog.current_setting('bulkhead.tag', true)"
        return next(self.connection.execute(tag))[0] or ""

    def _require_readable_source(self, refresh: str) -> None:
        """A materialized view is refreshed as its owner, so its query must need no more rights."""
        names = {token.name for token in sql_text.tokens(refresh)}
        if "&" in refresh:
            raise exposure.would_expose("This statement", ["any masked column"])
        with pinned(self.connection):
            self.connection.execute("SET TRANSACTION READ ONLY")
            for view in catalog.tables(self.connection):
                if view.kind == "materialized view" and view.name.name in names:
                    [query] = next(self.connection.execute("SELECT pg_get_viewdef(%s)", [view.oid]))
                    self._send(f"EXPLAIN {query}")
                    called = self.exposure.code.functions_in(query)
                    if seen := self.exposure.seen_by(called, own=set()):
                        raise exposure.would_expose(f"The query of {view.name}", seen)

    def _notice_exposed_code(self) -> None:
        if self._fired or not self._acting:
            return
        with pinned(self.connection):
            written = exposure.written_tables(self.connection)
        for each in self._acting:
            if each.table_oid in written:
                self._fired = f"the {each.kind} {each.name}"
                self.connection.execute("SET LOCAL bulkhead.saw_closed = on")

    def _reload_exposure(self) -> None:
        self.exposure = Exposure.load(self.connection, self.by)
        self._acting = self.exposure.acting()

    def _send(self, statement: str) -> psycopg.Cursor[Any]:
        return self.connection.execute(statement, prepare=False)


def _with_placeholders(row: Sequence[Any]) -> Sequence[Any]:
    """The row with placeholders as a read shows them, and not as uuids."""
    return [
        f"{masks.PREFIX}{found[1]}{found[2]}"
        if isinstance(value, UUID) and (found := OPAQUE.fullmatch(str(value)))
        else value
        for value in row
    ]


class _Unsupported(Exception):
    """The DO block has variables, loops or the like."""


def _is_ddl_block(statement: str) -> bool:
    """Whether it is a DO block with DDL in it, other than for a temporary table."""
    keys = [token.key for token in sql_text.tokens(_body(statement))]
    has_ddl = any(one in _BEFORE_STATEMENT and other in _DDL for one, other in pairwise(keys))
    return has_ddl and not {"temp", "temporary"}.intersection(keys)


def _parse_block(statement: str) -> Step | None:
    """None unless it is made of IF, BEGIN, EXCEPTION and plain statements.

    Such a block is how a schema file adds a constraint only once. It cannot run as the owner, who
    reads everything, so its tests and its statements run one by one, each as if it stood alone.
    """
    with suppress(_Unsupported):
        parser = _BlockParser(_body(statement))
        step = parser.step()
        return None if parser.key else step
    return None


def _body(statement: str) -> str:
    if statement[:2].lower() != "do":
        return ""
    tokens = sql_text.tokens(statement)
    if not _DO.fullmatch(" ".join("$" if each.text[0] == "$" else each.key for each in tokens)):
        return ""
    quoted = next(each.text for each in tokens if each.text[0] == "$")
    size = quoted.find("$", 1) + 1
    return quoted[size:-size]


class _BlockParser:
    def __init__(self, body: str) -> None:
        self.body, self.tokens = body, sql_text.tokens(body)

    @property
    def key(self) -> str:
        return self.tokens[0].key if self.tokens else ""

    def step(self) -> Step:
        if self._skip("begin"):
            return self._block()
        if self._skip("if"):
            return self._branches()
        tokens = self._until(";")
        keys, text = [token.key for token in tokens], self._text(tokens)
        if keys == ["null"] or keys[:2] in (["raise", "notice"], ["raise", "warning"]):
            return lambda execute: None
        if keys[0] not in _SQL:
            raise _Unsupported
        return lambda execute: execute(text)

    def _steps(self) -> Step:
        steps = []
        while self.key not in ("else", "elsif", "end", "exception", "when"):
            steps.append(self.step())
        return lambda execute: [step(execute) for step in steps]

    def _branches(self) -> Step:
        test, then = self._text(self._until("then")), self._steps()
        if self._skip("elsif"):
            otherwise = self._branches()
        else:
            self._skip("else")
            otherwise = self._steps()
            if not (self._skip("end") and self._skip("if") and self._skip(";")):
                raise _Unsupported
        query = f"SELECT WHERE {test}"
        return lambda execute: (then if execute(query).rowcount else otherwise)(execute)

    def _block(self) -> Step:
        steps, handlers = self._steps(), []
        self._skip("exception")
        while self._skip("when"):
            names = [token.key for token in self._until("then") if token.key != "or"]
            handlers.append((tuple(map(_error_class, names)), self._steps()))
        if not self._skip("end"):
            raise _Unsupported
        self._skip(";")

        savepoint = f"block_{len(self.tokens)}"

        def run(execute: Execute) -> None:
            execute(f"SAVEPOINT {savepoint}")
            try:
                steps(execute)
            except psycopg.Error as error:
                handler = next((step for kinds, step in handlers if isinstance(error, kinds)), None)
                if handler is None:
                    raise
                execute(f"ROLLBACK TO {savepoint}")
                handler(execute)
            execute(f"RELEASE {savepoint}")

        return run

    def _skip(self, key: str) -> bool:
        if is_next := self.key == key:
            del self.tokens[0]
        return is_next

    def _until(self, key: str) -> list[SqlToken]:
        for at, (token, depth) in enumerate(sql_text.nested(self.tokens)):
            if at and token.key == key and not depth:
                taken, self.tokens = self.tokens[:at], self.tokens[at + 1 :]
                return taken
        raise _Unsupported

    def _text(self, tokens: list[SqlToken]) -> str:
        return self.body[tokens[0].start : tokens[-1].end]


def _error_class(name: str) -> type[psycopg.Error]:
    try:
        return psycopg.Error if name == "others" else errors.lookup(name)
    except KeyError:
        raise _Unsupported from None
