"""The MCP tool that lists the agent's requests."""

from datetime import datetime
from typing import Annotated, Any

from pydantic import Field

from apps.agent import advice, toolkit
from apps.agent.toolkit import ToolResult
from apps.console.approvals import workflow
from apps.console.approvals.models import Request
from apps.core.jsonable import jsonable
from apps.core.text import counted

LISTED = 30


class Requests(ToolResult):
    requests: list[dict[str, Any]]


@toolkit.reads
def list_requests(
    request: Annotated[int | None, Field(ge=1, lt=2**63)] = None,
) -> Requests:
    """See how your requests stand, and why one was rejected."""
    if request:
        found = [workflow.show_request(request, by=toolkit.actor())]
    else:
        found = workflow.list_requests(everything=True, limit=LISTED, own=True, by=toolkit.actor())
    listed = [_listed(each) for each in found]
    return Requests(summary=f"{counted(len(listed), 'request')}.", requests=listed)


def _listed(request: Request) -> dict[str, Any]:
    """The digest is long, and of use only to someone who approves."""
    facts = request.summary() | {"message": advice.reworded(request.message), "url": request.url}
    return {
        name: jsonable(fact.replace(microsecond=0) if isinstance(fact, datetime) else fact)
        for name, fact in facts.items()
        if name not in ("by_agent", "digest")
    }
