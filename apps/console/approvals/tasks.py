from apps.console.approvals import workflow
from apps.core import ticks


@ticks.every(2)
def pick_up_requests() -> None:
    workflow.pick_up()
