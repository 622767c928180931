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
from apps.tables.screening.evidence import Evidence, LockedColumn, LockedRelation
from apps.tables.screening.statements import UNKNOWN, ScriptStatement, Unresolved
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
class PossibleCopy:
    #: The attribute that was written. None stands for each that got new values.
    target: int | None
    source: int
    is_plain: bool = False
    #: It is not held against a column again once a person has judged it.
    is_told_once: bool = False


@dataclass
class AppCodeHistory:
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
class CopyFinder:
    evidence: Evidence
    script: str
    code: AppCodeHistory
    is_closed: Callable[[LockedColumn], bool]
    closed: dict[LockedRelation, list[LockedColumn]] = field(init=False)

    def __post_init__(self) -> None:
        self.closed = {
            relation: columns
            for relation in self.evidence.locked
            if (columns := list(filter(self.is_closed, relation.columns)))
        }

    def copies(self) -> Iterator[PossibleCopy]:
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

    def fillings(self) -> list[PossibleCopy]:
        """Which columns, open ones too, the written values came from, where that can be traced."""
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
    def _statements(self) -> list[ScriptStatement]:
        return statements.split(self.script)

    @cached_property
    def _candidates(self) -> list[ScriptStatement]:
        """The statements of the script that may have made this write."""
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

    def _makes_target(self, statement: ScriptStatement) -> bool:
        head = [token.name for token in statement.tokens[:9]]
        return bool({"table", "materialized"} & set(head[:3])) and any(
            target.name in head for target in self.evidence.targets
        )

    @property
    def _is_nested(self) -> bool:
        """Whether an app's function wrote it. The wrapper of a masked writer's DDL is none."""
        is_wrapped = not self.evidence.writes_rows and len(self._statements) == 1
        is_wrapped = is_wrapped and self._statements[0].verb in ("alter", "create", "refresh")
        return self.evidence.caller == "function" and not is_wrapped

    def _is_possible(self, copy: PossibleCopy) -> bool:
        """Whether the writer could read the source. Grants do not bind what runs as the owner."""
        if self.evidence.operation in ("rewrite", "refresh"):
            return True
        clearance = Label(self.evidence.clearance)
        if clearance is Label.INTERNAL:
            return False
        columns = (column for columns in self.closed.values() for column in columns)
        return not any(c.id == copy.source and c.label.is_above(clearance) for c in columns)

    def _inherited(self) -> Iterator[PossibleCopy]:
        """CREATE TABLE … (LIKE t) takes t's labels, and so does a copy for the trash."""
        [target] = self.evidence.targets
        own = {column.name: column.id for column in target.columns}
        if self.evidence.operation == "copy":
            models = [each for each in self.closed if each.name == target.name]
        else:
            text = self.code.definitions.references(self.script).text
            text = text if self._is_nested else " ".join(each.text for each in self._candidates)
            liked = set(re.findall(r'\blike\s+(?:(?:\w+|"[^"]+")\.)?("[^"]+"|\w+)', text, re.I))
            names = {sql_text.tokens(name)[0].name for name in liked}
            models = [each for each in self.closed if each.name in names]
        for column in (column for model in models for column in self.closed[model]):
            if column.name in own:
                yield PossibleCopy(own[column.name], column.id, is_plain=True)

    def _by_statement(self) -> Iterator[PossibleCopy]:
        evidence = self.evidence
        if evidence.operation == "rewrite" and not (self._candidates or self._is_nested):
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
        texts = [ScriptStatement(each.definition) for each in evidence.locked if each.definition]
        calls = {name for each in (*self._candidates, *texts) for name in each.calls}
        functions = self.code.definitions.by_name.keys() | self.code.rewritten_since(evidence)
        tables = {each.name for each in evidence.locked}
        if called := {name for name in calls & functions if name not in tables}:
            spelled = " ".join(sql.Identifier(name).as_string() for name in called)
            yield from self._by_words(spelled, evidence.locked)
        yield from self._by_earlier_reads()

    def _traced(self) -> Iterator[PossibleCopy]:
        evidence, candidates = self.evidence, self._candidates
        if evidence.operation == "refresh":
            [view] = evidence.targets
            name = sql.Identifier(view.app, view.name).as_string()
            candidates = [
                ScriptStatement(f"CREATE TABLE {name} AS {(view.definition or '').rstrip(';')}")
            ]
        elif self._is_nested or not candidates:
            raise Unresolved
        has_temporary = any(each.is_temporary for each in evidence.locked)
        if any(
            each.hides_its_source or ("pg_temp" in each.names and not has_temporary)
            for each in candidates
        ):
            raise Unresolved
        if shapes := {statements.shape(e.text) for e in candidates if not e.has_only_constants}:
            from apps.tables.screening import lineage  # sqlglot takes a while to load.

            own = _STAGED if self._is_import else ""
            flows = lineage.written(shapes, evidence.locked, evidence.targets, own)
            for target, flow in flows.items():
                for source, is_plain in flow:
                    yield PossibleCopy(
                        target or None, source, is_plain, evidence.operation == "refresh"
                    )

    @property
    def _is_import(self) -> bool:
        """Whether an import wrote it. A user's script would have had to fill `staged` too."""
        is_alone = len(self._statements) == 1 and self.evidence.clearance == Label.RESTRICTED
        return self.evidence.is_opened and is_alone

    def _with_views(self, text: str) -> str:
        return "\n;".join([text, *filter(None, (each.definition for each in self.evidence.locked))])

    def _by_words(self, text: str, relations: Collection[LockedRelation]) -> Iterator[PossibleCopy]:
        """For code that cannot be traced: whatever it may use flows into all that it wrote."""
        references = self.code.definitions.references(text)
        once = self.evidence.operation == "refresh"
        temporary = [e for e in relations if e.is_temporary and e.kind != "v" and e.was_read]
        is_blind = not text.strip() or self._is_blind(references)
        is_blind = is_blind or not all(self._is_filled_in_script(each, text) for each in temporary)
        for relation in filter(self._may_be_source, relations):
            used = column_use.used(
                references.text, relation.name, [c.name for c in relation.columns]
            )
            is_unexplained = relation.was_read and relation.name not in references.names
            is_unexplained &= not (self.evidence.is_opened or relation.was_altered)
            for column in self.closed.get(relation, ()):
                if is_blind or is_unexplained or column.name in used:
                    yield PossibleCopy(None, column.id, is_told_once=once)
        # One that was filled before this transaction began may hold anything.
        is_older = any(not each.was_altered for each in temporary)
        if is_older or any(map(statements.holds_any_value, references.names)):
            yield PossibleCopy(None, UNKNOWN)

    def _is_filled_in_script(self, temporary: LockedRelation, text: str) -> bool:
        """Whether the script makes the temporary table, and so shows all that filled it."""
        name = re.escape(temporary.name)
        making = rf"\bcreate\s+temp(orary)?\s+table\s+{name}[\s(]"
        has_triggers = any(each.has_triggers and each.was_written for each in self.evidence.locked)
        return bool(re.search(making, sql_text.without_values(text), re.I)) and not has_triggers

    def _is_blind(self, references: QueryReferences) -> bool:
        """Whether the text leaves open what was read."""
        hidden = {"pg_temp", "current_setting", "fetch"} | self.code.rewritten_since(self.evidence)
        tables = {each.name for each in self.evidence.locked}
        return references.may_read_anything or bool(references.names & (hidden - tables))

    def _may_be_source(self, relation: LockedRelation) -> bool:
        """Whether values may have come from it. To insert into a table is not to read it."""
        is_filled = relation in self.evidence.targets and self.evidence.operation != "update"
        return relation.was_read or not is_filled or self.evidence.operation == "rewrite"

    def _reads_untraced(self) -> bool:
        is_temporary = any(each.is_temporary and each.was_read for each in self.evidence.locked)
        return is_temporary or bool(re.search(r"chunk|pg_stat", self.script, re.I))

    def _by_earlier_reads(self) -> Iterator[PossibleCopy]:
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
                yield from (PossibleCopy(None, column.id, is_told_once=True) for column in columns)

    def _automatic(self, relation: LockedRelation, *kinds: str) -> list[CodeDefinition]:
        automatic = self.code.definitions.automatic
        return [each for each in automatic if each.table_oid == relation.oid and each.kind in kinds]

    def _triggers_are_known(self, relation: LockedRelation) -> bool:
        is_rewritten = relation.name in self.code.rewritten_since(self.evidence)
        found = self._automatic(relation, "trigger", "before trigger", "rule")
        return not relation.has_triggers or (bool(found) and not is_rewritten)

    def _by_triggers(self, relations: Iterable[LockedRelation]) -> Iterator[PossibleCopy]:
        """The copies made by triggers and rules that may have written the table."""
        names = {target.name for target in self.evidence.targets}
        for relation in (each for each in relations if each.has_triggers and each.was_written):
            if not self._triggers_are_known(relation):
                yield from (PossibleCopy(None, source) for source in self._everything())
            for trigger in self._automatic(relation, "trigger", "before trigger", "rule"):
                references = self.code.definitions.references(trigger.text)
                if references.names & names or self._is_blind(references):
                    yield from (
                        PossibleCopy(None, source) for source in self._used(references, relation)
                    )
                    yield from self._passed_on(relation)

    def _passed_on(self, relation: LockedRelation) -> Iterator[PossibleCopy]:
        """The statement may have put a copy into the very row that the trigger was given."""
        is_view = relation.kind == "v"
        if is_view or self.evidence.caller != "trigger":
            yield from self._by_words(self._with_views(self.script), self.evidence.locked)

    def _by_before_triggers(self) -> Iterator[PossibleCopy]:
        for target in (each for each in self.evidence.targets if each.has_triggers):
            if not self._triggers_are_known(target):
                yield from (PossibleCopy(None, source) for source in self._everything())
            for trigger in self._automatic(target, "before trigger"):
                references = self.code.definitions.references(trigger.text)
                if self._used(references, target):
                    yield from self._assigned(references, target)

    def _assigned(
        self, references: QueryReferences, target: LockedRelation
    ) -> Iterator[PossibleCopy]:
        """`NEW.a := …` takes from its own right side, unless a variable may carry a value there."""
        own = {column.name: column.id for column in target.columns}
        copies, assigned = [], []
        for step in _CONDITION.sub(" then ", references.text).split(";"):
            found = _ASSIGNMENT.search(step)
            name = sql_text.tokens(found[1])[0].name if found else None
            right = step[found.end() :] if found else step
            sources = self._used(self.code.definitions.references(f"{right} ;"), target)
            if found and name in own:
                assigned.append(own[name])
                copies += [PossibleCopy(own[name], source) for source in sources]
            elif sources and not re.search(r"\b(raise|insert|perform|delete)\b", step, re.I):
                break
        else:
            yield from copies
            return
        words = sql_text.tokens(references.text)
        is_replaced = self._is_blind(references) or any(
            one.key == "new" and other.text in (":", "=") for one, other in pairwise(words)
        )
        named = [own[name] for name in own.keys() & references.names]
        for source in self._used(references, target):
            yield from (PossibleCopy(each, source) for each in ([None] if is_replaced else named))

    def _by_defaults(self) -> Iterator[PossibleCopy]:
        for target in self.evidence.targets:
            own = {column.name: column.id for column in target.columns}
            for default in self._automatic(target, "default"):
                sources = self._used(self.code.definitions.references(default.text), None)
                if default.name in own:
                    yield from (PossibleCopy(own[default.name], source) for source in sources)

    def _used(self, references: QueryReferences, owner: LockedRelation | None) -> set[int]:
        """The closed columns that code may use, which is a trigger's if it has an `owner`."""
        if self._is_blind(references):
            return self._everything()
        views = (each for each in self.evidence.locked if each.name in references.names)
        text = "\n;".join([references.text, *filter(None, (view.definition for view in views))])
        found = set()
        for relation, columns in self.closed.items():
            names, is_own = [column.name for column in relation.columns], relation == owner
            if is_own or self._may_be_source(relation):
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
