"""Giving a column another kind: what each of its values would become, and then doing that."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from django.utils.text import Truncator
from psycopg import sql

from apps.core.actors import Actor
from apps.core.errors import InvalidInput, Outdated, Refusal
from apps.core.text import counted
from apps.tables import kinds, links
from apps.tables.catalog import Column, Table
from apps.tables.connections import ScriptRunner
from apps.tables.design import columns
from apps.tables.design.columns import ColumnDesign, run
from apps.tables.kinds import Kind
from apps.tables.masks import reading
from apps.tables.names import TableName
from apps.tables.rows import typed
from apps.tables.rows.actions import MAX_SECONDS
from apps.tables.rows.selection import as_text, field
from apps.tables.rows.typed import Misfit, Readings

MAX_VALUES, MAX_CHARACTERS, MAX_SHOWN = 250_000, 50_000_000, 15
#: Screening cannot trace a longer UPDATE, and would take its values for copies of closed columns.
_CHARACTERS_PER_STATEMENT = 60_000
_CATEGORIES = {Kind.NUMBER: "N", Kind.DATE: "D", Kind.MOMENT: "D", Kind.YES_NO: "B"}
_FOREIGN_KEYS = """
    SELECT conname::text FROM pg_catalog.pg_constraint JOIN pg_catalog.pg_attribute
      ON (attrelid, ARRAY[attnum]) = (conrelid, conkey)
    WHERE (conrelid, contype, attname) = (%s::oid, 'f', %s)
"""


@dataclass(frozen=True)
class StoredValues:
    #: How many rows have each text.
    counts: dict[str, int]
    #: What the grid shows for each: a link's name, a file's, or Yes and No.
    shown: dict[str, str]


@dataclass(frozen=True)
class Conversion:
    stored: StoredValues
    #: By the stored text.
    readings: Readings

    @property
    def misfits(self) -> dict[str, Misfit]:
        return {text: each for text, each in self.readings.items() if isinstance(each, Misfit)}

    @property
    def digest(self) -> str:
        return hashlib.sha256(repr(sorted(self.readings.items())).encode()).hexdigest()

    def preview(self, *, with_examples: bool) -> Iterator[str]:
        counts, misfits = self.stored.counts, self.misfits
        if lost := sum(map(counts.__getitem__, misfits)):
            yield f"{counted(lost, 'row')} would be emptied, because their values do not fit:"
        else:
            yield "Every value fits."
        for text in sorted(misfits, key=counts.__getitem__, reverse=True)[:MAX_SHOWN]:
            yield f"• {_brief(misfits[text].why, 200)} ({counted(counts[text], 'row')})"
        if len(misfits) > MAX_SHOWN:
            yield f"• and {counted(len(misfits) - MAX_SHOWN, 'other value')}"
        pairs = ((self.stored.shown[text], new) for text, new in self.readings.items())
        changed = [(old, new) for old, new in pairs if isinstance(new, str) and old.strip() != new]
        for old, new in changed[: 5 * with_examples]:
            yield f"“{_brief(old)}” becomes {_brief({'t': 'Yes', 'f': 'No'}.get(new, new))}."


def stored_values(name: TableName, column: str, *, by: Actor) -> StoredValues:
    with reading.table(name, by=by, seconds=MAX_SECONDS, with_links=True) as (connection, table):
        found = table.column(column)
        named = links.looked_up(table, column) if column in table.links else None
        query = sql.SQL(
            "SELECT concat({own}), min({named}), count(*) FROM {source} t "
            "WHERE num_nulls({own}) = 0 GROUP BY 1 ORDER BY 1 LIMIT {most}"
        ).format(
            own=field(column),
            named=named or sql.SQL("''"),
            source=table.source,
            most=MAX_VALUES + 1,
        )
        stored, characters = StoredValues({}, {}), 0
        for text, linked, count in connection.cursor().stream(query, size=500):
            stored.counts[text], characters = count, characters + len(text)
            shown = text[37:] if kinds.is_file(found) else found.for_people(text)
            stored.shown[text] = linked or shown or ""
            if len(stored.counts) > MAX_VALUES or characters > MAX_CHARACTERS:
                raise Refusal(
                    f"{column} has over {MAX_VALUES:,} different values, or {MAX_CHARACTERS:,} "
                    "characters. Change its type in SQL."
                )
    return stored


def usual_spellings(stored: StoredValues) -> dict[str, str]:
    """By each text, the commonest among those that differ only in case, accents and spaces."""
    families = defaultdict[str, Counter[str]](Counter)
    for text, count in stored.counts.items():
        families[typed.simplified(stored.shown[text])][" ".join(stored.shown[text].split())] += (
            count
        )
    usual = {key: spellings.most_common(1)[0][0] for key, spellings in families.items()}
    return {text: usual[typed.simplified(shown)] for text, shown in stored.shown.items()}


def plan(
    stored: StoredValues,
    column: Column,
    design: ColumnDesign,
    style: typed.Style,
    *,
    renames: dict[str, str],
    target: Table | None,
    by: Actor,
) -> Conversion:
    shown = {text: renames.get(text, each) for text, each in stored.shown.items()}
    texts = set(shown.values())
    if target:
        found = typed.read_links(target.name, target.key[0], texts, by=by)
    elif design.kind is Kind.FILE:
        found = {text: Misfit(f"“{text}” is no file.") for text in texts if text}
    else:
        found = typed.read(_as_if(column, design), texts, style)
    conversion = Conversion(stored, {text: found.get(each) for text, each in shown.items()})
    for misfit in (each for each in conversion.misfits.values() if each.is_ambiguous):
        raise InvalidInput(f"{misfit.why} Say how the values are written.", field="style")
    return conversion


def _as_if(column: Column, design: ColumnDesign) -> Column:
    """The column as it would be, as far as reading its values goes."""
    kind = Kind.NUMBER if design.kind is Kind.MONEY else design.kind
    name = columns.PLAIN_TYPES.get(kind, "text")
    facts = dict.fromkeys(("type", "bare_type", "base_type", "stored_type"), name)
    if design.kind is Kind.MONEY:
        facts["bare_type"] = f".money_{design.currency.lower()}"
    members = list(design.choices) if kind is Kind.CHOICE else []
    category = _CATEGORIES.get(kind, "S" if kind is Kind.TEXT else "E")
    return column.model_copy(update=facts | {"category": category, "members": members})


def as_plain_text(runner: ScriptRunner, table: Table, column: Column, stored: StoredValues) -> None:
    """Lock the table, and make the column text that holds just what was planned for."""
    alter, own = sql.SQL("ALTER TABLE {}").format(table.name.sql), sql.Identifier(column.name)
    for (key,) in runner.connection.execute(_FOREIGN_KEYS, [table.oid, column.name]).fetchall():
        run(runner, "{} DROP CONSTRAINT {}", alter, sql.Identifier(key))
    if column.has_default:
        run(runner, "{} ALTER {} DROP DEFAULT", alter, own)
    using = sql.SQL("" if column.type == "text" else " USING {}").format(as_text(own))
    run(runner, "{} ALTER {} TYPE text{}", alter, own, using)
    query = sql.SQL("SELECT DISTINCT {0} FROM {1} WHERE {0} IS NOT NULL").format(
        own, table.name.sql
    )
    if any(text not in stored.counts for (text,) in runner.run(query.as_string()).rows):
        raise Outdated(f"{column.name} has just been given a new value. Look at it again.")


def convert(
    runner: ScriptRunner, table: TableName, column: str, readings: Readings, type_name: sql.SQL
) -> None:
    """The values go in by UPDATE, since the text of an ALTER is logged for good."""
    own = sql.Identifier(column)
    new = {text: None if isinstance(each, Misfit) else each for text, each in readings.items()}
    for pairs in _batches({text: each for text, each in new.items() if each != text}):
        lines = sql.SQL(", ").join(sql.SQL("({}, {})").format(*pair) for pair in pairs)
        template = "UPDATE {0} t SET {1} = v.new FROM (VALUES {2}) v (old, new) WHERE t.{1} = v.old"
        run(runner, template, table.sql, own, lines)
    if type_name != sql.SQL("text"):
        run(runner, "ALTER TABLE {0} ALTER {1} TYPE {2} USING {1}::{2}", table.sql, own, type_name)


def _batches(new: dict[str, str | None]) -> Iterator[list[tuple[str, str | None]]]:
    """The first has every text that another becomes, so that none is replaced twice."""
    made = set(new.values())
    batch, size = [pair for pair in new.items() if pair[0] in made], 0
    for old, value in (pair for pair in new.items() if pair[0] not in made):
        if size > _CHARACTERS_PER_STATEMENT:
            yield batch
            batch, size = [], 0
        batch.append((old, value))
        size += len(old) + len(value or "") + 10
    yield from [batch] if batch else []


def _brief(text: str, most: int = 60) -> str:
    return Truncator(" ".join(text.split())).chars(most)
