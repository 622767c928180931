"""The MCP tool that proposes a cleanup policy."""

from typing import Any

from apps.agent import toolkit
from apps.agent.toolkit import Asked
from apps.console.approvals.models import Request
from apps.core.jsonable import jsonable
from apps.retention import actions
from apps.retention.sentence import parse

_LEFT_OUT = {"title", "preview", "cutoff"}


class CleanupProposed(Asked):
    #: How the sentence was understood.
    policy: dict[str, Any]
    preview: list[str]


@toolkit.adds
def propose_cleanup(
    sentence: str,
    column: str | None = None,
    timezone: str | None = None,
) -> CleanupProposed:
    """Ask an admin for a policy, as: delete rows from crm.visits older than 90 days every Sunday.
    `column` tells a row's age.
    """
    by = toolkit.actor()
    draft = parse(sentence, column=column, timezone=timezone, by=by)
    policy, request = actions.preview_policy(draft, by=by), actions.add_policy(draft, by=by)
    assert isinstance(request, Request)  # The agent is no admin.
    lines = policy.preview.lines if policy.preview else []
    understood = {key: value for key, value in jsonable(policy).items() if key not in _LEFT_OUT}
    return CleanupProposed.of(request, policy=understood, preview=lines)
