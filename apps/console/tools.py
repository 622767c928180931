"""The MCP tool that lists the agent's requests."""

from typing import Annotated, Any

from pydantic import Field

from apps.agent import toolkit
from apps.agent.toolkit import ToolResult
from apps.console.approvals import workflow
from apps.core.jsonable import jsonable
from apps.core.text import counted

LISTED = 30


class Requests(ToolResult):
    requests: list[dict[str, Any]]


@toolkit.reads
def list_requests(
    request: Annotated[int | None, Field(ge=1, lt=2**63, description="Only this one.")] = None,
) -> Requests:
    """See how your latest requests stand, and why one was rejected. Only an admin decides."""
    if request:
        found = [workflow.show_request(request, by=toolkit.actor())]
    else:
        found = workflow.list_requests(everything=True, limit=LISTED, own=True, by=toolkit.actor())
    listed = [jsonable(each.summary()) | {"url": each.url} for each in found]
    return Requests(summary=f"{counted(len(listed), 'request')}.", requests=listed)
