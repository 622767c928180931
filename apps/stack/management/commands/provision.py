from apps.core.terminal import Json, show
from apps.stack import lifecycle
from apps.stack.terminal import OperatorCommand


class Command(OperatorCommand):
    help = """Put users, permissions, roles, grants and configuration back as declared.

    Example: bulkhead provision
    """

    def handle(self, json: Json = False) -> None:
        repaired = lifecycle.provision(self.installation())
        lines = [f"Repaired: {problem}" for problem in repaired]
        show({"repaired": repaired}, json, "\n".join(lines) or "Nothing needed repair.")
