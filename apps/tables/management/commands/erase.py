from typing import Annotated

from typer import Argument

from apps.core.commands import BulkheadCommand
from apps.core.terminal import Json, Yes, confirmation, show
from apps.tables import erasing


class Command(BulkheadCommand):
    help = """Erase for good the rows and tables that are kept to undo a change.

    Example: bulkhead erase 42
    """

    def handle(
        self,
        change: Annotated[int, Argument(help="An id from `bulkhead changes`.")],
        yes: Yes = False,
        json: Json = False,
    ) -> None:
        erasing.erase_change(change, by=self.begin(), confirm=confirmation(yes))
        show({"erased": change}, json, f"Erased what change {change} removed.")
