"""What tearing down and building up share."""

from dataclasses import dataclass, field

from apps.core.errors import Refusal
from apps.core.postgres import Connection
from apps.tables import objects
from apps.tables.objects import ObjectState


@dataclass
class Outcome:
    #: By table, how many rows came back, went to the trash or got old values again.
    tables: dict[str, int] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


@dataclass
class Work:
    connection: Connection
    #: By object, what it is to be. What has to make way meanwhile is added, as it is now.
    targets: dict[int, ObjectState | None]
    outcome: Outcome

    def now(self, id: int | None) -> ObjectState | None:
        return objects.states(self.connection, [id]).get(id) if id else None

    def needed(self, id: int | None, by: ObjectState) -> ObjectState:
        if state := self.now(id):
            return state
        raise Refusal(f"What the {by} belongs to is no longer there.")

    def wanted(self) -> dict[int, ObjectState]:
        return {id: state for id, state in self.targets.items() if state}

    def run(self, statement: str) -> None:
        """For a statement of names and definitions that PostgreSQL has spelled."""
        self.connection.execute(statement, prepare=False)

    def count(self, table: ObjectState) -> int:
        return int(next(self.connection.execute(f"SELECT count(*) FROM {table.spelled}"))[0])
