"""Adding a policy is an admin's decision."""

from typing import Any

from pydantic import BaseModel

from apps.console.approvals import asking, deciding, kinds
from apps.console.approvals.models import Request
from apps.core.actors import Actor, Rank
from apps.retention import policies, targets
from apps.retention.drafts import Draft
from apps.retention.models import Policy
from apps.retention.preview import Preview, preview


class Proposed(BaseModel, frozen=True, defer_build=True):
    draft: Draft
    preview: Preview
    forgettable: list[int]

    @property
    def facts(self) -> dict[str, str]:
        return policies.facts(self.draft.as_policy(), self.preview)


class PolicyKind(kinds.Kind[Draft, Proposed]):
    name, noun = "cleanup", "Cleanup policy"
    source_model, details_model = Draft, Proposed
    template = "retention/request.html"

    def prepare(self, source: Draft) -> kinds.Proposal[Proposed]:
        draft = source.settled()
        policy = draft.as_policy()
        forgettable = [] if draft.keeps_undo else targets.find(draft.table).identities()
        proposed = Proposed(draft=draft, preview=preview(policy), forgettable=forgettable)
        return kinds.Proposal(str(policy), f"cleanup:{draft.table}"[:200], proposed)

    def apply(self, details: Proposed, request: Request, *, by: Actor) -> str:
        policy = details.draft.as_policy()
        policy.request, policy.approved_by = request, by.name
        policy.forgettable = details.forgettable
        policy.save()
        return f"It is policy {policy.pk}."

    def describe(self, details: Proposed) -> str:
        return policies.as_text(details.facts)

    def review(self, details: Proposed) -> dict[str, Any]:
        return {"facts": details.facts}


KIND = kinds.register(PolicyKind())


def add(draft: Draft, *, by: Actor, wait: float = asking.PATIENCE) -> Policy | Request:
    """An admin's policy is in force at once. Anyone else gets the request that waits for one."""
    if by.has(Rank.ADMIN):
        return Policy.objects.get(request=deciding.ask_and_approve(KIND, draft, by=by))
    return asking.ask(KIND, draft.settled(), by=by, wait=wait)
