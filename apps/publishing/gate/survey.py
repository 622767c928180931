"""The app schemas as they are when a page is made, and what a query seems to read in them.

The reading is by name and can be wrong. It words refusals and informs the reviewer; only the
grants decide what a report gets.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

from apps.tables import catalog, sessions
from apps.tables.catalog import Column, Label, Table
from apps.tables.names import ColumnName, spell

DEFINITIONS = Path(__file__).with_name("definitions.sql").read_text()
SECRET = (Label.CONFIDENTIAL, Label.RESTRICTED)
CLOSED = (Label.UNLABELLED, *SECRET)

_COMMENT = re.compile(r"""('[^']*'|"[^"]*")|--[^\n]*|/\*.*?(?:\*/|\Z)""", re.S)
_NAME = re.compile(r'"((?:[^"]|"")+)"|([^\W\d][\w$]*)')
_STAR = re.compile(r"(\bselect|\bdistinct|[,.])\s*\*|\btable\s|\btable_to_xml", re.I)


@dataclass(frozen=True)
class Reach:
    """A query, with the views and functions that it names, and those that they name."""

    text: str

    @cached_property
    def names(self) -> set[str]:
        return _names(self.text)

    def mentions(self, table: Table) -> bool:
        return {table.name.app, table.name.name} <= self.names

    def named_columns(self, table: Table) -> list[Column]:
        return [column for column in table.columns if column.name in self.names]

    def takes_whole_rows(self, table: Table) -> bool:
        """As `*`, `to_jsonb(alias)` and `alias::text` do."""
        name = re.escape(spell(table.name.name))
        aliases = [name, *re.findall(rf"{name}\s+(?:as\s+)?(\w+)", self.text, re.I)]
        alias = "|".join(dict.fromkeys(aliases))
        bare = rf"\(\s*({alias})\s*\)|(?<![\w.])({alias})\s*::|select\s+({alias})\s+from"
        return bool(_STAR.search(self.text) or re.search(bare, self.text, re.I))


@dataclass(frozen=True)
class Survey:
    version: int
    tables: list[Table]
    definitions: dict[str, list[str]]

    @classmethod
    def take(cls) -> Self:
        definitions = defaultdict(list)
        with sessions.reading() as connection:
            # First, so that a change from here on makes the page count as out of date.
            version = catalog.version(connection)
            for name, text in connection.execute(DEFINITIONS):
                definitions[name].append(text)
            return cls(version, catalog.tables(connection), dict(definitions))

    def reach(self, query: str) -> Reach:
        texts, seen = [_without_comments(query)], set[str]()
        for text in texts:
            for name in (_names(text) & self.definitions.keys()) - seen:
                seen.add(name)
                texts.extend(map(_without_comments, self.definitions[name]))
        return Reach("\n".join(texts))

    def secret_columns(self) -> Iterator[tuple[ColumnName, Column]]:
        """A partition's rows are met through its parent."""
        for table in (table for table in self.tables if not table.is_partition):
            for column in (column for column in table.columns if column.label in SECRET):
                yield ColumnName(table.name, column.name), column


def _without_comments(text: str) -> str:
    return _COMMENT.sub(lambda match: match[1] or " ", text)


def _names(text: str) -> set[str]:
    """Strings count too, since query_to_xml and EXECUTE take their SQL in one."""
    found = _NAME.findall(text)
    return {quoted.replace('""', '"') or plain.encode().lower().decode() for quoted, plain in found}
