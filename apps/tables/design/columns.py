"""A column as someone describes it, and the PostgreSQL type that this comes to."""

from collections.abc import Collection
from itertools import count
from typing import Annotated

from psycopg import sql
from pydantic import BaseModel, Field, field_validator

from apps.core.errors import InvalidInput
from apps.core.text import UNSTORABLE
from apps.tables import kinds
from apps.tables.catalog import Column, Table
from apps.tables.connections import ScriptRunner
from apps.tables.design import formulas
from apps.tables.kinds import Kind
from apps.tables.names import MAX_NAME_LENGTH, TableName
from apps.tables.reading.columns import name_columns, snake_case
from apps.tables.rows.typed import simplified

MAX_CHOICES = 200
PLAIN_TYPES = {
    Kind.TEXT: "text",
    Kind.NUMBER: "numeric",
    Kind.DATE: "date",
    Kind.MOMENT: "timestamp with time zone",
    Kind.YES_NO: "boolean",
}


class ColumnDesign(BaseModel, frozen=True, extra="forbid", defer_build=True):
    #: In any words. "Close date" becomes close_date.
    name: Annotated[str, Field(min_length=1, max_length=200)]
    kind: Kind = Kind.TEXT
    description: Annotated[str, Field(max_length=2_000)] = ""
    #: Each of these belongs to one kind, and the other kinds pass over it.
    currency: Annotated[str, Field(pattern="^([A-Za-z]{3})?$")] = ""
    choices: Annotated[tuple[str, ...], Field(max_length=MAX_CHOICES)] = ()
    target: TableName | None = None
    formula: Annotated[str, Field(max_length=formulas.MAX_LENGTH)] = ""

    @field_validator("name", "description", "formula")
    @classmethod
    def _storable(cls, text: str) -> str:
        if UNSTORABLE.search(text):
            raise ValueError("it holds a NUL, or is not UTF-8")
        return text.strip()

    @field_validator("choices")
    @classmethod
    def _distinct(cls, given: tuple[str, ...]) -> tuple[str, ...]:
        choices = tuple(" ".join(each.split()) for each in given if each.strip())
        if long := [each for each in choices if not is_short(each)]:
            raise ValueError(f"“{long[0][:80]}” is longer than a choice's {MAX_NAME_LENGTH} bytes")
        if len(set(map(simplified, choices))) < len(choices):
            raise ValueError("two choices differ only in case or accents")
        return choices

    @classmethod
    def of(cls, table: Table, column: Column) -> "ColumnDesign":
        key, (description, formula) = table.reference(column.name), formulas.split(column)
        return cls.model_construct(
            name=column.name,
            kind=Kind.FORMULA if column.is_generated else kinds.kind_of(table, column),
            description=description,
            currency=kinds.currency_of(column),
            choices=tuple(column.members),
            target=key.target if key else None,
            formula=formula,
        )

    @property
    def type_facts(self) -> tuple[object, ...]:
        """Two designs with the same need no change of type."""
        facts = {
            Kind.MONEY: self.currency.upper(),
            Kind.CHOICE: self.choices,
            Kind.LINK: self.target,
            Kind.FORMULA: self.formula,
        }
        return self.kind, facts.get(self.kind)


def is_short(text: str) -> bool:
    return len(text.encode(errors="replace")) <= MAX_NAME_LENGTH and not UNSTORABLE.search(text)


def sql_name(words: str, *, field: str) -> str:
    """As an import would name it."""
    if not snake_case(words):
        raise InvalidInput("A name needs a letter or a digit.", field=field)
    return name_columns([words])[0]


def free_name(table: Table, words: str, *, own: str = "") -> str:
    """`own` is the column's name so far."""
    name = own if words == own else sql_name(words, field="name")
    if name != own and any(column.name == name for column in table.columns):
        raise InvalidInput(f"{table.name} has a column {name} already.", field="name")
    return name


def first_free(stem: str, taken: Collection[str]) -> str:
    stem = stem.encode()[: MAX_NAME_LENGTH - 6].decode(errors="ignore")
    names = (stem if number == 1 else f"{stem}_{number}" for number in count(1))
    return next(name for name in names if name not in taken)


def link_key(target: Table) -> Column:
    if target.kind != "table" or len(target.key) != 1:
        raise InvalidInput(
            f"A link needs a table whose key is one column, and {target.name} has none such. "
            "If it has no key, press “Number the rows” on its Columns page.",
            field="target",
        )
    return target.column(target.key[0])


def make_type(runner: ScriptRunner, table: TableName, name: str, design: ColumnDesign) -> sql.SQL:
    """For any kind but a link or a formula. It makes the domain or the enum, if one is needed."""
    match design.kind:
        case Kind.MONEY if design.currency:
            return domain(runner, table.app, f"money_{design.currency.lower()}", "numeric")
        case Kind.MONEY:
            raise InvalidInput("Name the currency, such as EUR.", field="currency")
        case Kind.FILE:
            return domain(runner, table.app, kinds.FILE_DOMAIN, "text")
        case Kind.CHOICE if design.choices:
            own = sql.Identifier(
                table.app, first_free(f"{table.name}_{name}", _types(runner, table.app))
            )
            run(runner, "CREATE TYPE {} AS ENUM ({})", own, sql.SQL(", ").join(design.choices))
            return sql.SQL(own.as_string())
        case Kind.CHOICE:
            raise InvalidInput("List the choices, one on each line.", field="choices")
        case Kind.OTHER:
            raise InvalidInput("Choose what the column holds.", field="kind")
    return sql.SQL(PLAIN_TYPES[design.kind])


def domain(runner: ScriptRunner, app: str, name: str, base: str) -> sql.SQL:
    own, types = sql.Identifier(app, name), _types(runner, app)
    if name not in types:
        runner.run_as_owner(f"CREATE DOMAIN {own.as_string()} AS {base}")
    elif types[name] != base:
        raise InvalidInput(f"This needs the name {app}.{name}, which is taken.", field="kind")
    return sql.SQL(own.as_string())


def _types(runner: ScriptRunner, app: str) -> dict[str, str]:
    """The app's types, its tables' among them, each with the one that it is a domain over."""
    query = """
        SELECT typname::text, typbasetype::regtype::text FROM pg_catalog.pg_type
        JOIN pg_catalog.pg_namespace n ON n.oid = typnamespace WHERE nspname = %s
    """
    return dict(runner.connection.execute(query, [app]).fetchall())


def run(runner: ScriptRunner, template: str, *parts: object) -> None:
    """One at a time, since the log of schemas keeps the whole script in which DDL stood."""
    runner.run(sql.SQL(template).format(*parts).as_string())
