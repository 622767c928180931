from collections.abc import Iterator

from apps.store.switches import Switch
from apps.tables import safeguard


def large_losses() -> Iterator[Switch]:
    yield Switch(
        "tables.safeguard",
        "The agent's large deletes wait for approval",
        read=safeguard.is_on,
        write=safeguard.turn,
        initial=True,
    )
