"""Changing a label: anyone may raise one, and lowering one is an admin's decision."""

from dataclasses import dataclass, field

from pydantic import BaseModel, ConfigDict

from apps.console.approvals import asking, deciding, filing, kinds
from apps.console.approvals.models import Request
from apps.core.actors import Actor, StaffRole
from apps.core.errors import Refusal
from apps.tables import labels, rises
from apps.tables.catalog import Label
from apps.tables.names import ColumnName

MEANINGS = {
    Label.PUBLIC: "Reports read it, and may refresh with nobody looking.",
    Label.INTERNAL: "Reports read it, and each publication needs approval.",
    Label.UNLABELLED: "It may hold a copy, so it counts as confidential until it is labelled.",
    Label.CONFIDENTIAL: "No report reads it, and the agent and viewers get placeholders.",
    Label.RESTRICTED: "As confidential, and only admins see its values.",
}


class Wish(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    column: str
    label: Label


class Lowering(Wish):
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


class LabelKind(kinds.Kind[Wish, Lowering]):
    name, noun = "label", "Label"
    source_model, details_model = Wish, Lowering
    template = "approvals/label.html"

    def prepare(self, source: Wish) -> kinds.Proposal[Lowering]:
        lowering = _lowering(source)
        if not lowering.before.is_above(lowering.label):
            raise Refusal(f"{lowering.column} is {lowering.before}, so there is nothing to lower.")
        title = f"Lower {lowering.column} from {lowering.before} to {lowering.label}"
        return kinds.Proposal(title, _subject(lowering.column), lowering)

    def apply(self, details: Lowering, request: Request, *, by: Actor) -> str:
        if _lowering(details) != details:
            raise Refusal(f"{details.column} has changed since this was asked. Ask again.")
        labels.set_to(ColumnName.parse(details.column), details.label, by=by)
        return f"{details.column} is now {details.label}."

    def describe(self, details: Lowering) -> str:
        steps = [f"{when}: {label}. {text}" for when, label, text in _steps(details)]
        return "\n".join(filter(None, [details.reason, *steps]))

    def review(self, details: Lowering) -> dict[str, object]:
        return {"steps": _steps(details)}


KIND = LabelKind()


def change(
    column: ColumnName, label: Label, *, by: Actor, wait: float = asking.PATIENCE
) -> LabelChange:
    by.require(StaffRole.MEMBER, "change a label")
    wish = Wish(column=str(column), label=label)
    if _lowering(wish).before.is_above(label):
        if not by.has(StaffRole.ADMIN):
            return LabelChange(asking.ask(KIND, wish, by=by, wait=wait))
        deciding.ask_and_approve(KIND, wish, by=by)
        return LabelChange()
    mark = rises.latest()
    if by.has(StaffRole.ADMIN):
        labels.set_to(column, label, by=by)
    else:
        labels.raise_to(column, label, by=by)
    if not by.is_agent:
        filing.void(_subject(wish.column), f"{by.name} labelled the column {label}.")
    risen = rises.since(mark, wait=min(wait, rises.PATIENCE))
    copies = list(dict.fromkeys(str(each) for each in risen if each.reason))
    if any(each.notes is None for each in risen):
        late = "The Console has yet to take down any page that read it."
        return LabelChange(notes=[late, *copies])
    return LabelChange(notes=[*rises.consequences(risen), *copies])


def _lowering(wish: Wish) -> Lowering:
    if wish.label not in labels.CHOICES:
        raise Refusal(f"Choose one of the labels {', '.join(labels.CHOICES)}.")
    name = ColumnName.parse(wish.column)
    table, before = labels.look_up(name)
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
