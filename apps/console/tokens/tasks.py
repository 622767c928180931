from apps.console.tokens import revocation
from apps.core import channels


@channels.on(sweep_minutes=10)
def follow_expiry() -> None:
    revocation.withdraw_requests()
    revocation.warn_of_expiry()
