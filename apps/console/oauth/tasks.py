from collections.abc import Iterator

from django.utils import timezone

from apps.console import jobs
from apps.console.models import Run
from apps.console.oauth.models import Client, Credential


def upkeep() -> Iterator[jobs.ScheduledJob]:
    yield jobs.ScheduledJob(
        "sweep-oauth", "Delete agents' expired logins and unused clients", "55 3 * * *", sweep
    )


def sweep(run: Run) -> str:
    from apps.console.oauth.clients import UNUSED_KEPT_FOR, WINDOW

    now = timezone.now()
    Credential.objects.filter(expires_at__lt=now).delete()
    Client.objects.filter(created_at__lt=now - WINDOW).exclude(address="").update(address="")
    unused, _ = Client.objects.filter(consents=None, created_at__lt=now - UNUSED_KEPT_FOR).delete()
    return f"Clients that went unused: {unused:,}."
