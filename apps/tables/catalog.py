"""App schemas, their tables and their columns. Nothing is cached, so an ALTER shows at once."""

from collections.abc import Callable
from datetime import datetime
from difflib import get_close_matches
from enum import StrEnum
from pathlib import Path
from typing import Literal, Self

from psycopg import sql
from psycopg.rows import dict_row
from pydantic import BaseModel, Field, Json

from apps.core import hints
from apps.core.actors import Actor
from apps.core.errors import NotFound
from apps.core.postgres import Connection
from apps.tables import limits
from apps.tables.names import ColumnName, TableName

QUERY = Path(__file__).with_suffix(".sql").read_text()
#: For a limited login, which may not read the labels' reasons.
_LIMITED_QUERY = QUERY.replace(
    "bulkhead.attribute",
    "(SELECT id, relation_id, attnum, name, label, decided, origin FROM bulkhead.attribute)",
)
#: The types that an import gives columns.
IMPORTED_TYPES = {
    "bigint",
    "boolean",
    "date",
    "interval",
    "jsonb",
    "numeric",
    "text",
    "time without time zone",
    "timestamp with time zone",
    "timestamp without time zone",
}

# Indexes, defaults, views, foreign keys, partitions and the like all depend on their table.
_ATTACHMENTS = """
    SELECT FROM pg_depend
    WHERE refclassid = 'pg_class'::regclass AND refobjid = %s AND deptype IN ('a', 'n')
      AND objid NOT IN (SELECT oid FROM pg_constraint WHERE contype IN ('p', 'n'))
      AND objid NOT IN (SELECT oid FROM pg_trigger WHERE tgisinternal)
"""


class Label(StrEnum):
    """From the most open to the most closed. Reports read the first two."""

    PUBLIC = "public"
    INTERNAL = "internal"
    #: It may hold a copy of a closed column, and no person has judged it since.
    UNLABELLED = "unlabelled"
    CONFIDENTIAL = "confidential"
    RESTRICTED = "restricted"

    def is_above(self, other: "Label") -> bool:
        labels = list(Label)
        return labels.index(self) > labels.index(other)


def highest(*labels: Label) -> Label:
    return max(labels, key=list(Label).index)


class Column(BaseModel, frozen=True, defer_build=True):
    name: str
    type: str
    #: The type without its length or scale. A cast to this one never cuts or rounds.
    bare_type: str
    #: The same, or for a domain the type that it rests on.
    base_type: str
    #: As `base_type`, but with its length or scale.
    stored_type: str
    #: PostgreSQL's `typcategory`: N numbers, S strings, D dates, B booleans, E enums and so on.
    category: str
    not_null: bool
    has_default: bool
    is_generated: bool
    #: Generated, or always an identity, so that it cannot be given a value.
    is_computed: bool
    #: None in a view, which is as open as the columns that it reads.
    label: Label | None
    label_is_decided: bool
    #: Why screening closed it, such as the change that copied into it. It quotes no value.
    label_reason: str = ""
    #: Outlasts renaming, the trash and a backup. A partition has its table's, and a view none.
    id: int | None = None
    #: The same, but a column that takes this one's place keeps it, as when an import replaces.
    identity: int | None = None
    comment: str = ""
    #: An enum's values.
    members: list[str]
    #: The reader gets it as placeholders, so the rest describes those.
    is_masked: bool = False

    @property
    def is_number(self) -> bool:
        return self.category == "N" and self.base_type != "money"

    @property
    def is_day_or_moment(self) -> bool:
        return self.base_type.startswith(("date", "timestamp")) and self.category == "D"

    @property
    def choices(self) -> list[tuple[str, str]]:
        """Where there are only a few values: each as PostgreSQL and as people spell it."""
        if self.category == "B":
            return [("t", "Yes"), ("f", "No")]
        return [(member, member) for member in self.members]

    def for_people(self, text: str | None) -> str | None:
        return text and dict(self.choices).get(text, text)


class ForeignKey(BaseModel, frozen=True, defer_build=True):
    source: TableName
    columns: list[str]
    target: TableName
    target_columns: list[str]


class Link(BaseModel, frozen=True, defer_build=True):
    """Where a foreign key leads. See `apps.tables.links`."""

    #: As the reader's connection must read it.
    target: "Table"
    key: str
    #: The columns that make up a row's name.
    names: list[str]


class Table(BaseModel, frozen=True, defer_build=True):
    oid: int
    #: Outlasts renaming, the trash and a backup. A view has none.
    id: int | None = None
    name: TableName
    kind: Literal["table", "view", "materialized view"]
    is_partition: bool
    #: The planner's estimate, if it has one.
    estimated_rows: int | None
    comment: str
    columns: list[Json[Column]]
    #: The primary key's columns, if it has one.
    key: list[str]
    #: Those that lead from this table, and those that lead to it.
    foreign_keys: list[Json[ForeignKey]]
    #: For a reader who may not see all of it: the temporary view to read, and what that masks.
    mask_view: str | None = None
    masked: list[str] = []
    #: For people, by column: the foreign keys that they are shown as names.
    links: dict[str, Link] = Field({}, exclude=True)

    @property
    def source(self) -> sql.Identifier:
        return sql.Identifier("pg_temp", self.mask_view) if self.mask_view else self.name.sql

    @property
    def restricted(self) -> list[str]:
        return [column.name for column in self.columns if column.label is Label.RESTRICTED]

    def seen_by(self, by: Actor | None) -> Self:
        """Without what it says of the apps that `by` may not use."""
        if by is None or not by.is_limited:
            return self
        keys = [
            k for k in self.foreign_keys if by.may_use(k.source.app) and by.may_use(k.target.app)
        ]
        columns = [
            column.model_copy(
                update={"label_reason": limits.label_reason(column.label_reason, by=by)}
            )
            for column in self.columns
        ]
        return self.model_copy(update={"foreign_keys": keys, "columns": columns})

    def reference(self, column: str) -> ForeignKey | None:
        """The foreign key that is this one column."""
        own = (key for key in self.foreign_keys if key.source == self.name)
        return next((key for key in own if key.columns == [column]), None)

    def column(self, name: str) -> Column:
        for column in self.columns:
            if column.name == name:
                return column
        names = ", ".join(column.name for column in self.columns)
        raise NotFound(f"{self.name} has no column {name}. It has {names}.", column=name)


def tables(connection: Connection, *, by: Actor | None = None) -> list[Table]:
    """With `by`, only in the apps that they may use."""
    found = _describe(connection, None)
    return [each.seen_by(by) for each in found if by is None or by.may_use(each.name.app)]


def find(connection: Connection, name: TableName) -> Table | None:
    return next(iter(_describe(connection, name)), None)


def table(connection: Connection, name: TableName, *, by: Actor | None = None) -> Table:
    """Give `by` wherever someone has chosen the name."""
    if by:
        by.require_app(name.app)
    if found := find(connection, name):
        return found.seen_by(by)
    near = get_close_matches(str(name), [str(each.name) for each in tables(connection, by=by)], 1)
    listed = f"{hints.command('table list')} shows those that exist."
    hint = f"Did you mean {near[0]}?" if near else listed
    raise NotFound(f"There is no table {name}. {hint}", table=str(name))


def version(connection: Connection) -> int:
    """A number that rises with every change of a schema or a label. It needs the reader."""
    # A count, because transactions do not commit in the order of their ids.
    return int(next(connection.execute("SELECT count(*) FROM bulkhead.schema_change"))[0])


def _describe(connection: Connection, name: TableName | None) -> list[Table]:
    wanted = {"app": name and name.app, "name": name and name.name}
    query = _LIMITED_QUERY if limits.is_limited_login(connection) else QUERY
    rows = connection.cursor(row_factory=dict_row).execute(query, wanted)
    return [Table(**row | {"name": TableName(row["app"], row["name"])}) for row in rows]


def ensure_app(
    connection: Connection, app: str, *, run: Callable[[str], object] | None = None
) -> None:
    """Make the schema if it is missing, with `run` if given. Safe when several do so at once."""
    if not app_exists(connection, app):
        lock_app(connection, app)
        if not app_exists(connection, app):
            statement = sql.SQL("CREATE SCHEMA {}").format(sql.Identifier(app))
            (run or connection.execute)(statement.as_string())


def lock_app(connection: Connection, app: str) -> None:
    """Wait for anyone else who is shaping `app`, and keep them out until the commit."""
    connection.execute("SELECT pg_advisory_xact_lock(hashtextextended(%s, 0))", [f"app:{app}"])


def app_exists(connection: Connection, app: str) -> bool:
    return bool(connection.execute("SELECT FROM pg_namespace WHERE nspname = %s", [app]).rowcount)


def apps_with_history(connection: Connection) -> list[str]:
    """The apps that exist, and those whose drop is still on record."""
    query = """
        SELECT DISTINCT name FROM bulkhead.object
        WHERE kind = 'schema' AND name !~ '^bulkhead_' ORDER BY name
    """
    return [name for (name,) in connection.execute(query)]


def is_plain(connection: Connection, table: Table) -> bool:
    """Whether another table could take its place with nothing lost but columns and rows."""
    return stands_alone(connection, table) and all(
        column.type in IMPORTED_TYPES and column.not_null == (column.name in table.key)
        for column in table.columns
    )


def stands_alone(connection: Connection, table: Table) -> bool:
    attached = connection.execute(_ATTACHMENTS, [table.oid]).rowcount
    return not (attached or table.is_partition or any(each.has_default for each in table.columns))


def raise_label(connection: Connection, table_oid: int, column: str, label: Label) -> None:
    connection.execute(
        "SELECT bulkhead.raise_label(%s::oid, %s, %s)", [table_oid, column, label.value]
    )


def highest_label_since(
    connection: Connection, column: ColumnName, moment: datetime, identity: int | None = None
) -> Label:
    """The highest label that a column has had since then, under any name, even if it is gone."""
    query = "SELECT bulkhead.remembered_label(%s, format('%%I.%%I.%%I', VARIADIC %s::text[]), %s)"
    parts = [column.table.app, column.table.name, column.name]
    (label,) = next(connection.execute(query, [identity, parts, moment]))
    return Label(label or Label.PUBLIC)
