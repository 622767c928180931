"""What a table's writer must know besides its columns' types: defaults, keys, checks and the like.

All of it is schema, which masks do not cover. It stays out of `catalog`, whose query waits for no
lock and runs at nearly every step.
"""

import json
import re
from collections.abc import Sequence
from pathlib import Path

from psycopg import errors
from pydantic import BaseModel

from apps.core.actors import Actor
from apps.core.errors import Overloaded
from apps.tables import connections
from apps.tables.catalog import Table

QUERY = Path(__file__).with_suffix(".sql").read_text()
LOCK_TIMEOUT = "3s"
WITHHELD = "(not shown: it uses another app)"

_CAST_LITERAL = re.compile(r"""('(?:[^']|'')*')::[\w ."]+""")
#: What is quoted, or else white space, which PostgreSQL lays a view out with.
_LAYOUT = re.compile(r"""('[^']*'|"[^"]*")|\s+""")


class TableDetails(BaseModel, defer_build=True):
    comment: str = ""
    references: list[str] = []
    #: Besides the primary key's columns.
    not_null: list[str] = []
    #: These five are by column.
    defaults: dict[str, str] = {}
    identity: dict[str, str] = {}
    generated: dict[str, str] = {}
    enums: dict[str, list[str]] = {}
    comments: dict[str, str] = {}
    unique: list[str] = []
    checks: list[str] = []
    #: A view's query.
    definition: str = ""

    def lines(self) -> list[str]:
        """For a person."""
        lines = []
        for name, fact in self.model_dump(exclude_defaults=True).items():
            if isinstance(fact, dict):
                fact = [f"{column}: {_listed(value)}" for column, value in fact.items()]
            elif name == "not_null" or isinstance(fact, str):
                fact = [_listed(fact)]
            lines += ["", name.replace("_", " ").capitalize(), *(f"  {each}" for each in fact)]
        return lines


def of(tables: Sequence[Table], *, by: Actor) -> list[TableDetails]:
    """For tables that an action has given `by`."""
    found = {
        table.oid: TableDetails(comment=table.comment, references=references(table, by=by))
        for table in tables
    }
    keys = {table.oid: table.key for table in tables}
    with connections.reading() as connection:
        connection.execute(f"SET LOCAL lock_timeout = '{LOCK_TIMEOUT}'; SET LOCAL jit = off")
        try:
            facts = connection.execute(QUERY, [list(found)]).fetchall()
        except errors.LockNotAvailable:
            raise Overloaded(
                "A table is being changed, so its defaults, keys and checks cannot be read now."
            ) from None
    for oid, kind, column, text, apps in facts:
        details, text = found[oid], text if all(map(by.may_use, apps)) else WITHHELD
        match kind:
            case "not_null":
                details.not_null += [column] * (column not in keys[oid])
            case "enums":
                details.enums[column] = json.loads(text)
            case "defaults":
                details.defaults[column] = (
                    cast[1] if (cast := _CAST_LITERAL.fullmatch(text)) else text
                )
            case "unique" | "checks":
                getattr(details, kind).append(text)
            case "definition":
                details.definition = _LAYOUT.sub(lambda part: part[1] or " ", text).strip(" ;")
            case _:
                getattr(details, kind)[column] = text
    return list(found.values())


def references(table: Table, *, by: Actor) -> list[str]:
    return [
        f"({', '.join(key.columns)}) → {key.target} ({', '.join(key.target_columns)})"
        for key in table.foreign_keys
        if key.source == table.name and by.may_use(key.target.app)
    ]


def _listed(value: str | list[str]) -> str:
    return value if isinstance(value, str) else ", ".join(value)
