"""Working out, for one table, which cells to put back, and which cells and keys others have taken.

A row is an array of the text of its cells, in the columns that the table had then and still has.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from psycopg import Cursor, sql

from apps.core.errors import Refusal
from apps.core.postgres import Connection
from apps.tables import history, objects
from apps.tables.catalog import Column, ForeignKey, Table
from apps.tables.history import text_array
from apps.tables.masks import Mask
from apps.tables.schema_restore.values import cell

CHANGED = "It has been changed or deleted since."

_SHAPES = """
    SELECT DISTINCT attributes, key FROM bulkhead.chunk
    WHERE change_id = ANY (%s::bigint[]) AND relation_id = %s AND statement BETWEEN %s AND %s
"""
# A virtual column has no value for a trigger to record.
_ATTRIBUTES = """
    SELECT known.id, name FROM bulkhead.attribute known
    JOIN pg_attribute a ON (attrelid, a.attnum) = (%s, known.attnum)
    WHERE relation_id = %s AND attgenerated <> 'v' ORDER BY known.attnum
"""
# The columns with all that they need, the table, and whatever has been a partition of it.
_DEPENDENCIES = """
    WITH RECURSIVE found (id) AS (
        SELECT id FROM bulkhead.object
        WHERE (kind = 'column' AND known_id = ANY (%(attributes)s::bigint[]))
        UNION SELECT unnest(needs) FROM bulkhead.object JOIN found USING (id))
    TABLE found
    UNION SELECT object_id FROM bulkhead.alteration
          WHERE phase > %(position)s AND (before -> 'partition_of')::bigint IN (TABLE found)
"""
_HAS_VALUES = """
    SELECT FROM bulkhead.net_rows(
        %s::bigint[], %s, ARRAY(SELECT known_id FROM bulkhead.object WHERE id = %s), NULL, %s, %s)
    WHERE before[1] IS NOT NULL LIMIT 1
"""
_NET = """
    CREATE TEMP TABLE net AS
    SELECT row_number() OVER () AS id, statement, place, {before} AS before, {after} AS after,
           {pending} AS pending
    FROM bulkhead.net_rows({change}::bigint[], {relation}, {attributes}::bigint[], {key}::bigint[],
                           {first}, {last}) p {remaining};
    CREATE TEMP TABLE found (id bigint, at_table oid, at_tuple tid, live text[]);
    ANALYZE pg_temp.net
"""
_REMAINING = """
    JOIN (SELECT statement, place, attributes FROM bulkhead.leftover
          WHERE (reversal_id, relation_id) = ({reversal}, {relation})) l USING (statement, place)
"""
_FIND_BY_KEY = """
    INSERT INTO pg_temp.found SELECT id, at_table, at_tuple, live FROM (
        SELECT p.id, t.tableoid AS at_table, t.ctid AS at_tuple, {live} AS live,
               count(*) OVER (PARTITION BY {own}) AS n
        FROM pg_temp.net p JOIN {table} t ON ({own}) = ({key}) WHERE p.after IS NOT NULL) matches
    WHERE n = 1
"""
_FIND_BY_CELLS = """
    WITH wanted AS ({wanted})
    INSERT INTO pg_temp.found SELECT id, at_table, at_tuple, live
    FROM (SELECT *, row_number() OVER (PARTITION BY live ORDER BY id) AS n FROM wanted) lost
    JOIN (SELECT *, row_number() OVER (PARTITION BY live) AS n
          FROM (SELECT t.tableoid AS at_table, t.ctid AS at_tuple, {live} AS live FROM {table} t) r
          WHERE live IN (SELECT live FROM wanted) AND NOT EXISTS (
              SELECT FROM pg_temp.found f WHERE (f.at_table, f.at_tuple) = (r.at_table, r.at_tuple))
         ) there USING (live, n);
    ANALYZE pg_temp.found
"""
_AS_LEFT = "SELECT id, after AS live FROM pg_temp.net WHERE after IS NOT NULL"
# A row with no key is followed through the records of its later changes.
_AS_CHANGED_SINCE = """
    SELECT id, later.after AS live
    FROM (SELECT id, after AS cells, row_number() OVER (PARTITION BY after) AS n FROM pg_temp.net p
          WHERE before IS NOT NULL AND after IS NOT NULL
            AND NOT EXISTS (SELECT FROM pg_temp.found WHERE id = p.id)) lost
    JOIN (SELECT before AS cells, after, row_number() OVER (PARTITION BY before) AS n
          FROM bulkhead.net_rows({later}::bigint[], {relation}, {attributes}::bigint[])
          WHERE after IS NOT NULL AND NOT is_sparse) later USING (cells, n)
"""
_PLAN = """
    CREATE TABLE {plan} AS
    WITH compared AS (
        SELECT id, statement, place, at_table, at_tuple, pending, coalesce(live, after) AS after,
               CASE WHEN before IS NULL OR live IS NULL THEN before ELSE {merged} END AS before,
               CASE WHEN live IS NULL THEN '{{}}' ELSE array_remove({stays}, NULL) END AS stays
        FROM pg_temp.net LEFT JOIN pg_temp.found USING (id) OFFSET 0),
    judged AS (
        SELECT *, CASE WHEN after IS NULL THEN false WHEN at_tuple IS NULL THEN true
                       WHEN before IS NULL THEN stays <> '{{}}'
                       ELSE {stored_before} = {stored_after} END AS is_conflict FROM compared)
    SELECT id, statement, place, at_table, before, after, pending, stays,
           CASE WHEN NOT is_conflict THEN at_tuple END AS at_tuple,
           CASE WHEN is_conflict THEN {reason} END AS conflict FROM judged;
    DROP TABLE pg_temp.net, pg_temp.found;
    ANALYZE {plan}
"""
_MARK_FILLED_IN = """
    UPDATE {plan} p SET conflict = {reason}, at_tuple = NULL WHERE before IS NULL AND {ident} IN (
        SELECT {ident}
        FROM bulkhead.net_rows({later}::bigint[], {relation}, {attributes}::bigint[]) p
        WHERE before[{width} + 1:] <> after[{width} + 1:])
"""
_LEFT = """
    INSERT INTO pg_temp.left_alone
    SELECT NULL, {relation}, statement, place,
           CASE WHEN conflict IS NULL THEN stays ELSE pending END
    FROM {plan} WHERE conflict IS NOT NULL OR stays <> '{{}}'
"""

TAKEN = "Another row has its key now."

# Each unique index's terms and condition as SQL, and the columns that they read. One on the whole
# row, which is column 0, cannot be worked out from a record.
_UNIQUE_INDEXES = """
    SELECT ARRAY(SELECT pg_get_indexdef(indexrelid, n, false)
                 FROM generate_series(1, indnkeyatts) n),
           coalesce(pg_get_expr(indpred, indrelid), 'true'),
           ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = indrelid AND (
                 attnum = ANY ((indkey::int2[])[:indnkeyatts - 1])
                 OR concat(indexprs, indpred) ~ format(':varattno %%s ', attnum)))
    FROM pg_index
    WHERE indrelid = %s AND indisunique AND concat(indexprs, indpred) !~ ':varattno 0 '
"""
_MARK_TAKEN = """
    UPDATE {plan} SET conflict = {reason} WHERE conflict IS NULL AND id IN (
        SELECT p.id FROM (SELECT * FROM {plan} WHERE before IS NOT NULL AND conflict IS NULL
                          AND {may_clash} OFFSET 0) p
        CROSS JOIN LATERAL (
            SELECT {terms} FROM (SELECT {values}) r ({columns}) WHERE {condition})
            AS old ({names})
        JOIN (SELECT {terms}, tableoid AS at_table, ctid AS at_tuple FROM {table} WHERE {condition})
            AS live ({names}) USING ({names})
        WHERE NOT EXISTS (
            SELECT FROM {plan} leaving
            WHERE (leaving.at_table, leaving.at_tuple) = (live.at_table, live.at_tuple)
              AND leaving.conflict IS NULL AND {may_clash}))
"""
_OTHER_PARENT = """
    SELECT concat_ws(', ', {key}) FROM {plan} p
    JOIN {table} t ON ({key}) = ({old_key})
    JOIN {children} child ON ({old_key}) = ({reference})
    WHERE p.conflict IS NOT NULL AND child.conflict IS NULL AND {row} <> p.before
      AND (p.after IS NULL OR ({old_key}) <> ({new_key}))
      AND NOT EXISTS (SELECT FROM {plan} leaving
                      WHERE (leaving.at_table, leaving.at_tuple) = (t.tableoid, t.ctid))
    LIMIT 1
"""


@dataclass(frozen=True)
class StatementRange:
    """Statements of one change or of several, with no change of a schema between them."""

    changes: list[int]
    first: int
    last: int
    #: What others have done after this has to be reckoned with.
    since: history.HistoryPoint
    #: The reversal whose leftovers are all that is still to be undone.
    remains_of: int | None = None


@dataclass(frozen=True)
class Conflict:
    table: str
    #: The row's key or, in a table without one, the row.
    row: str
    reason: str

    def __str__(self) -> str:
        return f"{self.table}, row {self.row}: {self.reason}"


class UndoPlan:
    """A temporary table of rows: what each is to be (`before`), what it is (`after`), and where.

    A row with a `conflict` is left alone. Of any other, the attributes in `stays` are.
    """

    def __init__(
        self, connection: Connection, table: Table, relation_id: int, run: StatementRange
    ) -> None:
        self.connection, self.table = connection, table
        self.relation_id, self.span = relation_id, run
        self.name = sql.Identifier("pg_temp", f"plan_{relation_id}")
        span = [run.changes, relation_id, run.first, run.last]
        shapes = connection.execute(_SHAPES, span).fetchall()
        self.written = {attribute for shape, _ in shapes for attribute in shape}
        self.current = dict(connection.execute(_ATTRIBUTES, [table.oid, relation_id]).fetchall())
        self.attributes = [id for id in self.current if all(id in shape for shape, _ in shapes)]
        self.columns = [table.column(self.current[id]) for id in self.attributes]
        self.recorded = {column.name for column in self.columns}
        (key,) = next(connection.execute("SELECT bulkhead.key_of(%s)", [relation_id]))
        self.sparse_key: list[int] = next((key for _, key in shapes if key), [])
        self.key: list[int] = self.sparse_key or (
            key if set(key or [0]) <= {*self.attributes} else []
        )
        self.later = history.in_effect_since(connection, run.since, table_id=relation_id)

    def compute(self) -> None:
        self._require_same_meaning()
        self._read_records()
        if self.key:
            names = [self.current[id] for id in self.key]
            self.run(
                _FIND_BY_KEY,
                live=self.live(),
                own=_live_columns(names),
                key=self.fields("after", names),
            )
        else:
            self.run(_FIND_BY_CELLS, live=self.live(), wanted=sql.SQL(_AS_LEFT))
            if self.later:
                self.run(_FIND_BY_CELLS, live=self.live(), wanted=self._compose(_AS_CHANGED_SINCE))
        self._compare_cells()
        newer = [id for id in self.current if id not in self.attributes]
        if self.later and newer:
            self._mark_filled_in(newer)

    def record_skipped(self, most: int, mask: Mask) -> tuple[int, list[Conflict]]:
        """Record the skipped rows for the next undo. Return their count, and the first of them."""
        skipped = self.run(_LEFT).rowcount
        shown = [self.current[id] for id in self.key or self.attributes]
        shown = [name for name in shown if not mask.hides(self.table, [name])]
        rows = self.run(
            "SELECT left(ROW({fields})::text, 200), conflict, stays "
            "FROM (SELECT *, coalesce(after, before) AS line FROM {plan}) p "
            "WHERE conflict IS NOT NULL OR stays <> '{{}}' ORDER BY statement, place LIMIT {most}",
            fields=sql.SQL(", ").join(self._cell("line", name) for name in shown),
            most=sql.Literal(most),
        )
        return skipped, [
            Conflict(str(self.table.name), row if shown else "(masked)", self._why(reason, stays))
            for row, reason, stays in rows
        ]

    @cached_property
    def changed_columns(self) -> list[Column]:
        """Those in which any row that stays in the table gets another value."""
        tests = [f"bool_or(before[{n}] IS DISTINCT FROM after[{n}])" for n, _ in self._numbered()]
        found = self.run(
            "SELECT {tests} FROM {plan} WHERE at_tuple IS NOT NULL AND before IS NOT NULL "
            "AND conflict IS NULL",
            tests=sql.SQL(", ".join(tests)),
        )
        flags = found.fetchone() or ()
        return [column for column, flag in zip(self.columns, flags, strict=False) if flag]

    def differs_in(self, names: Iterable[str]) -> sql.SQL:
        """The SQL for whether a row of the plan comes, goes or changes in these columns."""
        places = [n for n, column in self._numbered() if column.name in names]
        before, after = (
            text_array([f"{side}[{n}]" for n in places]) for side in ("before", "after")
        )
        return sql.SQL(f"(before IS NULL OR after IS NULL OR {before} <> {after})")

    def fields(self, side: str, names: Iterable[str], of: str = "p") -> sql.Composed:
        """The named columns' typed values in the plan's `before` or `after`."""
        return sql.SQL(", ").join(
            self._cell(side, name, of) + sql.SQL(f"::{self.table.column(name).bare_type}")
            for name in names
        )

    def run(self, template: str, **parts: sql.Composable) -> Cursor[Any]:
        """Run SQL in which `{plan}` is the plan and `{table}` is its table."""
        return self.connection.execute(self._compose(template, **parts), prepare=False)

    def _compose(self, template: str, **parts: sql.Composable) -> sql.Composed:
        common = {
            "plan": self.name,
            "table": self.table.name.sql,
            "relation": self.relation_id,
            "attributes": self.attributes,
            "later": self.later,
            "reason": CHANGED,
        }
        return sql.SQL(template).format(**common | parts)

    def _numbered(self) -> list[tuple[int, Column]]:
        return list(enumerate(self.columns, 1))

    def _cell(self, side: str, name: str, of: str = "p") -> sql.Composed:
        place = [column.name for column in self.columns].index(name) + 1
        return sql.SQL("{}[{}]").format(sql.Identifier(of, side), place)

    def live(self) -> sql.SQL:
        return sql.SQL(text_array([cell(column.name) for column in self.columns]))

    def _why(self, reason: str | None, stays: list[int]) -> str:
        if stays and reason in (None, CHANGED):
            names = ", ".join(self.current[id] for id in stays)
            return f"Its {names} {'has' if len(stays) == 1 else 'have'} been changed since."
        return reason or CHANGED

    def _require_same_meaning(self) -> None:
        """Refuse if a later change dropped a recorded column, or altered what its text means."""
        connection, end = self.connection, self.span.since
        wanted = {"attributes": list(self.written), "position": end.position}
        ids = [id for (id,) in connection.execute(_DEPENDENCIES, wanted)]
        for each in history.altered_since(connection, end, ids):
            if how := self._how_it_differs(each):
                raise Refusal(f"The {each.latest} {how} since. {history.undo_first([each.change])}")
        if not set(self.sparse_key) <= set(self.attributes):
            raise Refusal(f"The key that {self.table.name} had then is gone.")

    def _how_it_differs(self, each: objects.Alteration) -> str:
        before, after, span = each.before, each.after, self.span
        if before is None:
            return ""
        if each.is_rewritten or ("definition" in each.changed and before.kind == "type"):
            return "has had a value renamed" if before.labels else "has been converted"
        if before.partition_of and not (after and after.partition_of):
            return "has left its table"
        if before.kind == "column" and after is None and not before.generated:
            which = [span.changes, self.relation_id, each.object_id, span.first, span.last]
            if self.connection.execute(_HAS_VALUES, which).rowcount:
                return "has been dropped"
        return ""

    def _read_records(self) -> None:
        span = self.span
        remaining = sql.SQL(_REMAINING if span.remains_of else "")
        self.run(
            _NET,
            before=self._respelled("before"),
            after=self._respelled("after"),
            pending=sql.SQL("l.attributes" if span.remains_of else "NULL::bigint[]"),
            remaining=remaining.format(reversal=span.remains_of, relation=self.relation_id),
            change=sql.Literal(span.changes),
            key=sql.Literal(self.key),
            first=sql.Literal(span.first),
            last=sql.Literal(span.last),
        )

    def _respelled(self, side: str) -> sql.SQL:
        """The recorded cells as text of today's types, since a date may have become a timestamp."""
        terms = [
            f"CASE WHEN {side}[{n}] LIKE '%+00' THEN {side}[{n}] "
            f"WHEN {side}[{n}] IS NOT NULL THEN concat({side}[{n}]::{column.type}) END"
            if column.type.startswith("timestamp")
            else f"{side}[{n}]"
            for n, column in self._numbered()
        ]
        return sql.SQL(f"CASE WHEN {side} IS NOT NULL THEN {text_array(terms)} END")

    def _compare_cells(self) -> None:
        """A cell gets its old value if it still has the one that the change gave it."""
        merged, stays = [], []
        for (n, column), id in zip(self._numbered(), self.attributes, strict=True):
            is_due = (
                f"(before IS NULL OR before[{n}] IS DISTINCT FROM after[{n}]) "
                f"AND coalesce({id} = ANY (pending), true)"
            )
            is_as_left = f"live[{n}] IS NOT DISTINCT FROM after[{n}]"
            merged.append(
                f"CASE WHEN {is_due} AND {is_as_left} THEN before[{n}] ELSE live[{n}] END"
            )
            if not column.is_generated:
                stays.append(f"CASE WHEN {is_due} AND NOT {is_as_left} THEN {id} END")
        stored = [n for n, column in self._numbered() if not column.is_generated]
        self.run(
            _PLAN,
            merged=sql.SQL(text_array(merged)),
            stays=sql.SQL(f"ARRAY[{', '.join(stays)}]::bigint[]"),
            stored_before=sql.SQL(text_array([f"before[{n}]" for n in stored])),
            stored_after=sql.SQL(text_array([f"after[{n}]" for n in stored])),
        )

    def _mark_filled_in(self, newer: list[int]) -> None:
        """Keep an inserted row if a column that was added later has been given a value in it."""
        places = [self.attributes.index(id) + 1 for id in self.key or self.attributes]
        self.run(
            _MARK_FILLED_IN,
            ident=sql.SQL(text_array([f"p.after[{n}]" for n in places])),
            attributes=sql.Literal([*self.attributes, *newer]),
            width=sql.Literal(len(self.attributes)),
        )


def _live_columns(names: Iterable[str]) -> sql.Composed:
    """The named columns of the live table, which statements call `t`."""
    return sql.SQL(", ").join(sql.Identifier("t", name) for name in names)


def mark_taken_keys(plan: UndoPlan) -> None:
    """Mark the rows whose unique key belongs to another row now, unless that is undone too."""
    indexes = plan.connection.execute(_UNIQUE_INDEXES, [plan.table.oid]).fetchall()
    for terms, condition, columns in indexes:
        if columns and plan.recorded.issuperset(columns):
            plan.run(
                _MARK_TAKEN,
                terms=sql.SQL(", ").join(map(sql.SQL, terms)),
                names=sql.SQL(", ").join(sql.Identifier(f"term {n}") for n in range(len(terms))),
                condition=sql.SQL(condition),
                values=plan.fields("before", columns),
                columns=sql.SQL(", ").join(map(sql.Identifier, columns)),
                may_clash=plan.differs_in(columns),
                reason=sql.Literal(TAKEN),
            )


def require_same_parents(plans: list[UndoPlan], mask: Mask) -> None:
    """Rows must not come back under another row that has taken their parent's key."""
    for parent, child, key in _references(plans):
        for (value,) in parent.run(
            _OTHER_PARENT,
            children=child.name,
            row=parent.live(),
            key=_live_columns(key.target_columns),
            old_key=parent.fields("before", key.target_columns),
            new_key=parent.fields("after", key.target_columns),
            reference=child.fields("before", key.columns, of="child"),
        ):
            shown = "the same" if mask.hides(parent.table, key.target_columns) else value
            raise Refusal(
                f"Rows of {key.source} would refer to another row "
                f"than they did: the one of {key.target} whose {', '.join(key.target_columns)} is "
                f"{shown} now. Give that row another key, or undo the change that wrote it, first."
            )


def _references(plans: list[UndoPlan]) -> Iterator[tuple[UndoPlan, UndoPlan, ForeignKey]]:
    by_name = {plan.table.name: plan for plan in plans}
    for child in plans:
        for key in child.table.foreign_keys:
            parent = by_name.get(key.target) if key.source == child.table.name else None
            is_recorded = parent and parent.recorded.issuperset(key.target_columns)
            if parent and is_recorded and child.recorded.issuperset(key.columns):
                yield parent, child, key
