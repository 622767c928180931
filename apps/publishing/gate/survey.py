"""The app schemas as they are when a page is made.

What a query seems to read in them words refusals and informs the reviewer. Only the grants decide
what a report gets.
"""

from dataclasses import dataclass
from typing import Self

from apps.tables import catalog, connections, screening
from apps.tables.catalog import Label, Table
from apps.tables.sql_text import AppCode, QueryReferences

SECRET = (Label.CONFIDENTIAL, Label.RESTRICTED)
CLOSED = (Label.UNLABELLED, *SECRET)


@dataclass(frozen=True)
class Survey:
    version: int
    tables: list[Table]
    code: AppCode

    @classmethod
    def take(cls) -> Self:
        screening.screen()
        with connections.reading() as connection:
            # First, so that a change from here on makes the page count as out of date.
            version = catalog.version(connection)
            return cls(version, catalog.tables(connection), AppCode.load_named(connection))

    def reach(self, query: str) -> QueryReferences:
        return self.code.references(query)
