from apps.console.approvals import checking
from apps.core import ticks


@ticks.every(2)
def pick_up_requests() -> None:
    checking.pick_up()
