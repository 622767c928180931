from apps.connectors import use_requests
from apps.core import ticks


@ticks.every(2)
def collect_first_uses() -> None:
    use_requests.collect()
