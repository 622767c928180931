"""What both engines do."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from datetime import datetime
from typing import TYPE_CHECKING, Any

from apps.analytics.events import EventTable
from apps.analytics.models import EngineName
from apps.analytics.rollups.plans import Plan
from apps.core.actors import Actor
from apps.core.errors import NotFound
from apps.tables.queries import QueryResult

if TYPE_CHECKING:
    from polars import DataFrame


class Engine(ABC):
    name: EngineName

    @abstractmethod
    def tables(self) -> dict[str, EventTable]: ...

    @abstractmethod
    def count(self, name: str) -> int: ...

    @abstractmethod
    def read(self, query: str, *, by: Actor, limit: int, seconds: float) -> QueryResult:
        """Run SQL that a person or the agent typed."""

    @abstractmethod
    def aggregate(self, plan: Plan) -> list[Sequence[Any]]:
        """Rows of the bucket, the dimensions and the plan's terms, in any order."""

    @abstractmethod
    def last_signal(self) -> int:
        """The highest id that has arrived, once no batch is still on its way."""

    @abstractmethod
    def add_signals(self, frame: "DataFrame") -> None:
        """All of them, or none."""

    @abstractmethod
    def delete_signals(self, before: datetime) -> None: ...

    def table(self, name: str) -> EventTable:
        tables = self.tables()
        if name not in tables:
            raise NotFound(f"There is no event table {name}. There are {', '.join(tables)}.")
        return tables[name]
