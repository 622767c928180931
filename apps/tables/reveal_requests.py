"""Showing a masked column to the agent, in one conversation or in all. It takes an admin."""

from dataclasses import dataclass

from django.db import connections
from pydantic import BaseModel, ConfigDict, Field

from apps.console.approvals import asking, deciding, kinds
from apps.console.approvals.models import Request
from apps.core.actors import Actor, StaffRole
from apps.core.errors import Refusal
from apps.core.surfaces import Database
from apps.tables import labels, sessions
from apps.tables.catalog import Label, Table
from apps.tables.names import ColumnName

_REVEALS = """
    SELECT a.name, bool_or(conversation = ''), count(*) FROM bulkhead.reveal
    JOIN bulkhead.attribute a ON a.id = attribute_id JOIN bulkhead.relation r ON r.id = relation_id
    WHERE relid = %s AND label IN ('unlabelled', 'confidential') GROUP BY 1
"""


class RevealRequest(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    column: str = Field(max_length=400)
    #: Empty for every conversation, from now on.
    conversation: str = Field("", pattern=r"^(ses_[\w-]{1,64})?$")
    reason: str = Field("", max_length=1000, pattern=r"^[^\x00]*$")


class Reveal(RevealRequest):
    label: Label
    #: The table's identity and the column's place in it, which a swap of names would change.
    table_oid: int
    position: int

    @property
    def scope(self) -> str:
        return "in one conversation" if self.conversation else "for good"


class RevealKind(kinds.Kind[RevealRequest, Reveal]):
    name, noun = "reveal", "Unmask"
    source_model, details_model = RevealRequest, Reveal
    template = "approvals/reveal.html"

    def prepare(self, source: RevealRequest) -> kinds.Proposal[Reveal]:
        reveal = _resolve(source)
        title = f"Show {reveal.column} to the agent, {reveal.scope}"
        return kinds.Proposal(title, f"reveal:{reveal.column}:{reveal.conversation}", reveal)

    def apply(self, details: Reveal, request: Request, *, by: Actor) -> str:
        if _resolve(details) != details:
            raise Refusal(f"{details.column} has changed since this was asked. Ask again.")
        _set(ColumnName.parse(details.column), details.conversation, by)
        return f"The agent now sees {details.column}, {details.scope}."

    def describe(self, details: Reveal) -> str:
        return (
            f"The agent would see the {details.label} column {details.column}, {details.scope}. "
            f"What it reads goes to its model's provider.\nIts reason: {details.reason or 'none'}"
        )

    def review(self, details: Reveal) -> dict[str, object]:
        return {"table": ColumnName.parse(details.column).table}


KIND = RevealKind()


@dataclass(frozen=True)
class Reveals:
    for_good: bool
    conversations: int


def reveal(column: ColumnName, *, by: Actor, for_good: bool = True, reason: str = "") -> Request:
    """An admin's is carried out at once. Anyone else's waits in the inbox."""
    conversation = "" if for_good else by.conversation
    source = RevealRequest(column=str(column), conversation=conversation, reason=reason)
    _resolve(source)
    if by.has(StaffRole.ADMIN):
        return deciding.ask_and_approve(KIND, source, by=by)
    return asking.ask(KIND, source, by=by)


def mask_again(column: ColumnName, *, by: Actor) -> None:
    """In every conversation."""
    by.require(StaffRole.ADMIN, "mask a column again")
    _set(column, None, by)


def of_table(table: Table) -> dict[str, Reveals]:
    """The table's columns that the agent has been shown."""
    with sessions.reading() as connection:
        return {name: Reveals(*rest) for name, *rest in connection.execute(_REVEALS, [table.oid])}


def _resolve(source: RevealRequest) -> Reveal:
    name = ColumnName.parse(source.column)
    table, label = labels.look_up(name)
    if label is Label.RESTRICTED:
        raise Refusal(f"{name} is restricted, and no agent is shown a restricted column.")
    if not label.is_above(Label.INTERNAL):
        raise Refusal(f"{name} is {label}, so the agent sees it already.")
    return Reveal(
        column=str(name),
        conversation=source.conversation,
        reason=source.reason,
        label=label,
        table_oid=table.oid,
        position=table.columns.index(table.column(name.name)),
    )


def _set(column: ColumnName, conversation: str | None, by: Actor) -> None:
    table, _ = labels.look_up(column)
    with connections[Database.CONSOLE.alias].cursor() as cursor:
        arguments = (table.oid, column.name, conversation, by.name)
        cursor.execute("SELECT bulkhead.set_reveal(%s, %s, %s, %s)", arguments)
