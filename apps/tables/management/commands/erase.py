from typing import Annotated

from typer import Argument

from apps.core.commands import BulkheadCommand
from apps.core.terminal import Json, Yes, confirm, show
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
        by = self.begin(agent_may=False)
        confirm(f"Erase what change {change} removed, so that it can never be undone?", yes=yes)
        erasing.erase_change(change, by=by)
        show({"erased": change}, json, f"Erased what change {change} removed.")
