"""Turning the text of cells into values, or into placeholders for a reader who may not see them.

A change that has not committed leaves no trace, and has not been screened. So a masked reader gets
less of it: nothing that would confirm a guess, and nothing that a trigger may have copied.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import psycopg
from psycopg.adapt import Transformer
from psycopg.pq import Format

from apps.core.actors import Actor
from apps.core.postgres import Connection
from apps.tables import masks
from apps.tables.catalog import Table
from apps.tables.connections import OpenChange
from apps.tables.diffs.results import TableDiff
from apps.tables.diffs.tables import PastColumn, Shape, Touched
from apps.tables.masks.exposure import Exposure
from apps.tables.names import TableName

#: In place of a masked value that has not been stored. Its placeholder would tell what it equals.
UNSTORED = f"{masks.PREFIX}new"
HIDING = "New values are not shown beforehand, because a trigger has seen masked columns."

_WRITTEN = """
    SELECT relation FROM pg_locks WHERE pid = pg_backend_pid() AND mode = 'RowExclusiveLock'
"""
_ASSIGNMENTS = re.compile(r"\bset\b(.*?)(?=\bwhere\b[^)]*(?:;|$)|$)", re.I | re.S)


@dataclass(frozen=True)
class Rules:
    by: Actor
    is_pending: bool = False
    #: Code that sees masked columns has run, and may have written their values anywhere.
    hides_new_values: bool = False
    #: By id, what is said in place of the tables in which the writer may be trying a guess.
    withheld: dict[int, TableDiff] = field(default_factory=dict)

    @classmethod
    def before_commit(cls, change: OpenChange, found: list[Touched], by: Actor) -> Self:
        exposure = Exposure.load(change.connection, by)
        written = {oid for (oid,) in change.connection.execute(_WRITTEN)}
        acting = filter(exposure.can_act, exposure.exposed())
        refilled = {each.oid for each in found if each.recorded.keys() >= {"INSERT", "DELETE"}}
        withheld = {
            table.id: _withheld(table, hidden)
            for table in exposure.tables
            if table.id and table.oid in written and change.scripts and by == change.by
            if (hidden := _guessed(table, exposure, change.scripts, table.oid in refilled))
        }
        return cls(by, True, any(each.table_oid in written for each in acting), withheld)

    def judges(self, table: Touched) -> bool:
        """Screening reads neither what has yet to commit nor what lies in the trash."""
        is_unscreened = self.is_pending or table.is_made or table.earlier or table.is_dropped
        return bool(is_unscreened) and masks.sees_only_open(self.by)

    def hidden(self, table: Touched, texts: Sequence[Sequence[str]]) -> set[int]:
        """The places of the masked columns, given some of the values in each column."""
        hidden = {at for at, column in enumerate(table.columns) if not column.is_shown}
        if self.judges(table):
            hidden |= {
                at
                for at, column in enumerate(table.columns)
                if at not in hidden and _looks_personal(table, column, texts[at])
            }
        return hidden


def placeholders(connection: Connection, shape: Shape, texts: list[str]) -> dict[str, Any]:
    found = connection.execute("SELECT * FROM bulkhead.placeholders(%s, %s)", [texts, shape.type])
    return {text: each for text, (each,) in zip(texts, found, strict=True)}


def values(connection: Connection, shape: Shape, texts: list[str]) -> dict[str, Any]:
    """As a query returns them."""
    if shape.built_in is None:
        return {text: text for text in texts}
    loader = Transformer(connection).get_loader(shape.built_in, Format.TEXT)

    def load(text: str) -> Any:
        try:
            value = loader.load(text.encode())
        except (psycopg.DataError, ValueError, ArithmeticError):
            return text  # It was recorded before the column got this type.
        # The loader of booleans takes any other text for false.
        return text if isinstance(value, bool) and text not in ("t", "f") else value

    return {text: load(text) for text in texts}


def _looks_personal(table: Touched, column: PastColumn, texts: Sequence[str]) -> bool:
    if column.is_decided or not texts or column.label.is_above(masks.clearance(masks.ANY_VIEWER)):
        return False
    from apps.tables import personal_data  # The detector takes a while to load.

    others = [each.name for each in table.columns if each is not column]
    name = TableName.parse(table.name).name
    return bool(
        personal_data.classify(
            column.name, column.latest.type, texts, table=name, neighbours=others
        )
    )


def _guessed(table: Table, exposure: Exposure, scripts: list[str], is_refilled: bool) -> list[str]:
    """A row that is given the value that it has is no change, and its absence would say so."""
    assigned = " ".join(found for script in scripts for found in _ASSIGNMENTS.findall(script))
    return [
        name
        for name in exposure.mask.columns[table.oid]
        if is_refilled or re.search(rf"(?<![\w$]){re.escape(name)}(?![\w$])", assigned, re.I)
    ]


def _withheld(table: Table, hidden: list[str]) -> TableDiff:
    note = (
        f"This gives values to {', '.join(hidden)}, which you may not see. Which rows would differ "
        "is not shown beforehand, since that would tell what they hold now."
    )
    return TableDiff(str(table.name), table.id or 0, masked=hidden, is_withheld=True, note=note)
