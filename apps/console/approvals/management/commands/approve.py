from typing import Annotated

from typer import Option

from apps.console.approvals import workflow
from apps.console.approvals.options import Override
from apps.core.commands import BulkheadCommand
from apps.core.terminal import Json, show


class Command(BulkheadCommand):
    help = "Approve a request. Example: bulkhead approve 12"

    def handle(
        self,
        request: int,
        override: Override = "",
        digest: Annotated[
            str | None, Option(help="Approve only what `requests show` printed this digest for.")
        ] = None,
        json: Json = False,
    ) -> None:
        by = self.begin(agent_may=False)
        approved = workflow.approve_request(request, by=by, digest=digest, override=override)
        show(approved.summary(), json, approved.message)
