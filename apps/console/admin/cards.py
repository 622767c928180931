from datetime import timedelta
from typing import Any

from django.conf import settings
from django.http import HttpRequest
from django.utils import timezone

from apps.console import isolation, overview
from apps.console.models import JobRun, Outcome, Work


@overview.card("console/cards/isolation.html", position=10)
def isolation_card(request: HttpRequest) -> dict[str, Any]:
    return {"report": isolation.last_report(), "isolated": settings.HOME.isolated}


@overview.card("console/cards/failures.html", position=90)
def failures_card(request: HttpRequest) -> dict[str, Any]:
    failed = {"state": Outcome.FAILED, "finished_at__gt": timezone.now() - timedelta(days=7)}
    return {
        "work": Work.objects.filter(**failed).order_by("-finished_at")[:3],
        "runs": JobRun.objects.filter(**failed).order_by("-finished_at")[:3],
    }
