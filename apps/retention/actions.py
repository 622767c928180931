"""What people and the agent can do with cleanup policies."""

from datetime import datetime

from django.db import transaction

from apps.console import jobs
from apps.console.approvals import workflow
from apps.console.approvals.models import Request
from apps.core.actions import Confirm, action
from apps.core.actors import Actor, StaffRole
from apps.core.errors import Outdated, Refusal
from apps.core.surfaces import Database
from apps.core.text import counted
from apps.retention import binding, policies, sweep
from apps.retention.models import CleanupResult, CleanupRun, Policy
from apps.retention.policies import POLICY_REQUEST, CleanupPreview, PolicyDraft, PolicyStatus


@action("list the policies", limited=True)
def list_policies(*, by: Actor) -> list[PolicyStatus]:
    found = [policy for policy in Policy.objects.all() if policies.is_open_to(policy, by)]
    problems = zip(found, binding.follow_all(found), strict=True)
    return [policies.status(policy, problem=problem, by=by) for policy, problem in problems]


@action("see a policy", limited=True)
def show_policy(policy_id: int, as_of: datetime | None = None, *, by: Actor) -> PolicyStatus:
    """The policy with what it would delete now, or else with its `problem`."""
    policy = policies.find(policy_id, by)
    if as_of:
        policies.require_unmasked(policy, by)
    try:
        return policies.status(policy, policies.preview(policy, as_of=as_of), by=by)
    except Refusal as refusal:
        return policies.status(policy, problem=str(refusal), by=by)


@action("see a policy's runs", limited=True)
def list_runs(policy_id: int, *, by: Actor) -> list[CleanupRun]:
    """Newest first."""
    policy = policies.find(policy_id, by)
    runs = list(map(sweep.as_it_stands, policy.runs.all()))
    if runs and policies.hides_cutoffs(policy, by):
        for run in runs:
            run.cutoff = run.cutoff and policies.MASKED
    if by.is_limited:
        for run in runs:
            _keep_to_own_table(run)
    return runs


def _keep_to_own_table(run: CleanupRun) -> None:
    """A run may have met a table or a trigger of another app's that is no longer in its way."""
    own = {name: rows for name, rows in run.deleted.items() if name == run.policy.table}
    if own != run.deleted or run.result in (CleanupResult.FAILED, CleanupResult.HELD):
        run.deleted, run.message = own, ""


@action("preview a policy", role=StaffRole.MEMBER, limited=True)
def preview_policy(draft: PolicyDraft, *, by: Actor) -> PolicyStatus:
    """How the draft is understood, and what it would delete now. Nothing is saved."""
    policy = draft.resolved(by).as_policy()
    policies.require_unmasked(policy, by)
    return policies.status(policy, policies.preview(policy), by=by)


@action("add a policy", role=StaffRole.MEMBER, limited=True)
def add_policy(
    draft: PolicyDraft, wait: float = workflow.PATIENCE, *, by: Actor
) -> Policy | Request:
    """An admin's policy is in force at once. Anyone else gets the request that waits for one."""
    if by.has(StaffRole.ADMIN):
        return Policy.objects.get(request=workflow.ask_and_approve(POLICY_REQUEST, draft, by=by))
    draft = draft.resolved(by)
    policies.require_unmasked(draft.as_policy(), by)
    return workflow.ask(POLICY_REQUEST, draft, by=by, wait=wait)


@action("run a policy", role=StaffRole.MEMBER, agent=False, limited=True)
def start_run(
    policy_id: int,
    as_of: datetime | None = None,
    *,
    by: Actor,
    confirm: Confirm,
    shown: CleanupPreview | None = None,
) -> CleanupRun:
    """Fix what a run deletes. The edge then calls `sweep.perform`, or `sweep.queue` for a worker.

    The run takes no more than was `shown` or confirmed. A member's run over the cap is held for an
    admin. With neither `as_of` nor `shown`, a run that was interrupted is taken up instead.
    """
    policy = policies.find(policy_id, by)
    if as_of:
        by.require(StaffRole.ADMIN, "choose a run's cutoff")
    if not (as_of or shown) and (interrupted := policy.unfinished_run()):
        return interrupted
    run = CleanupRun(policy=policy, by=by.name)
    seen = sweep.count(run, as_of=as_of, shown=shown)
    if shown and seen.forecast.exceeds(shown.forecast):
        raise Outdated(f"Nothing was deleted, since more rows are old than were shown. {seen}")
    if seen.is_over_cap and not by.has(StaffRole.ADMIN):
        return sweep.hold(run, seen.warning, by=by)

    no_undo = " No copy is kept, so it cannot be undone." if not policy.keeps_undo else ""
    if seen.is_over_cap and not shown:
        confirm(f"{seen.warning}{no_undo} Delete them?", sweep.OVER_CAP)
    elif no_undo and seen.rows:
        counts = (f"{counted(n, 'row')} of {name}" for name, n in seen.forecast.deleted.items())
        confirm(f"Delete {' and '.join(counts)}?{no_undo}")
    elif not shown:
        return sweep.begin(run)
    return sweep.begin(run, limit=seen.forecast)


@action("pause a policy", role=StaffRole.MEMBER, agent=False, limited=True)
def pause_policy(policy_id: int, *, by: Actor) -> Policy:
    policy = policies.find(policy_id, by)
    jobs.record_switch(policy.job_key, on=False, by=by)
    return policy


@action("resume a policy", role=StaffRole.ADMIN, agent=False)
def resume_policy(policy_id: int, *, by: Actor) -> Policy:
    policy = policies.find(policy_id, by)
    jobs.record_switch(policy.job_key, on=True, by=by)
    return policy


@action("remove a policy", role=StaffRole.ADMIN, agent=False)
def remove_policy(policy_id: int, *, by: Actor, confirm: Confirm) -> None:
    """Its history goes with it, but its runs are changes and can still be undone."""
    policy = policies.find(policy_id, by)
    confirm(f"Remove the policy “{policy}” and its history?")
    with sweep.exclusively(policy), transaction.atomic(using=Database.CONSOLE.alias):
        workflow.withdraw(policy.request_subject, f"{by.name} removed the policy.", by=by)
        policy.delete()
