"""The names of app tables and their columns, as people type them and as SQL needs them."""

import re
from dataclasses import dataclass
from typing import Self

from psycopg import sql

from apps.core.errors import Refusal

MAX_NAME_LENGTH = 63
_PLAIN = r"[^\W\d][\w$]*"
_PART = re.compile(rf'"((?:[^"\0\ud800-\udfff]|"")+)"|({_PLAIN})')
_RESERVED = re.compile(r"pg_.*|information_schema|public|bulkhead(_.*)?")


@dataclass(frozen=True, order=True)
class TableName:
    app: str
    name: str

    @classmethod
    def parse(cls, text: str) -> Self:
        app, name = _split(text, "APP.NAME", "crm.customers")
        return cls(_unreserved(app), name)

    @property
    def sql(self) -> sql.Identifier:
        return sql.Identifier(self.app, self.name)

    def __str__(self) -> str:
        return f"{quote_identifier(self.app)}.{quote_identifier(self.name)}"


@dataclass(frozen=True, order=True)
class ColumnName:
    table: TableName
    name: str

    @classmethod
    def parse(cls, text: str) -> Self:
        app, table, name = _split(text, "APP.NAME.COLUMN", "crm.customers.phone")
        return cls(TableName(_unreserved(app), table), name)

    def __str__(self) -> str:
        return f"{self.table}.{quote_identifier(self.name)}"


def parse_app(text: str) -> str:
    return _unreserved(*_split(text, "APP", "crm"))


def quote_identifier(name: str) -> str:
    """The name as `parse` reads it back: in double quotes unless it is plain lower case."""
    plain = re.fullmatch(_PLAIN, name) and name == fold(name)
    return name if plain else '"' + name.replace('"', '""') + '"'


def respell(table: str) -> str:
    """A table's name as PostgreSQL spelled it, which is with more quotes, as Bulkhead does."""
    return ".".join(map(quote_identifier, _split(table, "APP.NAME", "crm.customers")))


def _split(text: str, form: str, example: str) -> list[str]:
    pattern = r"\.".join([f"(?:{_PART.pattern})"] * (form.count(".") + 1))
    if not re.fullmatch(pattern, text.strip()):
        raise Refusal(
            f"{text!r} is not a name of the form {form}, such as {example}. "
            "Use letters, digits and underscores, and begin each part with a letter."
        )
    parts = [quoted.replace('""', '"') or fold(plain) for quoted, plain in _PART.findall(text)]
    if long := [part for part in parts if len(part.encode()) > MAX_NAME_LENGTH]:
        raise Refusal(f"The name {long[0]} is longer than PostgreSQL's {MAX_NAME_LENGTH} bytes.")
    return parts


def fold(name: str) -> str:
    """PostgreSQL lowers the case of ASCII letters only."""
    return name.encode().lower().decode()


def _unreserved(app: str) -> str:
    if _RESERVED.fullmatch(app):
        raise Refusal(f"{app} is not an app: the name is reserved. Use another, such as crm.")
    return app
