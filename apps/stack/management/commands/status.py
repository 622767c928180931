from apps.core.terminal import Json
from apps.stack import lifecycle
from apps.stack.terminal import OperatorCommand, show_status


class Command(OperatorCommand):
    help = """Show the mode, the addresses, each service's state, and the last verify and backup.

    Example: bulkhead status --json
    """

    def handle(self, json: Json = False) -> None:
        show_status(lifecycle.status(self.installation()), json)
