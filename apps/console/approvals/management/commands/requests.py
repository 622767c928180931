from typing import Annotated

from django_typer.management import command
from typer import Option

from apps.console.approvals import kinds, workflow
from apps.core.commands import BulkheadCommand
from apps.core.terminal import Json, cell_text, print_table, show


class Command(BulkheadCommand):
    help = "Look at the approval inbox."

    @command("list")
    def list_requests(
        self,
        everything: Annotated[bool, Option("--all", help="Decided ones too.")] = False,
        limit: Annotated[int, Option(min=1, max=100_000)] = 200,
        json: Json = False,
    ) -> None:
        """List what waits for a decision, newest first. Example: bulkhead requests list"""
        found = workflow.list_requests(everything, limit, by=self.begin())
        rows = [(each.pk, each.state, each.asked_by, each.title or each.kind) for each in found]
        show(
            {"requests": [each.summary() for each in found]},
            json,
            (lambda: print_table(["request", "state", "asked by", "what"], rows))
            if rows
            else "Nothing waits for a decision.",
        )

    @command("show")
    def show_request(self, request: int, json: Json = False) -> None:
        """Show what a request would do. Example: bulkhead requests show 12"""
        by = self.begin()
        asked = workflow.show_request(request, by=by)
        document = asked.summary()
        lines = [f"{name}: {cell_text(value)}" for name, value in document.items() if value]
        if not by.is_agent and asked.details is not None:
            kind = kinds.named(asked.kind)
            document["details"] = asked.details
            lines += ["", kind.describe(kind.details_of(asked))]
        show(document, json, "\n".join(lines))

    @command("check")
    def check_request(self, request: int, json: Json = False) -> None:
        """Check a request now, or renew its diff. Example: bulkhead requests check 12"""
        checked = workflow.check_request(request, by=self.begin(agent_may=False))
        show(checked.summary(), json, workflow.status(checked))
