"""Finding, describing, pausing and removing policies."""

from typing import Any

from apps.console import job_switches
from apps.core.actors import AGENT, Actor, StaffRole
from apps.core.errors import NotFound, Refusal
from apps.retention import binding
from apps.retention.models import Policy, Run
from apps.retention.preview import Preview
from apps.retention.rules import Unit
from apps.tables import connections, masks, screening
from apps.tables.catalog import Label


def find(policy_id: int) -> Policy:
    if policy := Policy.objects.filter(pk=policy_id).first():
        binding.follow(policy)
        return policy
    raise NotFound(
        f"There is no policy {policy_id}. `bulkhead cleanup list` shows those there are."
    )


def listed() -> list[tuple[Policy, str]]:
    """Each policy under today's names, with why it cleans nothing if that is so."""
    found = list(Policy.objects.all())
    return list(zip(found, binding.follow_all(found), strict=True))


def is_paused(policy: Policy) -> bool:
    return not job_switches.is_on(policy.job_key)


def pause(policy: Policy, *, by: Actor) -> None:
    by.require(StaffRole.MEMBER, "pause a policy")
    job_switches.record(policy.job_key, on=False, by=by)


def resume(policy: Policy, *, by: Actor) -> None:
    job_switches.turn(policy.job_key, on=True, by=by)


def remove(policy: Policy, *, by: Actor) -> None:
    """Its runs can still be undone."""
    by.require(StaffRole.ADMIN, "remove a policy")
    policy.delete()


def pause_after_undo(change: int, *, by: Actor) -> str | None:
    """Or the next run would delete the same rows again. The agent cannot undo a run."""
    run = None if by.is_agent else Run.objects.filter(change=change, undone=False).first()
    if run is None:
        return None
    pause(run.policy, by=by)
    run.undone = True
    run.save(update_fields=["undone"])
    return (
        f"Policy {run.policy_id} is paused. `bulkhead cleanup resume {run.policy_id}` resumes it."
    )


def shown_cutoffs(policy: Policy, cutoffs: list[str], *, by: Actor) -> list[str]:
    """A policy that keeps the newest rows has a value of its column for a cutoff."""
    if not any(cutoffs) or policy.unit != Unit.ROWS or masks.sees_everything(by):
        return cutoffs
    try:
        screening.screen([policy.table])
        label = binding.target_of(policy).column(policy.column).label
    except Refusal:
        label = Label.RESTRICTED
    is_masked = label.is_above(masks.clearance(by))
    return [each and "masked" for each in cutoffs] if is_masked else cutoffs


def shown_cutoff(policy: Policy, cutoff: str | None, *, by: Actor) -> str | None:
    return cutoff and shown_cutoffs(policy, [cutoff], by=by)[0]


def facts(policy: Policy, preview: Preview | None = None) -> dict[str, str]:
    """What a person needs to know of a policy, by heading. Anyone may be shown it."""
    cutoff = shown_cutoff(policy, preview.cutoff, by=AGENT) if preview else None
    runs = ", ".join(f"{slot:%a %Y-%m-%d %H:%M}" for slot in policy.next_runs())
    days = connections.undo_period().days
    known = {
        "Table": policy.table,
        "Deletes": str(policy.rule),
        "Time column": policy.column,
        "Cutoff now": (cutoff or "None: there are too few rows.") if preview else "",
        "Time zone": policy.timezone,
        "Schedule": policy.cron or "None: it runs only when someone runs it.",
        "Next runs": "None: it is paused." if runs and policy.pk and is_paused(policy) else runs,
        "Asks first": f"Above {policy.max_share}% of the table",
        "Undo": f"For {days} days"
        if policy.keeps_undo
        else "None: deleted rows are gone for good.",
        "If it ran now": " ".join(preview.lines) if preview else "",
    }
    return {heading: fact for heading, fact in known.items() if fact}


def as_text(known: dict[str, str]) -> str:
    return "\n".join(f"{heading + ':':<15}{fact}" for heading, fact in known.items())


def as_document(policy: Policy, problem: str = "") -> dict[str, Any]:
    names = ("id", "table", "column", "amount", "unit", "timezone", "max_share", "keeps_undo")
    paused = is_paused(policy)
    return {name: getattr(policy, name) for name in names} | {
        "cron": policy.cron or None,
        "paused": paused,
        "problem": problem or None,
        "next_runs": [] if paused else policy.next_runs(),
    }
