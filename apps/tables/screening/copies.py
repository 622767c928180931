"""What a statement, and the code that it set off, may have copied from closed columns."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from psycopg import sql
from psycopg.rows import class_row

from apps.core.postgres import Connection
from apps.tables import column_use, sql_text
from apps.tables.catalog import Label
from apps.tables.screening import statements
from apps.tables.screening.evidence import Evidence, PastColumn, Relation
from apps.tables.screening.statements import UNKNOWN, Statement, Unresolved
from apps.tables.sql_text import AppCode, CodeDefinition, QueryReferences

_CODE = Path(__file__).with_name("code.sql").read_text()
_REWRITTEN = """
    SELECT id, object FROM bulkhead.schema_change
    WHERE id > %s AND command ~ 'FUNCTION|PROCEDURE|ROUTINE|TRIGGER|RULE'
"""
#: The temporary table in which an import keeps the file's rows.
_STAGED = "staged"
_ASSIGNMENT = re.compile(r'(?:^|\b(?:begin|then|else)\b)\s*new\.(\w+|"[^"]+")\s*:?=', re.I)
_CONDITION = re.compile(r"\b(?:els)?if\b.*?\bthen\b", re.I | re.S)


@dataclass(frozen=True)
class Copy:
    #: The attribute that was written. None stands for each that got new values.
    target: int | None
    source: int
    is_plain: bool = False
    #: It is not held against a column again once a person has judged it.
    is_told_once: bool = False


@dataclass
class Code:
    """The apps' code as it is now, and what of it has changed since the earliest evidence."""

    connection: Connection
    schema_mark: int

    @cached_property
    def definitions(self) -> AppCode:
        return AppCode(self.connection.cursor(row_factory=class_row(CodeDefinition)).execute(_CODE))

    @cached_property
    def _rewritten(self) -> list[tuple[int, str]]:
        rows = self.connection.execute(_REWRITTEN, [self.schema_mark])
        # A function's name, or that of the table of a trigger.
        names = ((id, sql_text.tokens(name.partition("(")[0])[-1].name) for id, name in rows)
        return [(id, name) for id, name in names if name]

    def rewritten_since(self, evidence: Evidence) -> set[str]:
        return {name for id, name in self._rewritten if id > evidence.schema_mark}


@dataclass
class Inquiry:
    evidence: Evidence
    script: str
    code: Code
    is_closed: Callable[[PastColumn], bool]
    closed: dict[Relation, list[PastColumn]] = field(init=False)

    def __post_init__(self) -> None:
        self.closed = {
            relation: columns
            for relation in self.evidence.locked
            if (columns := list(filter(self.is_closed, relation.columns)))
        }

    def copies(self) -> Iterator[Copy]:
        operation = self.evidence.operation
        if not (self.closed or self._reads_untraced()):
            return
        if operation in ("create", "copy"):
            yield from self._inherited()
        elif self.evidence.caller == "trigger":
            yield from self._by_triggers(self.evidence.locked)
        else:
            yield from self._by_defaults()
            if self.evidence.writes_rows:
                yield from self._by_before_triggers()
            if operation != "add":
                yield from filter(self._is_possible, self._by_statement())

    def fillings(self) -> list[Copy]:
        """What a statement or a trigger wrote from which columns, open ones too, if that shows."""
        evidence = self.evidence
        if evidence.caller == "trigger" and evidence.writes_rows:
            found = replace(self, is_closed=lambda column: True)._by_triggers(evidence.locked)
            return [each for each in set(found) if each.source != UNKNOWN]
        is_staged = self._is_import and any(each.name == _STAGED for each in evidence.locked)
        if evidence.operation in ("create", "copy", "add") or evidence.caller == "trigger":
            return []
        try:
            return [] if is_staged else [each for each in self._traced() if each.target]
        except Unresolved:
            return []

    @cached_property
    def _statements(self) -> list[Statement]:
        return statements.split(self.script)

    @cached_property
    def _suspects(self) -> list[Statement]:
        """The statements of the script that may be the one."""
        views = [each for each in self.evidence.locked if each.kind == "v"]
        names = {each.name for each in (*self.evidence.targets, *views)}
        verbs = statements.VERBS[self.evidence.operation]
        return [
            each
            for each in self._statements
            if each.verb in verbs
            and (each.names & names or each.verb == "execute")
            and (each.verb != "create" or self._makes_target(each))
            and (each.verb != "alter" or "using" in each.names)
        ]

    def _makes_target(self, statement: Statement) -> bool:
        head = [token.name for token in statement.tokens[:9]]
        return bool({"table", "materialized"} & set(head[:3])) and any(
            target.name in head for target in self.evidence.targets
        )

    @property
    def _is_nested(self) -> bool:
        """A masked writer's change of a schema is run by a function of Bulkhead's own."""
        is_wrapped = not self.evidence.writes_rows and len(self._statements) == 1
        is_wrapped = is_wrapped and self._statements[0].verb in ("alter", "create", "refresh")
        return self.evidence.caller == "function" and not is_wrapped

    def _is_possible(self, copy: Copy) -> bool:
        """Grants bind a masked writer's own statement, but not what runs as the table's owner."""
        if self.evidence.operation in ("rewrite", "refresh"):
            return True
        clearance = Label(self.evidence.clearance)
        if clearance is Label.INTERNAL:
            return False
        columns = (column for columns in self.closed.values() for column in columns)
        return not any(c.id == copy.source and c.label.is_above(clearance) for c in columns)

    def _inherited(self) -> Iterator[Copy]:
        """CREATE TABLE … (LIKE t) takes t's labels, and so does a copy for the trash."""
        [target] = self.evidence.targets
        own = {column.name: column.id for column in target.columns}
        if self.evidence.operation == "copy":
            models = [each for each in self.closed if each.name == target.name]
        else:
            text = self.code.definitions.references(self.script).text
            text = text if self._is_nested else " ".join(each.text for each in self._suspects)
            liked = set(re.findall(r'\blike\s+(?:(?:\w+|"[^"]+")\.)?("[^"]+"|\w+)', text, re.I))
            names = {sql_text.tokens(name)[0].name for name in liked}
            models = [each for each in self.closed if each.name in names]
        for column in (column for model in models for column in self.closed[model]):
            if column.name in own:
                yield Copy(own[column.name], column.id, is_plain=True)

    def _by_statement(self) -> Iterator[Copy]:
        evidence = self.evidence
        if evidence.operation == "rewrite" and not (self._suspects or self._is_nested):
            return
        try:
            traced = list(self._traced())
        except Unresolved:
            yield from self._by_words(self._with_views(self.script), evidence.locked)
            if evidence.writes_rows:
                yield from self._by_triggers(
                    e for e in evidence.locked if e not in evidence.targets
                )
            return
        yield from traced
        texts = [Statement(each.definition) for each in evidence.locked if each.definition]
        calls = {name for each in (*self._suspects, *texts) for name in each.calls}
        functions = self.code.definitions.by_name.keys() | self.code.rewritten_since(evidence)
        tables = {each.name for each in evidence.locked}
        if called := {name for name in calls & functions if name not in tables}:
            spelled = " ".join(sql.Identifier(name).as_string() for name in called)
            yield from self._by_words(spelled, evidence.locked)
        yield from self._by_earlier_reads()

    def _traced(self) -> Iterator[Copy]:
        evidence, suspects = self.evidence, self._suspects
        if evidence.operation == "refresh":
            [view] = evidence.targets
            name = sql.Identifier(view.app, view.name).as_string()
            suspects = [Statement(f"CREATE TABLE {name} AS {(view.definition or '').rstrip(';')}")]
        elif self._is_nested or not suspects:
            raise Unresolved
        has_temporary = any(each.is_temporary for each in evidence.locked)
        if any(
            each.hides_its_source or ("pg_temp" in each.names and not has_temporary)
            for each in suspects
        ):
            raise Unresolved
        if shapes := {statements.shape(e.text) for e in suspects if not e.has_only_constants}:
            from apps.tables.screening import lineage  # sqlglot takes a while to load.

            own = _STAGED if self._is_import else ""
            flows = lineage.written(shapes, evidence.locked, evidence.targets, own)
            for target, flow in flows.items():
                for source, is_plain in flow:
                    yield Copy(target or None, source, is_plain, evidence.operation == "refresh")

    @property
    def _is_import(self) -> bool:
        """SQL given to Bulkhead is one script, which would have had to fill that table too."""
        is_alone = len(self._statements) == 1 and self.evidence.clearance == Label.RESTRICTED
        return self.evidence.is_opened and is_alone

    def _with_views(self, text: str) -> str:
        return "\n;".join([text, *filter(None, (each.definition for each in self.evidence.locked))])

    def _by_words(self, text: str, relations: Collection[Relation]) -> Iterator[Copy]:
        """For code that cannot be traced: whatever it may use flows into all that it wrote."""
        reach, once = self.code.definitions.references(text), self.evidence.operation == "refresh"
        temporary = [e for e in relations if e.is_temporary and e.kind != "v" and e.was_read]
        is_blind = not text.strip() or self._is_blind(reach)
        is_blind = is_blind or not all(self._fills_in_sight(each, text) for each in temporary)
        for relation in filter(self._could_give, relations):
            used = column_use.used(reach.text, relation.name, [c.name for c in relation.columns])
            is_unexplained = relation.was_read and relation.name not in reach.names
            is_unexplained &= not (self.evidence.is_opened or relation.was_altered)
            for column in self.closed.get(relation, ()):
                if is_blind or is_unexplained or column.name in used:
                    yield Copy(None, column.id, is_told_once=once)
        # One that was filled before this transaction began may hold anything.
        is_older = any(not each.was_altered for each in temporary)
        if is_older or any(map(statements.holds_any_value, reach.names)):
            yield Copy(None, UNKNOWN)

    def _fills_in_sight(self, temporary: Relation, text: str) -> bool:
        """A script that makes the table also holds all that filled it, unless a trigger did."""
        name = re.escape(temporary.name)
        making = rf"\bcreate\s+temp(orary)?\s+table\s+{name}[\s(]"
        has_triggers = any(each.has_triggers and each.was_written for each in self.evidence.locked)
        return bool(re.search(making, sql_text.without_values(text), re.I)) and not has_triggers

    def _is_blind(self, reach: QueryReferences) -> bool:
        """Whether the text leaves open what was read."""
        hidden = {"pg_temp", "current_setting", "fetch"} | self.code.rewritten_since(self.evidence)
        tables = {each.name for each in self.evidence.locked}
        return reach.may_read_anything or bool(reach.names & (hidden - tables))

    def _could_give(self, relation: Relation) -> bool:
        """To insert into a table is not to read it."""
        is_filled = relation in self.evidence.targets and self.evidence.operation != "update"
        return relation.was_read or not is_filled or self.evidence.operation == "rewrite"

    def _reads_untraced(self) -> bool:
        is_temporary = any(each.is_temporary and each.was_read for each in self.evidence.locked)
        return is_temporary or bool(re.search(r"chunk|pg_stat", self.script, re.I))

    def _by_earlier_reads(self) -> Iterator[Copy]:
        """A client may have read a table in this transaction, and sent its values back."""
        if self.evidence.is_opened or not self.evidence.writes_rows:
            return
        names = self.code.definitions.references(self._with_views(self.script)).names
        for relation, columns in self.closed.items():
            is_own = relation in self.evidence.targets or relation.was_altered
            is_explained = relation.name in names or any(
                each.root == relation.root and each.name in names for each in self.closed
            )
            if relation.was_read and not (is_own or is_explained):
                yield from (Copy(None, column.id, is_told_once=True) for column in columns)

    def _automatic(self, relation: Relation, *kinds: str) -> list[CodeDefinition]:
        automatic = self.code.definitions.automatic
        return [each for each in automatic if each.table_oid == relation.oid and each.kind in kinds]

    def _triggers_are_known(self, relation: Relation) -> bool:
        is_rewritten = relation.name in self.code.rewritten_since(self.evidence)
        found = self._automatic(relation, "trigger", "before trigger", "rule")
        return not relation.has_triggers or (bool(found) and not is_rewritten)

    def _by_triggers(self, relations: Iterable[Relation]) -> Iterator[Copy]:
        """Those that may have written the table, when another statement set them off."""
        names = {target.name for target in self.evidence.targets}
        for relation in (each for each in relations if each.has_triggers and each.was_written):
            if not self._triggers_are_known(relation):
                yield from (Copy(None, source) for source in self._everything())
            for trigger in self._automatic(relation, "trigger", "before trigger", "rule"):
                reach = self.code.definitions.references(trigger.text)
                if reach.names & names or self._is_blind(reach):
                    yield from (Copy(None, source) for source in self._used(reach, relation))
                    yield from self._passed_on(relation)

    def _passed_on(self, relation: Relation) -> Iterator[Copy]:
        """The statement may have put a copy into the very row that the trigger was given."""
        is_view = relation.kind == "v"
        if is_view or self.evidence.caller != "trigger":
            yield from self._by_words(self._with_views(self.script), self.evidence.locked)

    def _by_before_triggers(self) -> Iterator[Copy]:
        for target in (each for each in self.evidence.targets if each.has_triggers):
            if not self._triggers_are_known(target):
                yield from (Copy(None, source) for source in self._everything())
            for trigger in self._automatic(target, "before trigger"):
                reach = self.code.definitions.references(trigger.text)
                if self._used(reach, target):
                    yield from self._assigned(reach, target)

    def _assigned(self, reach: QueryReferences, target: Relation) -> Iterator[Copy]:
        """`NEW.a := …` takes from its own right side, unless a variable may carry a value there."""
        own = {column.name: column.id for column in target.columns}
        copies, assigned = [], []
        for step in _CONDITION.sub(" then ", reach.text).split(";"):
            found = _ASSIGNMENT.search(step)
            name = sql_text.tokens(found[1])[0].name if found else None
            right = step[found.end() :] if found else step
            sources = self._used(self.code.definitions.references(f"{right} ;"), target)
            if found and name in own:
                assigned.append(own[name])
                copies += [Copy(own[name], source) for source in sources]
            elif sources and not re.search(r"\b(raise|insert|perform|delete)\b", step, re.I):
                break
        else:
            yield from copies
            return
        words = sql_text.tokens(reach.text)
        is_replaced = self._is_blind(reach) or any(
            one.key == "new" and other.text in (":", "=") for one, other in pairwise(words)
        )
        named = [own[name] for name in own.keys() & reach.names]
        for source in self._used(reach, target):
            yield from (Copy(each, source) for each in ([None] if is_replaced else named))

    def _by_defaults(self) -> Iterator[Copy]:
        for target in self.evidence.targets:
            own = {column.name: column.id for column in target.columns}
            for default in self._automatic(target, "default"):
                sources = self._used(self.code.definitions.references(default.text), None)
                if default.name in own:
                    yield from (Copy(own[default.name], source) for source in sources)

    def _used(self, reach: QueryReferences, owner: Relation | None) -> set[int]:
        """The closed columns that code may use, which is a trigger's if it has an `owner`."""
        if self._is_blind(reach):
            return self._everything()
        views = (each for each in self.evidence.locked if each.name in reach.names)
        text = "\n;".join([reach.text, *filter(None, (view.definition for view in views))])
        found = set()
        for relation, columns in self.closed.items():
            names, is_own = [column.name for column in relation.columns], relation == owner
            if is_own or self._could_give(relation):
                used = column_use.used(text, relation.name, names, in_trigger=is_own)
                found |= {column.id for column in columns if column.name in used}
        return found

    def _everything(self) -> set[int]:
        return {
            column.id
            for relation, columns in self.closed.items()
            if relation.was_read or relation.was_written
            for column in columns
        }
