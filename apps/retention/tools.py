"""The MCP tool that proposes a cleanup policy."""

from typing import Annotated, Any

from pydantic import Field

from apps.agent import toolkit
from apps.agent.toolkit import Asked
from apps.console.approvals import workflow
from apps.core.actors import AGENT
from apps.core.jsonable import jsonable
from apps.retention import drafts, policies, policy_requests
from apps.retention.preview import preview


class Proposed(Asked):
    #: How the sentence was understood.
    policy: dict[str, Any]
    preview: list[str]


@toolkit.adds
def propose_cleanup(
    sentence: Annotated[
        str, Field(description="As: delete rows from crm.visits older than 90 days every Sunday")
    ],
    column: Annotated[str | None, Field(description="The column that tells a row's age.")] = None,
    timezone: Annotated[str | None, Field(description="If not the installation's.")] = None,
) -> Proposed:
    """Ask an admin for a policy that deletes old rows on a schedule. It deletes nothing yet."""
    draft = drafts.from_sentence(sentence, column=column, timezone=timezone).settled()
    policy = draft.as_policy()
    lines = preview(policy).lines
    request = workflow.ask(policy_requests.KIND, draft, by=AGENT)
    return Proposed.of(request, policy=jsonable(policies.as_document(policy)), preview=lines)
