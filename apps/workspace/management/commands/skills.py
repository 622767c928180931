from apps.core.commands import BulkheadCommand
from apps.core.terminal import Json, print_table, show
from apps.workspace import skills


class Command(BulkheadCommand):
    help = """List the skills in the agent's workspace.

    Example: bulkhead skills
    """

    def handle(self, json: Json = False) -> None:
        self.begin()
        found = skills.installed()
        rows = [(each.name, each.description or f"Not used. {each.fault}") for each in found]
        show({"skills": found}, json, lambda: print_table(["skill", "description"], rows))
