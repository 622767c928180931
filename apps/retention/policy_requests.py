"""Adding a policy is an admin's decision."""

from typing import Any

from pydantic import BaseModel

from apps.console.approvals import kinds, workflow
from apps.console.approvals.models import Request
from apps.core.actors import Actor, StaffRole
from apps.core.errors import Refusal
from apps.retention import binding, policies, targets
from apps.retention.binding import Binding
from apps.retention.drafts import Draft
from apps.retention.models import Policy
from apps.retention.preview import Preview, preview


class Proposed(BaseModel, frozen=True, defer_build=True):
    draft: Draft
    preview: Preview
    forgettable: list[int]
    #: A request that was decided under 0.1.0 has none.
    binding: Binding | None = None

    def as_policy(self) -> Policy:
        policy = self.draft.as_policy()
        policy.forgettable = list(self.forgettable)
        return self.binding.applied_to(policy) if self.binding else policy

    @property
    def facts(self) -> dict[str, str]:
        policy = self.as_policy()
        problem = binding.follow(policy)
        return policies.facts(policy, self.preview) | ({"Problem": problem} if problem else {})


class PolicyKind(kinds.RequestKind[Draft, Proposed]):
    name, noun = "cleanup", "Cleanup policy"
    source_model, details_model = Draft, Proposed
    template = "retention/request.html"

    def prepare(self, source: Draft) -> kinds.Proposal[Proposed]:
        draft = source.settled()
        target = targets.find(draft.table)
        bound = Binding.to(target, draft.column or "")
        policy = bound.applied_to(draft.as_policy())
        forgettable = [] if draft.keeps_undo else target.identities()
        seen = preview(policy)
        proposed = Proposed(draft=draft, preview=seen, forgettable=forgettable, binding=bound)
        return kinds.Proposal(str(policy), f"cleanup:{draft.table}"[:200], proposed)

    def apply(self, details: Proposed, request: Request, *, by: Actor) -> str:
        policy = details.as_policy()
        if problem := binding.follow(policy):
            raise Refusal(f"Request {request.pk} cannot be approved. {problem}")
        policy.request, policy.approved_by = request, by.name
        policy.save()
        return f"It is policy {policy.pk}."

    def describe(self, details: Proposed) -> str:
        return policies.as_text(details.facts)

    def review(self, details: Proposed) -> dict[str, Any]:
        return {"facts": details.facts}


KIND = PolicyKind()


def add(draft: Draft, *, by: Actor, wait: float = workflow.PATIENCE) -> Policy | Request:
    """An admin's policy is in force at once. Anyone else gets the request that waits for one."""
    if by.has(StaffRole.ADMIN):
        return Policy.objects.get(request=workflow.ask_and_approve(KIND, draft, by=by))
    return workflow.ask(KIND, draft.settled(), by=by, wait=wait)
