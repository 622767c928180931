from collections.abc import Iterator

from django.utils import timezone

from apps.api.models import KEPT_FOR, IdempotentCall
from apps.console import jobs
from apps.console.models import Run
from apps.core.text import counted


def expiry() -> Iterator[jobs.ScheduledJob]:
    yield jobs.ScheduledJob(
        "expire-api-keys", "Forget the API's old idempotency keys", "35 3 * * *", _expire
    )


def _expire(run: Run) -> str:
    count, _ = IdempotentCall.objects.filter(at__lt=timezone.now() - KEPT_FOR).delete()
    return f"Forgot {counted(count, 'key')}."
