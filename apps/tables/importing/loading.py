"""Making or readying the table, and copying the file's rows into it."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import psycopg
from psycopg import sql

from apps.core.actors import Actor
from apps.core.errors import Refusal
from apps.core.postgres import Connection
from apps.core.progress import Progress
from apps.tables import catalog, trash
from apps.tables.catalog import Table
from apps.tables.connections import OpenChange
from apps.tables.importing import widening
from apps.tables.importing.order import Mode, Order, Target
from apps.tables.importing.staging import ROW_FAULTS, STAGED, Staged, copy_rows, identifiers
from apps.tables.reading import Column, Dataset

# Never back, since a number that was given out once may be in an undo record.
_ADVANCE = """
    SELECT setval(bulkhead.shielded(seqrelid), highest)
    FROM pg_sequence, (SELECT max({column}) AS highest FROM {table}) AS imported
    WHERE seqrelid = pg_get_serial_sequence({table_name}, {name})::regclass AND seqincrement > 0
      AND highest BETWEEN coalesce(pg_sequence_last_value(seqrelid) + 1, seqstart) AND seqmax
"""


class Counts(NamedTuple):
    added: int = 0
    changed: int = 0
    missing: int = 0
    deleted: int = 0


@dataclass
class Load:
    change: OpenChange
    target: Target
    dataset: Dataset
    progress: Progress
    #: Rows that the change has yet to write may refer to those that the file lacks.
    deletes_last: bool
    notes: list[str] = field(default_factory=list)
    #: The temporary table with the file's rows, in an update by key.
    staged: sql.Identifier = field(default_factory=lambda: STAGED)
    #: Once it is loaded.
    counts: Counts = field(default_factory=Counts)
    table_id: int | None = None

    @property
    def connection(self) -> Connection:
        return self.change.connection

    @property
    def order(self) -> Order:
        return self.target.order

    @property
    def by(self) -> Actor:
        return self.change.by

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.dataset.columns]

    @property
    def key(self) -> list[str]:
        """The names of the key's columns. One option may list several, with commas between."""
        if self.target.mode is Mode.MERGE and not self.order.key:
            return self._remembered_key()
        spellings = {each.header: each.name for each in self.dataset.columns if each.header}
        spellings |= {name: name for name in self.names}
        known = {text.casefold(): name for text, name in spellings.items()} | spellings

        def find(text: str) -> str | None:
            return known.get(text) or known.get(text.casefold())

        parts = [
            part.strip()
            for key in self.order.key
            for part in ([key] if find(key) else key.split(","))
        ]
        if unknown := [part for part in parts if not find(part)]:
            raise Refusal(f"The file has no column {unknown[0]}. It has {', '.join(self.names)}.")
        return list(dict.fromkeys(filter(None, map(find, parts))))

    def _remembered_key(self) -> list[str]:
        key = list(self.target.remembered.key)
        if absent := [name for name in key if name not in self.names]:
            raise Refusal(
                f"{self.order.table} exists already, and is updated by {', '.join(key)}, but the "
                f"file has no column {absent[0]}. Match one to it (--rename), name another key "
                "(--key), add the rows (--append), or start afresh (--replace)."
            )
        return key

    def create(self, inherited_key: Iterable[str] = ()) -> None:
        name, key = self.order.table, self.key or list(inherited_key)
        catalog.ensure_app(self.connection, name.app)
        columns = sql.SQL(", ").join(map(_definition, self.dataset.columns))
        self.connection.execute(sql.SQL("CREATE TABLE {} ({})").format(name.sql, columns))
        self.append()
        if key:
            self._add_key(key)

    def swap(self, old: Table) -> None:
        trash.put(self.connection, old)
        self.create(old.key if set(old.key) <= set(self.names) else ())
        self.notes.append("The table that it replaces is in the trash.")

    def empty(self, table: Table) -> None:
        if others := [key.source for key in table.foreign_keys if key.source != table.name]:
            raise Refusal(
                f"{others[0]} refers to the rows of {table.name}, so they cannot all be replaced. "
                "Update them with --key COLUMN."
            )
        if self.key:
            self.stage().require_key(self.key)
        self.connection.execute(sql.SQL("DELETE FROM {}").format(table.name.sql))
        self.notes.append("The table has a design of its own, so only its rows were replaced.")

    def fit_columns(self, table: Table) -> None:
        present = {column.name for column in table.columns}
        new = [column for column in self.dataset.columns if column.name not in present]
        if new and not self.order.add_columns:
            raise Refusal(
                f"{table.name} has no column {', '.join(column.name for column in new)}. "
                "Add what is new (--add-columns), match it to a column that the table has "
                "(--rename), or leave it out (--skip)."
            )
        self.notes += widening.widen(self.change, table, self.dataset, self.target.remembered)
        for column in new:
            statement = sql.SQL("ALTER TABLE {} ADD COLUMN {}")
            self.connection.execute(statement.format(table.name.sql, _definition(column)))
            self.notes.append(f"Added the column {column.name}.")
        if absent := [column.name for column in table.columns if column.name not in self.names]:
            self.notes.append(f"The file has no values for {', '.join(absent)}.")
        # An export has such columns. One that is the key, or all that the file has, is refused.
        generated = {column.name for column in table.columns if column.is_generated}
        computed = [name for name in self.names if name in generated - set(self.key)]
        if 0 < len(computed) < len(self.names):
            self.dataset = self.dataset.without(computed)
            self.notes.append(f"The table computes {', '.join(computed)}, whatever the file says.")

    def append(self) -> None:
        try:
            with self.connection.transaction():
                copy_rows(self.connection, self.order.table.sql, self.dataset, self.progress)
        except ROW_FAULTS:
            # COPY's own count of lines is not the file's, and a foreign key gives none.
            self.stage().insert_into(self.order.table.sql)
            raise

    def advance_sequences(self, table: Table) -> None:
        """Or the next row would be given a number that the file has used."""
        for column in map(table.column, self.names):
            if column.has_default and column.type in ("smallint", "integer", "bigint"):
                statement = sql.SQL(_ADVANCE).format(
                    column=sql.Identifier(column.name),
                    table=table.name.sql,
                    table_name=table.name.sql.as_string(),
                    name=column.name,
                )
                self.connection.execute(statement)

    def stage(self) -> Staged:
        table = catalog.table(self.connection, self.order.table)
        return Staged.load(self.connection, table, self.dataset, self.progress, self.by)

    def _add_key(self, key: list[str]) -> None:
        self.progress("Indexing the key", 0, 0)
        statement = sql.SQL("ALTER TABLE {} ADD PRIMARY KEY ({})")
        try:
            with self.connection.transaction():
                self.connection.execute(statement.format(self.order.table.sql, identifiers(key)))
        except psycopg.IntegrityError:
            self.stage().require_key(key)
            raise


def _definition(column: Column) -> sql.Composed:
    """The type is safe as SQL: the reader chose it, or checked it against those that it knows."""
    return sql.SQL("{} {}").format(sql.Identifier(column.name), sql.SQL(column.type))
