from typing import Annotated

from typer import Option

from apps.console.approvals import workflow
from apps.core.commands import BulkheadCommand
from apps.core.terminal import Json, show


class Command(BulkheadCommand):
    help = "Reject a request. Example: bulkhead reject 12 --reason 'Wrong year'"

    def handle(
        self,
        request: int,
        reason: Annotated[str, Option(help="Whoever asked can read it.")] = "",
        json: Json = False,
    ) -> None:
        rejected = workflow.reject_request(request, by=self.begin(agent_may=False), reason=reason)
        show(rejected.summary(), json, f"Rejected request {request}: {rejected}")
