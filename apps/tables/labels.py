"""Changing columns' labels. PostgreSQL changes the reporter's grants in the same transaction."""

from dataclasses import dataclass, field

from django import db
from django.db import transaction
from pydantic import BaseModel, ConfigDict, Field

from apps.console.approvals import kinds, workflow
from apps.console.approvals.models import Request
from apps.core.actions import Confirm, action, agreed
from apps.core.actors import Actor, StaffRole
from apps.core.errors import Outdated, Refusal
from apps.core.surfaces import Database
from apps.tables import catalog, connections, rises, screening
from apps.tables.catalog import Label, Table
from apps.tables.names import ColumnName

#: What a person can choose.
CHOICES = tuple(label for label in Label if label is not Label.UNLABELLED)


def parse(text: str) -> Label:
    if text.strip().lower() not in CHOICES:
        raise Refusal(f"{text!r} is not a label. Choose {', '.join(CHOICES)}.")
    return Label(text.strip().lower())


def current(column: ColumnName) -> Label:
    return look_up(column)[1]


def raise_to(column: ColumnName, label: Label, *, by: Actor) -> None:
    """Anyone who may change tables may do this. A label that is higher already stays."""
    table, _ = look_up(column)
    with connections.changing(by, f"Label {column} {label}") as change:
        catalog.raise_label(change.connection, table.oid, column.name, label)
    rises.announce()


def set_to(column: ColumnName, label: Label, *, by: Actor) -> None:
    """An admin's decision, in either direction. It commits with the Console's own transaction."""
    by.require(StaffRole.ADMIN, "lower a label")
    table, _ = look_up(column)
    with db.connections[Database.CONSOLE.alias].cursor() as cursor:
        arguments = (table.oid, column.name, label.value, by.name)
        cursor.execute("SELECT bulkhead.set_label(%s, %s, %s, %s)", arguments)
    transaction.on_commit(rises.announce, using=Database.CONSOLE.alias)


def look_up(column: ColumnName) -> tuple[Table, Label]:
    """After screening, so that a person who then decides has the last word."""
    screening.screen([str(column.table)])
    with connections.reading() as connection:
        table = catalog.table(connection, column.table)
    label = table.column(column.name).label
    if label is None:
        raise Refusal(f"{table.name} is a view. Label the columns that it reads instead.")
    return table, label


MEANINGS = {
    Label.PUBLIC: "Reports read it, and may refresh with nobody looking.",
    Label.INTERNAL: "Reports read it, and each publication needs approval.",
    Label.UNLABELLED: "It may hold a copy, so it counts as confidential until it is labelled.",
    Label.CONFIDENTIAL: "No report reads it, and the agent and viewers get placeholders.",
    Label.RESTRICTED: "As confidential, and only admins see its values.",
}


class LabelRequest(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    column: str
    label: Label


class Lowering(LabelRequest):
    before: Label
    #: The table's identity and the column's place in it, which a swap of names would change.
    table_oid: int
    position: int
    #: Why screening closed the column, if it did.
    reason: str = ""


@dataclass(frozen=True)
class LabelChange:
    #: The request that waits for an admin. None once the column has the label.
    request: Request | None = None
    #: What was taken down because it had read the column, each with the way back.
    notes: list[str] = field(default_factory=list)


class LabelKind(kinds.RequestKind[LabelRequest, Lowering]):
    name, noun = "label", "Label"
    source_model, details_model = LabelRequest, Lowering
    template = "approvals/label.html"

    def prepare(self, source: LabelRequest) -> kinds.Proposal[Lowering]:
        lowering = _lowering(source)
        if not lowering.before.is_above(lowering.label):
            raise Refusal(f"{lowering.column} is {lowering.before}, so there is nothing to lower.")
        title = f"Lower {lowering.column} from {lowering.before} to {lowering.label}"
        return kinds.Proposal(title, _subject(lowering.column), lowering)

    def apply(self, details: Lowering, request: Request, *, by: Actor) -> str:
        if _lowering(details) != details:
            raise Refusal(f"{details.column} has changed since this was asked. Ask again.")
        set_to(ColumnName.parse(details.column), details.label, by=by)
        return f"{details.column} is now {details.label}."

    def describe(self, details: Lowering) -> str:
        steps = [f"{when}: {label}. {text}" for when, label, text in _steps(details)]
        return "\n".join(filter(None, [details.reason, *steps]))

    def review(self, details: Lowering) -> dict[str, object]:
        return {"steps": _steps(details)}


LABEL_KIND = LabelKind()


@action("change a label", role=StaffRole.MEMBER)
def label_column(
    column: ColumnName, label: Label, seen: str = "", wait: float = workflow.PATIENCE, *, by: Actor
) -> LabelChange:
    """Raise a label, or lower it with an admin's approval. `seen` is what `by` was shown."""
    wish = LabelRequest(column=str(column), label=label)
    before = _lowering(wish).before
    if before.is_above(label):
        if seen not in ("", before):
            raise Outdated(
                f"{column} has become {before} since you looked, and stays so. Look again."
            )
        if not by.has(StaffRole.ADMIN):
            return LabelChange(workflow.ask(LABEL_KIND, wish, by=by, wait=wait))
        workflow.ask_and_approve(LABEL_KIND, wish, by=by)
        return LabelChange()
    mark = rises.latest()
    if by.has(StaffRole.ADMIN):
        set_to(column, label, by=by)
    else:
        raise_to(column, label, by=by)
    if not by.is_agent:
        workflow.withdraw(_subject(wish.column), f"{by.name} labelled the column {label}.")
    risen = rises.since(mark, wait=min(wait, rises.PATIENCE))
    copies = list(dict.fromkeys(str(each) for each in risen if each.reason))
    if any(each.notes is None for each in risen):
        late = "The Console has yet to take down any page that read it."
        return LabelChange(notes=[late, *copies])
    return LabelChange(notes=[*rises.consequences(risen), *copies])


def _lowering(wish: LabelRequest) -> Lowering:
    if wish.label not in CHOICES:
        raise Refusal(f"Choose one of the labels {', '.join(CHOICES)}.")
    name = ColumnName.parse(wish.column)
    table, before = look_up(name)
    return Lowering(
        column=str(name),
        label=wish.label,
        before=before,
        table_oid=table.oid,
        position=table.columns.index(table.column(name.name)),
        reason=table.column(name.name).label_reason,
    )


def _subject(column: str) -> str:
    return f"label:{column}"


def _steps(details: Lowering) -> list[tuple[str, Label, str]]:
    steps = {"Before": details.before, "After": details.label}
    return [(when, label, MEANINGS[label]) for when, label in steps.items()]


_REVEALS = """
    SELECT a.name, bool_or(conversation = ''), count(*) FROM bulkhead.reveal
    JOIN bulkhead.attribute a ON a.id = attribute_id JOIN bulkhead.relation r ON r.id = relation_id
    WHERE relid = %s AND label IN ('unlabelled', 'confidential') GROUP BY 1
"""


class RevealRequest(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    column: str = Field(max_length=400)
    #: Empty for every conversation, from now on.
    conversation: str = Field("", pattern=r"^(ses_[A-Za-z0-9_-]{1,64})?$")
    reason: str = Field("", max_length=1000, pattern=r"^[^\x00]*$")


class Reveal(RevealRequest):
    label: Label
    #: The table's identity and the column's place in it, which a swap of names would change.
    table_oid: int
    position: int

    @property
    def scope(self) -> str:
        return "in one conversation" if self.conversation else "for good"


class RevealKind(kinds.RequestKind[RevealRequest, Reveal]):
    name, noun = "reveal", "Unmask"
    source_model, details_model = RevealRequest, Reveal
    template = "approvals/reveal.html"

    def prepare(self, source: RevealRequest) -> kinds.Proposal[Reveal]:
        reveal_column = _resolve(source)
        title = f"Show {reveal_column.column} to the agent, {reveal_column.scope}"
        return kinds.Proposal(
            title, f"reveal:{reveal_column.column}:{reveal_column.conversation}", reveal_column
        )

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


REVEAL_KIND = RevealKind()


@dataclass(frozen=True)
class Reveals:
    for_good: bool
    conversations: int


@action("ask for approval", role=StaffRole.MEMBER)
def reveal_column(
    column: ColumnName,
    for_good: bool = True,
    reason: str = "",
    *,
    by: Actor,
    confirm: Confirm = agreed,
) -> Request:
    """An admin's is carried out at once. Anyone else's waits in the inbox."""
    conversation = "" if for_good else by.conversation
    source = RevealRequest(column=str(column), conversation=conversation, reason=reason)
    _resolve(source)
    if by.has(StaffRole.ADMIN):
        confirm(
            f"Show {column} to the agent in every conversation? What it reads goes to its model's "
            "provider, and cannot be taken back."
        )
        return workflow.ask_and_approve(REVEAL_KIND, source, by=by)
    return workflow.ask(REVEAL_KIND, source, by=by)


@action("mask a column again", role=StaffRole.ADMIN)
def mask_column(column: ColumnName, *, by: Actor) -> None:
    """In every conversation."""
    _set(column, None, by)


def reveals_of(table: Table) -> dict[str, Reveals]:
    """The table's columns that the agent has been shown."""
    with connections.reading() as connection:
        return {name: Reveals(*rest) for name, *rest in connection.execute(_REVEALS, [table.oid])}


def _resolve(source: RevealRequest) -> Reveal:
    name = ColumnName.parse(source.column)
    table, label = look_up(name)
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
    table, _ = look_up(column)
    with db.connections[Database.CONSOLE.alias].cursor() as cursor:
        arguments = (table.oid, column.name, conversation, by.name)
        cursor.execute("SELECT bulkhead.set_reveal(%s, %s, %s, %s)", arguments)
