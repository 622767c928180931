"""Labelling columns, and showing a masked one to an agent.

Anyone may raise a label. Lowering one, or showing a column, takes an admin. PostgreSQL changes the
readers' grants in the same transaction.
"""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Annotated, Any

from django.db import transaction
from django.utils import timezone
from pydantic import BaseModel, Field

from apps.console.approvals import kinds, workflow
from apps.console.approvals.models import Request
from apps.console.tokens.models import Token
from apps.core import hints
from apps.core.actions import Confirm, action
from apps.core.actors import AGENT, Actor, Clearance, StaffRole
from apps.core.errors import InvalidInput, NotAllowed, NotFound, Outdated, Refusal
from apps.core.surfaces import Database
from apps.tables import catalog, connections, rises, screening
from apps.tables.catalog import Label, Table
from apps.tables.names import ColumnName

#: What a person can choose.
CHOICES = tuple(label for label in Label if label is not Label.UNLABELLED)
MEANINGS = {
    Label.PUBLIC: "Reports read it, and may refresh with nobody looking.",
    Label.INTERNAL: "Reports read it, and each publication needs approval.",
    Label.UNLABELLED: "It may hold a copy, so it counts as confidential until it is labelled.",
    Label.CONFIDENTIAL: "No report reads it, and the agent and viewers get placeholders.",
    Label.RESTRICTED: "As confidential, and only admins see its values.",
}

AgentName = Annotated[str, Field(pattern=r"^[\w.-]{1,40}$")]

_REVEALS = """
    SELECT a.name, agent, bool_or(conversation = ''), count(*) FROM bulkhead.reveals()
    JOIN bulkhead.attribute a ON a.id = attribute_id JOIN bulkhead.relation r ON r.id = relation_id
    WHERE relid = %s AND label IN ('unlabelled', 'confidential') GROUP BY 1, 2 ORDER BY 2
"""


@dataclass(frozen=True)
class LabelChange:
    #: The request that waits for an admin. None once the column has the label.
    request: Request | None = None
    #: What was taken down because it had read the column, each with the way back.
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Reveals:
    agent: str
    for_good: bool
    conversations: int


class LabelRequest(BaseModel, frozen=True, extra="forbid", defer_build=True):
    column: str
    label: Label


class RevealRequest(BaseModel, frozen=True, extra="forbid", defer_build=True):
    column: str = Field(max_length=400)
    agent: AgentName = AGENT.name
    #: Empty for every conversation, from now on.
    conversation: str = Field("", pattern=r"^(ses_[A-Za-z0-9_-]{1,64})?$")
    reason: str = Field("", max_length=1000, pattern=r"^[^\x00]*$")


class ColumnDetails(BaseModel, frozen=True, defer_build=True):
    """Which column a request is about, so that it does not pass to another of that name."""

    column: str
    table_oid: int
    position: int
    #: `Column.id`. Requests that were stored without one go by the column's position.
    column_id: int | None = None

    def is_in(self, table: Table | None) -> bool:
        name = ColumnName.parse(self.column).name
        if table is None or table.oid != self.table_oid:
            return False
        return any(
            column.id == self.column_id if self.column_id else position == self.position
            for position, column in enumerate(table.columns)
            if column.name == name
        )


class LabelDetails(ColumnDetails, frozen=True):
    label: Label
    before: Label
    #: Why screening closed the column, if it did.
    reason: str = ""

    @property
    def steps(self) -> list[tuple[str, Label, str]]:
        steps = {"Before": self.before, "After": self.label}
        return [(when, label, MEANINGS[label]) for when, label in steps.items()]


class RevealDetails(ColumnDetails, frozen=True):
    label: Label
    agent: str = AGENT.name
    conversation: str = ""
    reason: str = ""

    @property
    def whom(self) -> str:
        return "the agent" if self.agent == AGENT.name else self.agent

    @property
    def scope(self) -> str:
        return "in one conversation" if self.conversation else "for good"


@action("change a label", role=StaffRole.MEMBER, limited=True)
def label_column(column: ColumnName, label: Label, seen: str = "", *, by: Actor) -> LabelChange:
    """Raise a label, or lower it with an admin's approval. `seen` is what `by` was shown."""
    before, label = look_up(column, by=by)[1], parse(label)
    if before.is_above(label):
        if seen not in ("", before):
            raise Outdated(f"{column} has become {before} since you looked, so nothing was done.")
        source = LabelRequest(column=str(column), label=label)
        if not by.has(StaffRole.ADMIN):
            return LabelChange(workflow.ask(LABEL_KIND, source, by=by))
        workflow.ask_and_approve(LABEL_KIND, source, by=by)
        return LabelChange()
    mark = rises.latest()
    (set_to if by.has(StaffRole.ADMIN) else raise_to)(column, label, by=by)
    if not by.is_agent:
        workflow.withdraw(f"label:{column}", f"{by.name} labelled the column {label}.", by=by)
    risen = rises.since(mark)
    if by.is_limited:  # The pages and the copies may be other apps'.
        return LabelChange()
    copies = list(dict.fromkeys(str(each) for each in risen if each.reason))
    if any(each.notes is None for each in risen):
        late = "The Console has yet to take down any page that read it."
        return LabelChange(notes=[late, *copies])
    return LabelChange(notes=[*rises.consequences(risen), *copies])


@action("ask for approval", role=StaffRole.MEMBER, limited=True)
def reveal_column(
    column: ColumnName,
    for_good: bool = True,
    reason: str = "",
    agent: AgentName | None = None,
    *,
    by: Actor,
    confirm: Confirm,
) -> Request:
    """An admin's is carried out at once. Anyone else's waits in the inbox.

    It is for one agent: by default the one that asks, or else the one on this machine.
    """
    _require_maskable(column, look_up(column, by=by)[1])
    conversation = "" if for_good else by.conversation
    agent = agent or (by if by.is_agent else AGENT).name
    source = RevealRequest(
        column=str(column), agent=agent, conversation=conversation, reason=reason
    )
    if not by.has(StaffRole.ADMIN):
        return workflow.ask(REVEAL_KIND, source, by=by)
    title = REVEAL_KIND.prepare(source).title
    confirm(f"{title}? What it reads goes to its model's provider, and cannot be taken back.")
    return workflow.ask_and_approve(REVEAL_KIND, source, by=by)


@action("mask a column again", role=StaffRole.ADMIN)
def mask_column(column: ColumnName, agent: AgentName | None = None, *, by: Actor) -> None:
    """In every conversation of that agent, or of all."""
    if agent not in (None, AGENT.name) and not Token.objects.filter(name=agent).exists():
        raise _no_agent(agent)
    _call("set_reveal", column, agent, None, by=by)


def parse(text: str) -> Label:
    if (name := text.strip().lower()) not in CHOICES:
        choices = ", ".join(CHOICES)
        raise InvalidInput(f"{str(text)!r} is not a label. Choose {choices}.", field="label")
    return Label(name)


def look_up(column: ColumnName, *, by: Actor | None = None) -> tuple[Table, Label]:
    """After screening, so that a person who then decides has the last word."""
    screening.screen([str(column.table)])
    with connections.reading() as connection:
        table = catalog.table(connection, column.table, by=by)
    label = table.column(column.name).label
    if label is None:
        raise Refusal(f"{table.name} is a view. Label the columns that it reads instead.")
    return table, label


def current(column: ColumnName) -> Label:
    return look_up(column)[1]


def raise_to(column: ColumnName, label: Label, *, by: Actor) -> None:
    """Anyone who may change tables may do this. A label that is higher already stays."""
    table, _ = look_up(column, by=by)
    with connections.changing(by, f"Label {column} {label}") as change:
        catalog.raise_label(change.connection, table.oid, column.name, label)
    rises.announce()


def set_to(column: ColumnName, label: Label, *, by: Actor) -> None:
    """An admin's decision, in either direction. It commits with the Console's own transaction."""
    by.require(StaffRole.ADMIN, "lower a label")
    _call("set_label", column, label.value, by=by)
    transaction.on_commit(rises.announce, using=Database.CONSOLE.alias)


def reveals_of(table: Table) -> dict[str, list[Reveals]]:
    """The table's columns that agents have been shown."""
    found: dict[str, list[Reveals]] = {}
    with connections.reading() as connection:
        for name, *rest in connection.execute(_REVEALS, [table.oid]):
            found.setdefault(name, []).append(Reveals(*rest))
    return found


def agents_of(app: str) -> list[Actor]:
    """The named agents that may use the app."""
    agents = (token.actor for token in Token.objects.live().filter(is_agent=True))
    return [each for each in agents if each.may_use(app)]


def withdraw_obsolete() -> None:
    """Withdraw the requests about columns that have been dropped, renamed or replaced."""
    for request in Request.objects.inbox().filter(kind__in=[LABEL_KIND.name, REVEAL_KIND.name]):
        details = ColumnDetails.model_validate(request.details)
        with connections.reading() as connection:
            table = catalog.find(connection, ColumnName.parse(details.column).table)
        if not details.is_in(table):
            why = f"{details.column} has been dropped, renamed or replaced."
            workflow.withdraw(request.subject, why, before=request.pk + 1)


class LabelKind(kinds.RequestKind[LabelRequest, LabelDetails]):
    name, noun = "label", "Label"
    source_model, details_model = LabelRequest, LabelDetails
    template = "approvals/label.html"

    def prepare(self, source: LabelRequest) -> kinds.Proposal[LabelDetails]:
        name, label = ColumnName.parse(source.column), parse(source.label)
        table, before = look_up(name)
        if not before.is_above(label):
            raise Refusal(f"{name} is {before}, so there is nothing to lower.")
        reason = table.column(name.name).label_reason
        details = LabelDetails(**_identify(table, name), label=label, before=before, reason=reason)
        return kinds.Proposal(f"Lower {name} from {before} to {label}", f"label:{name}", details)

    def apply(self, details: LabelDetails, request: Request, *, by: Actor) -> str:
        set_to(_unchanged(details, details.before, details.reason), details.label, by=by)
        return f"{details.column} is now {details.label}."

    def describe(self, details: LabelDetails) -> str:
        steps = [f"{when}: {label}. {text}" for when, label, text in details.steps]
        return "\n".join(filter(None, [details.reason, *steps]))


class RevealKind(kinds.RequestKind[RevealRequest, RevealDetails]):
    name, noun = "reveal", "Unmask"
    source_model, details_model = RevealRequest, RevealDetails
    template = "approvals/reveal.html"

    def prepare(self, source: RevealRequest) -> kinds.Proposal[RevealDetails]:
        name = ColumnName.parse(source.column)
        table, label = look_up(name)
        _require_maskable(name, label)
        _require_eligible(source.agent, name, timezone.now())
        details = RevealDetails(**dict(source) | _identify(table, name), label=label)
        title = f"Show {name} to {details.whom}, {details.scope}"
        return kinds.Proposal(title, f"reveal:{name}:{source.agent}/{source.conversation}", details)

    def prepare_for(self, source: RevealRequest, asker: Actor) -> kinds.Proposal[RevealDetails]:
        if asker.is_agent and source.agent != asker.name:
            raise NotAllowed("An agent may ask only to see a column itself.", field="agent")
        return self.prepare(source)

    def apply(self, details: RevealDetails, request: Request, *, by: Actor) -> str:
        column = _unchanged(details, details.label)
        _require_eligible(details.agent, column, request.asked_at)
        _call("set_reveal", column, details.agent, details.conversation, by=by)
        return f"{column} is now shown to {details.whom}, {details.scope}."

    def describe(self, details: RevealDetails) -> str:
        return (
            f"The {details.label} column {details.column} would be shown to {details.whom}, "
            f"{details.scope}. What it reads goes to its model's provider.\n"
            f"Its reason: {details.reason or 'none'}"
        )

    def review(self, details: RevealDetails) -> dict[str, object]:
        return {"table": ColumnName.parse(details.column).table}


LABEL_KIND, REVEAL_KIND = LabelKind(), RevealKind()


def _require_maskable(column: ColumnName, label: Label) -> None:
    if label is Label.RESTRICTED:
        raise Refusal(f"{column} is restricted, and no agent is shown a restricted column.")
    if not label.is_above(Label.INTERNAL):
        raise Refusal(f"{column} is {label}, so the agent sees it already.")


def _require_eligible(agent: str, column: ColumnName, asked_at: datetime) -> None:
    """The token is the one that had the name then, and gets no more than its owner sees."""
    if agent == AGENT.name:
        return
    token = Token.objects.live().filter(name=agent, created_at__lte=asked_at).first()
    if token is None:
        raise _no_agent(agent)
    token.as_agent.require_app(column.table.app)
    if token.as_agent.clearance is not Clearance.INTERNAL:
        raise Refusal(f"{agent} sees every confidential column already.", field="agent")
    if token.owner and token.owner.actor.clearance is Clearance.INTERNAL:
        raise NotAllowed(f"{token.owner} does not see {column}, so nor may {agent}.", field="agent")


def _no_agent(name: str | None) -> NotFound:
    return NotFound(f"There is no agent {name} now. See {hints.command('token list')}.")


def _identify(table: Table, name: ColumnName) -> dict[str, Any]:
    column = table.column(name.name)
    place = {"table_oid": table.oid, "position": table.columns.index(column)}
    return {"column": str(name), "column_id": column.id} | place


def _unchanged(details: ColumnDetails, label: Label, reason: str | None = None) -> ColumnName:
    """The column, if it is the one that was shown and is labelled as it was, for that reason."""
    name = ColumnName.parse(details.column)
    table, now = look_up(name)
    is_same_label = now is label and reason in (None, table.column(name.name).label_reason)
    if not (details.is_in(table) and is_same_label):
        raise Outdated(f"{name} has changed since this was asked. Ask again.")
    return name


def _call(function: str, column: ColumnName, *values: str | None, by: Actor) -> None:
    arguments = (look_up(column)[0].oid, column.name, *values, by.name)
    places = ", ".join(["%s"] * len(arguments))
    connections.platform_rows(f"SELECT bulkhead.{function}({places})", *arguments)
