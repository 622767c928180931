from enum import StrEnum
from typing import Annotated

from typer import Argument

from apps.core.commands import BulkheadCommand
from apps.core.terminal import Json, show
from apps.tables import safeguard


class OnOrOff(StrEnum):
    ON = "on"
    OFF = "off"


class Command(BulkheadCommand):
    help = """Show or switch whether the agent's large deletes wait for approval.

    Example: bulkhead safeguard off
    """

    def handle(
        self,
        position: Annotated[OnOrOff | None, Argument(help="Leave it out to look.")] = None,
        json: Json = False,
    ) -> None:
        by = self.begin(agent_may=position is None)
        if position:
            safeguard.set_safeguard(position is OnOrOff.ON, by=by)
        is_on = safeguard.is_on()
        show({"on": is_on}, json, safeguard.MEANINGS[is_on])
