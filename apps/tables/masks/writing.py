"""Running a masked writer's script, a statement at a time.

Each is first tried as it is, under a role that has no right to closed columns. If that is refused,
a query runs again on the masks, and a change of a schema is vetted and run as the owner.
"""

import re
from collections.abc import Sequence
from typing import Any
from uuid import UUID

import psycopg
from psycopg import errors

from apps.core.actors import Actor
from apps.core.errors import Refusal
from apps.tables import catalog, connections, masks, sql_text
from apps.tables.connections import ScriptResult, ScriptRunner
from apps.tables.masks import blocks, grouping, schema_changes, targets
from apps.tables.masks.exposure import Exposure, pinned
from apps.tables.masks.views import OPAQUE, PLACEHOLDER, MaskViews

#: A savepoint of ours around one of these would undo it, or be undone by it.
_CONTROLS_TRANSACTION = {"begin", "release", "rollback", "savepoint", "set", "start"}
_ENDS_TRANSACTION = re.compile(
    r"(commit|end|abort|prepare transaction|rollback(?!( work| transaction)? to\b))\b"
)
_WRITTEN = """
    SELECT relation FROM pg_locks WHERE pid = pg_backend_pid() AND mode = 'RowExclusiveLock'
"""
_MADE = """
    SELECT r.name FROM bulkhead.relation r JOIN pg_class ON oid = relid
    WHERE created_in = %s AND relkind = 'r' AND r.name !~ '^bulkhead_trash_'
"""
_REFUSE_PLACEHOLDERS = "SELECT count(bulkhead.refuse_placeholders(concat(t.*))) FROM {} t"


class MaskedRunner(ScriptRunner):
    def __init__(self, change: connections.OpenChange, by: Actor) -> None:
        super().__init__(change)
        self.by = by
        self._look_again()
        #: Code that was there already is not this writer's to answer for.
        self._vetted: set[tuple[object, ...]] = set()
        self._offset = 0
        self._masked: list[str] = []
        #: Code that has run with masked values at hand, and may have left them anywhere.
        self._fired = ""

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
                self._look_again()
        elif blocks.changes_a_schema(statement):
            self._run_block(statement)
            return "DO", self.connection.cursor()
        elif (attempt := self._attempt(statement)) is not None:
            cursor = attempt
        elif schema_changes.needs_owner(statement) or (keys[0] == "do" and not self.exposure.mask):
            return self._change_schema(statement), self.connection.cursor()
        else:
            cursor = self._on_masks(statement)
        self._notice_exposed_code()
        return cursor.statusmessage or "", cursor

    def _run_block(self, statement: str) -> None:
        if step := blocks.parse(statement):
            step(lambda each: self._execute_one(each)[1])
        elif not self.exposure.mask:
            self._change_schema(statement)
        else:
            raise Refusal(
                "While a column is masked, a DO block that changes a schema can hold only IF, "
                "EXCEPTION and plain statements. Write it without variables, loops and EXECUTE."
            )

    def _attempt(self, statement: str) -> psycopg.Cursor[Any] | None:
        """None if it needs more than the masked role's own rights."""
        if PLACEHOLDER.search(statement) and not schema_changes.needs_owner(statement):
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
        self._look_again()
        with pinned(self.connection):
            # PostgreSQL prepares one statement and no more, so this is all that the owner runs.
            if error := grouping.fault(self.connection, statement):
                raise error
        if statement[:7].lower() == "refresh":
            self._require_readable_source(statement)
        else:
            schema_changes.require_blind(statement, self.exposure)
        self._vetted |= schema_changes.fingerprints(self.exposure).keys()
        self.run_as_owner(statement)
        self._look_again()
        for fingerprint, each in schema_changes.fingerprints(self.exposure).items():
            if fingerprint not in self._vetted and (seen := self.exposure.seen_by_definition(each)):
                raise schema_changes.refusal(f"The {each.kind} {each.name}", seen)
        tag = "SELECT pg_catalog.current_setting('bulkhead.tag', true)"
        return next(self.connection.execute(tag))[0] or ""

    def _require_readable_source(self, refresh: str) -> None:
        """A materialized view is refreshed as its owner, so its query must need no more rights."""
        names = {token.name for token in sql_text.tokens(refresh)}
        if "&" in refresh:
            raise schema_changes.refusal("This statement", ["any masked column"])
        with pinned(self.connection):
            self.connection.execute("SET TRANSACTION READ ONLY")
            for view in catalog.tables(self.connection):
                if view.kind == "materialized view" and view.name.name in names:
                    [query] = next(self.connection.execute("SELECT pg_get_viewdef(%s)", [view.oid]))
                    self._send(f"EXPLAIN {query}")
                    called = self.exposure.code.functions_in(query)
                    if seen := self.exposure.seen_by(called, own=set()):
                        raise schema_changes.refusal(f"The query of {view.name}", seen)

    def _notice_exposed_code(self) -> None:
        if self._fired or not self._acting:
            return
        with pinned(self.connection):
            written = {oid for (oid,) in self.connection.execute(_WRITTEN)}
        for each in self._acting:
            if each.table_oid in written:
                self._fired = f"the {each.kind} {each.name}"
                self.connection.execute("SET LOCAL bulkhead.saw_closed = on")

    def _look_again(self) -> None:
        self.exposure = Exposure.load(self.connection, self.by)
        self._acting = list(filter(self.exposure.can_act, self.exposure.exposed()))

    def _send(self, statement: str) -> psycopg.Cursor[Any]:
        return self.connection.execute(statement, prepare=False)


def _with_placeholders(row: Sequence[Any]) -> Sequence[Any]:
    """As a read shows them."""
    return [
        f"{masks.PREFIX}{found[1]}{found[2]}"
        if isinstance(value, UUID) and (found := OPAQUE.fullmatch(str(value)))
        else value
        for value in row
    ]
