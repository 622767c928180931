from apps.core import channels
from apps.core.channels import Channel
from apps.notices import queue


@channels.on(Channel.CHANGES, Channel.DELIVERIES)
def start_deliveries() -> None:
    queue.add_changes()
    queue.start_due()
