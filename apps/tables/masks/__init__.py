"""Who sees which columns. The others are masked: each value becomes a keyed placeholder.

`reading` and `runner` run a masked reader's SQL, and sql/0_masks.sql is PostgreSQL's side of it.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Self

from psycopg import sql

from apps.core.actors import Actor, StaffRole
from apps.core.postgres import Connection
from apps.tables import sql_text
from apps.tables.catalog import Label, Table
from apps.tables.names import ColumnName, TableName, respell

#: Followed by 16 hexadecimal digits.
PREFIX = "masked:"
#: For what is made for any viewer or any member, and not for one person.
ANY_VIEWER, ANY_MEMBER = Actor("a viewer", StaffRole.VIEWER), Actor("a member", StaffRole.MEMBER)


def clearance(by: Actor) -> Label:
    """The highest label whose columns `by` sees as they are."""
    return Label(by.clearance)


def lowest_rank(label: Label) -> StaffRole:
    """The lowest staff role that sees columns with this label."""
    return next(rank for rank in StaffRole if not label.is_above(clearance(Actor("", rank))))


def sees_everything(by: Actor) -> bool:
    return clearance(by) is Label.RESTRICTED


def sees_only_open(by: Actor) -> bool:
    """True of a viewer, and by default of an agent outside a shell."""
    return clearance(by) is Label.INTERNAL


def reader(by: Actor) -> tuple[str, str | None]:
    """`by` as the SQL functions take a reader. Only an agent can be shown a single column."""
    return clearance(by).value, f"{by.name}/{by.conversation}" if by.is_agent else None


@dataclass(frozen=True)
class Mask:
    """The columns that a reader may not see. It is false if there are none."""

    #: By the table's oid. Tables in the trash count too.
    columns: dict[int, list[str]] = field(default_factory=dict)
    #: Those of the tables that have never held a row.
    empty: set[int] = field(default_factory=set)
    #: Columns above the reader's clearance that an admin has shown, as APP.NAME.COLUMN.
    revealed: set[str] = field(default_factory=set)
    #: The reader may use only some apps.
    is_limited: bool = False

    @classmethod
    def load(cls, connection: Connection, by: Actor) -> Self:
        mask = cls(is_limited=by.is_limited)
        query = "SELECT * FROM bulkhead.closed_columns(%s, %s)"
        found = () if sees_everything(by) else connection.execute(query, reader(by))
        for oid, table, column, is_masked, has_values in found:
            if is_masked:
                mask.columns.setdefault(oid, []).append(column)
            else:
                mask.revealed.add(str(ColumnName(TableName.parse(respell(table)), column)))
            if not has_values:
                mask.empty.add(oid)
        return mask

    def __bool__(self) -> bool:
        return bool(self.columns)

    def hides(self, table: Table, names: Iterable[str]) -> bool:
        """Whether any of these columns is masked."""
        return not set(names).isdisjoint(self.columns.get(table.oid, ()))

    def statement(self, text: str) -> str:
        """Someone else's SQL without its literals, which may be masked or another app's."""
        return sql_text.without_values(text) if self or self.is_limited else text


def placeholders(connection: Connection, texts: list[str], type_name: str) -> list[str]:
    """What a query would show in place of these recorded values of that type."""
    call = "SELECT * FROM bulkhead.placeholders(%s, %s)"
    return [text for (text,) in connection.execute(call, [texts, type_name])]


def refuse_placeholders(connection: Connection, table: Table, names: Iterable[str]) -> None:
    """Refuse a new table that holds placeholders, as the import of a masked export would."""
    texts = [sql.Identifier(name) for name in names if table.column(name).category == "S"]
    if texts:
        tests = sql.SQL(" OR ").join(sql.SQL("{} ^@ {}").format(text, PREFIX) for text in texts)
        query = sql.SQL("SELECT bulkhead.refuse_placeholders(concat(t.*)) FROM {} t WHERE {}")
        connection.execute(query.format(table.name.sql, tests))
