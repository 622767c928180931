"""A policy from its draft to its approval: what it names, what it would delete, how it is shown."""

import hashlib
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from django.conf import settings
from django.utils import timezone
from pydantic import BaseModel, Field

from apps.console import jobs
from apps.console.approvals import kinds
from apps.console.approvals.models import Request
from apps.core import hints, schedules, zones
from apps.core.actors import SCHEDULER, Actor
from apps.core.errors import InvalidInput, NotAllowed, NotFound, Refusal
from apps.retention import binding, targets
from apps.retention.binding import PolicyBinding
from apps.retention.models import KeepRule, Policy, Unit
from apps.retention.targets import CleanupTarget, Forecast, TimeKind
from apps.tables import connections, masks, screening
from apps.tables.catalog import Label

DEFAULT_MAX_SHARE = 50
#: Shown in place of a cutoff that is a value of a masked column.
MASKED = "masked"


class PolicyDraft(BaseModel, frozen=True, extra="forbid", defer_build=True):
    """What someone asks for. Requests store it as their source."""

    table: str
    rule: KeepRule
    column: str | None = None
    cron: str | None = Field(default=None, max_length=200)
    timezone: str | None = None
    max_share: int = Field(default=DEFAULT_MAX_SHARE, ge=1, le=100)
    keeps_undo: bool = True

    def resolved(self, by: Actor = SCHEDULER) -> "PolicyDraft":
        """With the table's full name, its column and its time zone filled in."""
        target = targets.find(self.table, by)
        if not target.is_open_to(by):
            by.require_every_app(f"clean {target.name}, to which another app's table refers")
        if self.cron:
            schedules.validate(self.cron)
        found = {
            "table": target.name,
            "column": target.column(self.column).name if self.column else self._only_column(target),
            "timezone": zones.named(self.timezone or settings.TIME_ZONE).key,
            "keeps_undo": self.keeps_undo and target.has_undo,
        }
        return self.model_copy(update=found)

    def as_policy(self) -> Policy:
        """An unsaved policy, from a draft that is resolved."""
        fields = self.model_dump(exclude={"rule", "cron"}) | self.rule.model_dump(mode="json")
        return Policy(cron=self.cron or "", **fields)

    def _only_column(self, target: CleanupTarget) -> str:
        times = [column.name for column in target.columns if column.kind is not TimeKind.COUNTER]
        if len(times) == 1:
            return times[0]
        choices = times or [each.name for each in target.columns if self.rule.unit is Unit.ROWS]
        if not choices:
            raise Refusal(f"{target.name} has no date or timestamp column to tell a row's age by.")
        raise InvalidInput(
            f"Which column tells the old rows of {target.name}? "
            f"Choose {' or '.join(choices)}, with {hints.option('column')}.",
            field="column",
            choices=choices,
        )


class CleanupPreview(BaseModel, frozen=True, defer_build=True):
    """What a run would delete."""

    table: str
    #: None where the table has fewer rows than the policy keeps.
    cutoff: str | None
    forecast: Forecast
    max_share: int

    @property
    def rows(self) -> int:
        return self.forecast.deleted[self.table]

    @property
    def is_over_cap(self) -> bool:
        return self.rows * 100 > self.forecast.total * self.max_share

    @property
    def lines(self) -> list[str]:
        forecast = self.forecast
        cascading = {name: rows for name, rows in forecast.deleted.items() if name != self.table}
        templates = (
            ("{:,} of {} would go with them.", cascading),
            ("{:,} of {} would stay, and lose their reference.", forecast.detached),
            ("{:,} of {} refer to them and forbid it.", forecast.blocking),
        )
        return [
            f"{self.rows:,} of the {forecast.total:,} rows of {self.table} would go.",
            *(text.format(n, name) for text, counts in templates for name, n in counts.items()),
        ]

    @property
    def warning(self) -> str:
        return f"{self} That is more than the policy's cap of {self.max_share}%."

    def __str__(self) -> str:
        return " ".join(self.lines)


@dataclass(frozen=True)
class PolicyStatus:
    """A policy as one reader may see it, under today's names."""

    #: None until it is approved.
    id: int | None
    title: str
    table: str
    column: str
    amount: int
    unit: Unit
    timezone: str
    max_share: int
    keeps_undo: bool
    cron: str | None
    paused: bool
    next_runs: list[datetime]
    #: Why it cleans nothing, if that is so.
    problem: str | None
    preview: CleanupPreview | None
    cutoff: str | None

    @property
    def facts(self) -> dict[str, str]:
        """What a person needs to know of it, by heading."""
        runs = ", ".join(f"{slot:%a %Y-%m-%d %H:%M}" for slot in self.next_runs)
        schedule, days = schedules.describe(self.cron or ""), connections.undo_period().days
        no_undo = "None: deleted rows are gone for good."
        facts = {
            "Table": self.table,
            "Deletes": str(KeepRule(amount=self.amount, unit=self.unit)),
            "Time column": self.column,
            "Cutoff now": self.preview and (self.cutoff or "None: there are too few rows."),
            "Time zone": self.timezone,
            "Schedule": schedule or "None: it runs only when someone runs it.",
            "Next runs": "None: it is paused." if self.cron and self.paused else runs,
            "Asks first": f"Above {self.max_share}% of the table",
            "Undo": f"For {days} days" if self.keeps_undo else no_undo,
            "If it ran now": self.preview,
            "Problem": self.problem,
        }
        return {heading: str(fact) for heading, fact in facts.items() if fact}

    def __str__(self) -> str:
        return as_text(({"Policy": str(self.id)} if self.id else {}) | self.facts)


def as_text(facts: dict[str, str]) -> str:
    return "\n".join(f"{heading + ':':<15}{fact}" for heading, fact in facts.items())


def is_open_to(policy: Policy, by: Actor) -> bool:
    """One whose table is gone belongs to no app."""
    try:
        return not by.is_limited or binding.target_of(policy).is_open_to(by)
    except Refusal:
        return False


def find(policy_id: int, by: Actor = SCHEDULER) -> Policy:
    if (policy := Policy.objects.filter(pk=policy_id).first()) and is_open_to(policy, by):
        binding.follow(policy)
        return policy
    listing = hints.command("cleanup list")
    raise NotFound(f"There is no policy {policy_id}. See {listing} for those there are.")


def is_paused(policy: Policy) -> bool:
    return not jobs.is_on(policy.job_key)


def preview(
    policy: Policy, *, as_of: datetime | None = None, cutoff: str | None = None
) -> CleanupPreview:
    """`as_of` is in the policy's time zone unless it has one. A `cutoff` is taken as it is."""
    target = binding.target_of(policy)
    column = target.column(policy.column)
    if cutoff is None and policy.unit == Unit.ROWS:
        cutoff = target.nth_newest(column.name, policy.amount)
    elif column.kind is TimeKind.COUNTER and policy.unit != Unit.ROWS:
        message = f"{column.name} is a number, so it does not tell how old a row is."
        raise InvalidInput(message, field="column")
    elif cutoff is None:
        now = as_of or timezone.now().replace(microsecond=0)
        now = now.astimezone(policy.zone) if now.tzinfo else now.replace(tzinfo=policy.zone)
        cutoff = column.literal(policy.rule.cutoff(now))
    forecast = target.forecast(column.name, cutoff)
    return CleanupPreview(
        table=target.name, cutoff=cutoff, forecast=forecast, max_share=policy.max_share
    )


def status(
    policy: Policy, seen: CleanupPreview | None = None, problem: str = "", *, by: Actor
) -> PolicyStatus:
    if seen and seen.cutoff and hides_cutoffs(policy, by):
        seen = seen.model_copy(update={"cutoff": MASKED})
    copied = ("id", "table", "column", "amount", "timezone", "max_share", "keeps_undo")
    paused = is_paused(policy)
    return PolicyStatus(
        **{name: getattr(policy, name) for name in copied},
        title=str(policy),
        unit=Unit(policy.unit),
        cron=policy.cron or None,
        paused=paused,
        next_runs=[] if paused else policy.next_runs(),
        problem=problem or None,
        preview=seen,
        cutoff=seen.cutoff if seen else None,
    )


def hides_cutoffs(policy: Policy, by: Actor) -> bool:
    """A policy that keeps the newest rows has a value of its column for a cutoff."""
    return policy.unit == Unit.ROWS and _is_masked(policy, by)


def require_unmasked(policy: Policy, by: Actor) -> None:
    """Counts of the rows before cutoffs of one's own choice would give the values away."""
    if _is_masked(policy, by):
        raise NotAllowed(
            f"{policy.table}.{policy.column} is masked for you, so you cannot count or delete rows "
            "by it. Choose another column, or ask an admin.",
            code="masked",
            field="column",
        )


def _is_masked(policy: Policy, by: Actor) -> bool:
    if masks.sees_everything(by):
        return False
    try:
        screening.screen([policy.table])
        label = binding.target_of(policy).column(policy.column).label
    except Refusal:
        label = Label.RESTRICTED
    return label.is_above(masks.clearance(by))


class ProposedPolicy(BaseModel, frozen=True, defer_build=True):
    draft: PolicyDraft
    preview: CleanupPreview
    forgettable: list[int]
    #: A request that was decided under 0.1.0 has none.
    binding: PolicyBinding | None = None

    def as_policy(self) -> Policy:
        policy = self.draft.as_policy()
        policy.forgettable = list(self.forgettable)
        return self.binding.applied_to(policy) if self.binding else policy

    def status(self) -> PolicyStatus:
        policy = self.as_policy()
        return status(policy, self.preview, binding.follow(policy), by=masks.ANY_VIEWER)


class PolicyRequest(kinds.RequestKind[PolicyDraft, ProposedPolicy]):
    """Adding a policy is an admin's decision."""

    name, noun = "cleanup", "Cleanup policy"
    source_model, details_model = PolicyDraft, ProposedPolicy
    template = "retention/request.html"

    def prepare(self, source: PolicyDraft) -> kinds.Proposal[ProposedPolicy]:
        draft = source.resolved()
        target = targets.find(draft.table)
        bound = PolicyBinding.to(target, draft.column or "")
        policy = bound.applied_to(draft.as_policy())
        forgettable = [] if draft.keeps_undo else target.cascade_ids()
        proposed = ProposedPolicy(
            draft=draft, preview=preview(policy), forgettable=forgettable, binding=bound
        )
        # A table may have several policies, so a request replaces only one for the very same.
        digest = hashlib.sha256(f"{target.id} {draft.model_dump_json()}".encode()).hexdigest()
        return kinds.Proposal(str(policy), f"cleanup:{digest}", proposed)

    def prepare_for(self, source: PolicyDraft, asker: Actor) -> kinds.Proposal[ProposedPolicy]:
        return self.prepare(source.resolved(asker) if asker.is_limited else source)

    def apply(self, details: ProposedPolicy, request: Request, *, by: Actor) -> str:
        policy = details.as_policy()
        if problem := binding.follow(policy):
            raise Refusal(f"Request {request.pk} cannot be approved. {problem}")
        policy.request, policy.approved_by = request, by.name
        policy.save()
        return f"It is policy {policy.pk}."

    def describe(self, details: ProposedPolicy) -> str:
        return str(details.status())

    def review(self, details: ProposedPolicy) -> dict[str, Any]:
        return {"facts": details.status().facts}


POLICY_REQUEST = PolicyRequest()
