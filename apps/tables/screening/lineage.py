"""Which columns a statement's values come from, column by column.

Only what is written counts. A column in a WHERE, a JOIN or a count() flows nowhere.
"""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any, NamedTuple

import sqlglot
from sqlglot import exp

from apps.tables.names import fold
from apps.tables.screening import statements
from apps.tables.screening.evidence import LockedRelation
from apps.tables.screening.statements import UNKNOWN, Unresolved

# It warns of each statement that it takes only as a command, and quotes the statement.
logging.getLogger("sqlglot").setLevel(logging.ERROR)


class ColumnSource(NamedTuple):
    attribute: int
    #: The values are the source's own, and not computed from them.
    is_plain: bool


Flow = frozenset[ColumnSource]
NOTHING: Flow = frozenset()


@dataclass(frozen=True)
class TracedRows:
    """What a table or a query gives: its columns in order, and any whose names are not known."""

    columns: tuple[tuple[str, Flow], ...] = ()
    rest: Flow | None = None

    @property
    def whole(self) -> Flow:
        return _derived([*(flow for _, flow in self.columns), self.rest or NOTHING])

    def named(self, name: str) -> list[Flow]:
        return [flow for own, flow in self.columns if own == name]

    def flows(self, count: int) -> list[Flow]:
        """The flows of the first `count` columns."""
        if self.rest is not None:
            return [self.whole] * count
        return [*(flow for _, flow in self.columns), *[NOTHING] * count][:count]

    def renamed(self, names: Sequence[str]) -> "TracedRows":
        given = tuple(zip(names, self.flows(len(names)), strict=True))
        kept = self.columns if self.rest is not None else self.columns[len(names) :]
        return TracedRows(given + kept, self.rest)


@dataclass(frozen=True)
class NameScope:
    ranges: tuple[tuple[str, TracedRows], ...] = ()
    ctes: dict[str, TracedRows] = field(default_factory=dict)
    outer: "NameScope | None" = None

    def inner(self) -> "NameScope":
        return NameScope((), self.ctes, self)

    def including(self, alias: str, rows: TracedRows) -> "NameScope":
        return replace(self, ranges=(*self.ranges, (alias, rows)))

    def range(self, alias: str) -> TracedRows | None:
        found = next((rows for own, rows in self.ranges if own == alias), None)
        return found or (self.outer.range(alias) if self.outer else None)

    def column(self, name: str) -> Flow:
        flows = [flow for _, rows in self.ranges for flow in rows.named(name)]
        if flows:
            return NOTHING.union(*flows)
        flows = [rows.rest or NOTHING for _, rows in self.ranges]
        # PostgreSQL makes up a name, such as `max`, for a column that was given none.
        flows += [flow for _, rows in self.ranges for flow in rows.named("")]
        flows += [rows.whole for alias, rows in self.ranges if alias == name]
        return NOTHING.union(*flows, self.outer.column(name) if self.outer else NOTHING)


def written(
    shapes: Iterable[str],
    locked: Sequence[LockedRelation],
    targets: Sequence[LockedRelation],
    own: str,
) -> dict[int, Flow]:
    """By attribute, what the statements write to `targets`. `own` is a harmless temporary table."""
    tracer = _Tracer(locked, targets, own)
    try:
        for shape in shapes:
            tracer.statement(_parse(shape), NameScope())
    except RecursionError:
        raise Unresolved from None
    if not tracer.is_target_found:
        raise Unresolved
    return tracer.written


@lru_cache(maxsize=64)
def _parse(shape: str) -> Any:
    try:
        return sqlglot.parse_one(shape, read="postgres")
    except Exception as error:  # It has more ways to fail than its own errors.
        raise Unresolved from error


def _derived(flows: Iterable[Flow]) -> Flow:
    return frozenset(ColumnSource(source.attribute, False) for flow in flows for source in flow)


def _name(node: Any) -> str:
    if isinstance(node, exp.ColumnDef | exp.Column | exp.TableAlias | exp.Bracket):
        return _name(node.args.get("table") or node.this)
    if not isinstance(node, exp.Identifier):
        return ""
    return str(node.name if node.quoted else fold(node.name))


@dataclass
class _Tracer:
    locked: Sequence[LockedRelation]
    targets: Sequence[LockedRelation]
    own: str
    written: dict[int, Flow] = field(default_factory=lambda: defaultdict(frozenset))
    is_target_found: bool = False

    def statement(self, node: Any, scope: NameScope) -> TracedRows:
        scope = self._with_ctes(node, scope)
        match node:
            case exp.Select():
                rows = self._select(node, scope)
                if into := node.args.get("into"):
                    self._write(into.this, None, rows)
                return rows
            case exp.Subquery() | exp.Paren():
                return self.statement(node.this, scope)
            case exp.SetOperation():
                return _merged([self.statement(side, scope) for side in (node.left, node.right)])
            case exp.Values():
                return _merged([self._row(row, scope) for row in node.expressions])
            case exp.Create() if node.expression:
                table = node.this.this if isinstance(node.this, exp.Schema) else node.this
                self._write(table, None, self.statement(node.expression, scope))
                return TracedRows()
            case exp.Insert():
                return self._insert(node, scope)
            case exp.Update() | exp.Delete() | exp.Merge() | exp.Alter():
                return self._change(node, scope)
        raise Unresolved

    def _with_ctes(self, node: Any, scope: NameScope) -> NameScope:
        clause = node.args.get("with_")
        for cte in clause.expressions if clause else ():
            alias = cte.args["alias"]
            name, names = _name(alias), [_name(each) for each in alias.columns]
            rows, before = TracedRows(rest=NOTHING), None
            while rows != before:
                inside = replace(scope, ctes=scope.ctes | {name: rows})
                found = self.statement(cte.this, inside if clause.recursive else scope)
                before, rows = rows, found.renamed(names)
                before = before if clause.recursive and rows.rest is None else rows
            scope = replace(scope, ctes=scope.ctes | {name: rows})
        return scope

    def _select(self, node: Any, scope: NameScope) -> TracedRows:
        source, joins = node.args.get("from_"), node.args.get("joins") or []
        scope = self._from([*([source.this] if source else []), *joins], scope.inner())
        rows = self._outputs(node.expressions, scope)
        # These put the columns that they join on first, and once.
        merges = any(join.args.get("using") or join.method for join in node.find_all(exp.Join))
        has_star = any(isinstance(each, exp.Star) for each in node.expressions)
        return TracedRows(rows.columns, rows.rest or NOTHING) if merges and has_star else rows

    def _outputs(self, nodes: Iterable[Any], scope: NameScope) -> TracedRows:
        parts = []
        for node in nodes:
            if isinstance(node, exp.Star):
                parts += [rows for _, rows in scope.ranges]
            elif isinstance(node, exp.Column) and isinstance(node.this, exp.Star):
                parts.append(self._range(node, scope))
            elif isinstance(node, exp.Dot) and isinstance(node.expression, exp.Star):
                parts.append(TracedRows(rest=_derived([self._flow(node.this, scope)])))
            else:
                parts.append(TracedRows(((_output_name(node), self._flow(node, scope)),)))
        rests = [part.rest for part in parts if part.rest is not None]
        columns = tuple(column for part in parts for column in part.columns)
        return TracedRows(columns, _derived(rests) if rests else None)

    def _row(self, node: Any, scope: NameScope) -> TracedRows:
        is_row = isinstance(node, exp.Anonymous) and node.name.lower() == "row"
        if is_row or isinstance(node, exp.Tuple):
            return self._outputs(node.expressions, scope)
        if isinstance(node, exp.Subquery):
            return self.statement(node, scope)
        return self._outputs([node], scope)

    def _flow(self, node: Any, scope: NameScope) -> Flow:
        match node:
            case exp.Column() if not node.table:
                return scope.column(_name(node.this))
            case exp.Column():
                rows = self._range(node, scope)
                named = rows.named(_name(node.this))
                return NOTHING.union(*named) if named else rows.whole
            case exp.Alias() | exp.Paren() | exp.Cast():
                return self._flow(node.this, scope)
            case exp.Count() | exp.Exists():
                return NOTHING
            case exp.Filter():
                return self._flow(node.this, scope)
            case exp.Query() | exp.Values():
                rows = self.statement(node, scope)
                return rows.flows(1)[0] if len(rows.columns) == 1 else rows.whole
            case exp.Var():
                return _derived([scope.column(node.name.lower())])
            case exp.Lambda():
                raise Unresolved
        return _derived(self._flow(child, scope) for child in node.iter_expressions())

    def _range(self, column: Any, scope: NameScope) -> TracedRows:
        if rows := scope.range(_name(column.args["table"])):
            return rows
        raise Unresolved

    def _from(self, nodes: Iterable[Any], scope: NameScope) -> NameScope:
        for node in nodes:
            node = node.this if isinstance(node, exp.Join) else node
            alias, inner = node.args.get("alias"), node.this
            if isinstance(node, exp.Subquery) and isinstance(inner, exp.Table):
                if alias:
                    raise Unresolved
                scope = self._from([inner], scope)
            else:
                names = [_name(each) for each in alias.columns] if alias else []
                rows = self._rows_of(node, scope).renamed(names)
                scope = scope.including(_name(alias) or _name(inner), rows)
            scope = self._from(node.args.get("joins") or (), scope)
        return scope

    def _rows_of(self, node: Any, scope: NameScope) -> TracedRows:
        if isinstance(node, exp.Table) and isinstance(node.this, exp.Identifier):
            return self._table(node, scope)
        if isinstance(node, exp.Values):
            rows = self.statement(node, scope)
            return rows if node.alias_column_names else TracedRows(rest=rows.whole)
        if isinstance(node.this, exp.Query | exp.Values):
            return self.statement(node.this, scope)
        calls = [node.this, *node.expressions, *(node.args.get("rows_from") or ())]
        return TracedRows(rest=_derived(self._flow(call, scope) for call in calls if call))

    def _table(self, node: Any, scope: NameScope) -> TracedRows:
        name, app = _name(node.this), _name(node.args.get("db"))
        if not app and name in scope.ctes:
            return scope.ctes[name]
        if statements.holds_any_value(name):
            return TracedRows(rest=frozenset({ColumnSource(UNKNOWN, False)}))
        found = [self._relation(each) for each in self._relations(node)]
        return (
            found[0] if len(found) == 1 else TracedRows(rest=_derived(rows.whole for rows in found))
        )

    def _relations(self, node: Any) -> list[LockedRelation]:
        """The relations that a name may mean: several for a bare one, and none outside the apps."""
        name, app = _name(node.this), _name(node.args.get("db"))
        return [
            each
            for each in self.locked
            if each.name == name and app in ("", each.app, "pg_temp" * each.is_temporary)
        ]

    def _relation(self, relation: LockedRelation) -> TracedRows:
        if relation.kind == "v" and relation.definition:
            others = [each for each in self.locked if each is not relation]
            tracer = _Tracer(others, (), self.own)
            return tracer.statement(_parse(statements.shape(relation.definition)), NameScope())
        if relation.is_temporary and relation.name != self.own:
            raise Unresolved
        columns = [
            (each.name, frozenset({ColumnSource(each.id, True)})) for each in relation.columns
        ]
        return TracedRows(tuple(columns), NOTHING if relation.is_temporary else None)

    def _insert(self, node: Any, scope: NameScope) -> TracedRows:
        table = node.this.this if isinstance(node.this, exp.Schema) else node.this
        alias = table.args.get("alias")
        listed = node.this.expressions or (alias.columns if alias else ())
        names = [_name(each) for each in listed] or None
        rows = self.statement(node.expression, scope) if node.expression else TracedRows()
        self._write(table, names, rows)
        stored = self._table(table, replace(scope, ctes={}))
        scope = scope.inner().including(_name(alias) or _name(table.this), stored)
        if conflict := node.args.get("conflict"):
            given = rows.renamed(names or [name for name, _ in stored.columns])
            unset = tuple((name, NOTHING) for name, _ in stored.columns if not given.named(name))
            excluded = TracedRows(given.columns + unset, given.rest)
            self._assign(table, conflict.expressions, scope.including("excluded", excluded))
        return self._returning(node, scope, rows.whole)

    def _change(self, node: Any, scope: NameScope) -> TracedRows:
        table, source, using = node.this, node.args.get("from_"), node.args.get("using") or []
        stored = self._table(table, replace(scope, ctes={}))
        scope = scope.inner().including(_name(table.args.get("alias")) or _name(table.this), stored)
        others = [source.this] if source else using if isinstance(using, list) else [using]
        scope = self._from(others, scope)
        given = self._assign(table, node.expressions, scope)
        for when in node.args["whens"].expressions if isinstance(node, exp.Merge) else ():
            then = when.args["then"]
            if isinstance(then, exp.Update):
                self._assign(table, then.expressions, scope)
            elif isinstance(then, exp.Insert) and then.expression:
                listed = (then.this.expressions or [then.this.this]) if then.this else ()
                rows = self._row(then.expression, replace(scope, ranges=scope.ranges[1:]))
                self._write(table, [_name(each) for each in listed] or None, rows)
        for action in node.args.get("actions") or ():
            if using := action.args.get("using"):
                self._write(table, [_name(action.this)], self._outputs([using], scope))
        return self._returning(node, scope, given)

    def _assign(self, table: Any, assignments: Iterable[Any], scope: NameScope) -> Flow:
        self._write(table, [], TracedRows())
        flows = []
        for each in assignments:
            # `SET a = b OR c` is parsed as a comparison that is part of something larger.
            equals = each
            while not isinstance(equals, exp.EQ) or isinstance(equals.this, exp.Predicate):
                if not isinstance(equals.this, exp.Expression):
                    raise Unresolved
                equals = equals.this
            left = equals.this.unnest()
            names = left.expressions if isinstance(left, exp.Tuple) else [left]
            if equals is not each:
                rows = TracedRows(rest=self._flow(each, scope))
            elif left is equals.this and not isinstance(left, exp.Tuple):
                rows = self._outputs([each.expression], scope)
            else:
                rows = self._row(each.expression, scope)
            self._write(table, [_name(name) for name in names], rows)
            flows.append(rows.whole)
        return _derived(flows)

    def _returning(self, node: Any, scope: NameScope, given: Flow) -> TracedRows:
        clause = node.args.get("returning")
        rows = self._outputs(clause.expressions if clause else (), scope)
        return TracedRows(tuple((name, flow | given) for name, flow in rows.columns), rows.rest)

    def _write(self, table: Any, names: list[str] | None, rows: TracedRows) -> None:
        for relation in self._relations(table):
            if relation in self.targets:
                self.is_target_found = True
                ids = {column.name: column.id for column in relation.columns}
                names = list(ids) if names is None else names
                if "" in names:
                    raise Unresolved
                for name, flow in zip(names, rows.flows(len(names)), strict=True):
                    if name in ids:
                        self.written[ids[name]] |= flow
            elif relation.kind == "v" and relation.was_written:
                self.is_target_found = True
                self._write_through(relation, names, rows)

    def _write_through(
        self, view: LockedRelation, names: list[str] | None, rows: TracedRows
    ) -> None:
        """Trace a write through a view. A computed column may stand for any of the table's."""
        shown = self._relation(view)
        own = {column.id for target in self.targets for column in target.columns}
        is_direct = shown.rest is None and not any(
            each.kind == "v" and each.has_triggers for each in self.locked
        )
        names = [name for name, _ in shown.columns] if names is None else names
        pairs = zip(names, rows.flows(len(names)), strict=True) if is_direct else [("", rows.whole)]
        for name, flow in (pair for pair in pairs if pair[1]):
            behind = NOTHING.union(*shown.named(name))
            is_known = behind and all(each.is_plain and each.attribute in own for each in behind)
            for target in [each.attribute for each in behind] if is_known else [UNKNOWN]:
                self.written[target] |= flow


def _merged(branches: list[TracedRows]) -> TracedRows:
    """The rows of a UNION, whose columns have the names of its first branch."""
    first = branches[0]
    flows = zip(*(branch.flows(len(first.columns)) for branch in branches), strict=True)
    columns = zip(
        (name for name, _ in first.columns), (NOTHING.union(*f) for f in flows), strict=True
    )
    rest = None if first.rest is None else _derived(branch.whole for branch in branches)
    return TracedRows(tuple(columns), rest)


def _output_name(node: Any) -> str:
    if isinstance(node, exp.Alias):
        return _name(node.args["alias"])
    if isinstance(node, exp.Cast | exp.Paren):
        return _output_name(node.this)
    return _name(node.this) if isinstance(node, exp.Column) else ""
