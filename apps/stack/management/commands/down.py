from apps.core.terminal import Json, show
from apps.stack import lifecycle
from apps.stack.terminal import OperatorCommand


class Command(OperatorCommand):
    help = """Stop every service. The data stays.

    Example: bulkhead down
    """

    def handle(self, json: Json = False) -> None:
        show(lifecycle.down(self.installation()), json, "Bulkhead is stopped.")
