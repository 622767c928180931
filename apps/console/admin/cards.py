from datetime import timedelta
from typing import Any

from django.http import HttpRequest
from django.utils import timezone

from apps.console import isolation, jobs, overview
from apps.console.models import JobRun, Outcome, Work


@overview.card("console/cards/isolation.html", position=0)
def isolation_card(request: HttpRequest) -> dict[str, Any]:
    return isolation.status()


@overview.card("console/cards/failures.html", position=50)
def failures_card(request: HttpRequest) -> dict[str, Any]:
    failed = {"state": Outcome.FAILED, "finished_at__gt": timezone.now() - timedelta(days=7)}
    runs, known = JobRun.objects.filter(**failed).order_by("-finished_at")[:3], jobs.all_jobs()
    return {
        "work": Work.objects.filter(**failed).order_by("-finished_at")[:3],
        "runs": [(run, known.get(run.job)) for run in runs],
    }
