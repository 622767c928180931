from collections.abc import Iterator

from apps.console.accounts import policy
from apps.store.switches import Switch


def second_step() -> Iterator[Switch]:
    yield Switch(
        "staff.two_step",
        "Two-step login is required",
        read=policy.is_required,
        write=policy.set_required,
        initial=False,
    )
