"""Having the maintenance service verify the installation, and saying what is known of it."""

from typing import Any

from django.conf import settings
from django.http import HttpRequest
from django.urls import reverse

from apps.console import jobs, work
from apps.console.models import Run, RunState
from apps.core.actors import Actor
from apps.core.errors import Refusal
from apps.core.progress import Progress
from apps.core.surfaces import SURFACES
from apps.stack import checks, verification
from apps.stack.checks import SavedReport
from apps.stack.maintenance import as_operator

JOB = "verify"
TITLE = "Verify isolation"


def verify() -> str:
    """Refuses, naming the failed checks, if there are any."""
    report = as_operator(verification.verify)(settings.HOME)
    if failed := [check.name for check in report.checks if not check.ok]:
        raise Refusal(f"Failed: {'; '.join(failed)}.")
    return f"All {len(report.checks)} checks passed."


def verify_on_demand(*, by: Actor, progress: Progress) -> work.WorkResult:
    progress("Trying as each surface", 0, 0)
    return work.WorkResult(verify(), reverse("console:isolation"))


def status() -> dict[str, Any]:
    """For templates: the last result, and its doors as a grid of surfaces and places."""
    result = checks.last_report(settings.HOME)
    state: str = result.state if result else "unchecked"
    attempt = None if state == "failed" else _failed_attempt(result)
    doors = {
        (door.surface, door.place): door
        for check in (result.checks if result else ())
        for door in check.doors
    }
    places = list(dict.fromkeys(place for _, place in doors))
    return {
        "state": "unknown" if attempt else state,
        "result": result,
        "attempt": attempt,
        "is_hourly": jobs.is_on(JOB),
        "isolated": settings.HOME.isolated,
        "surfaces": SURFACES,
        "grid": [(place, [doors.get((each, place)) for each in SURFACES]) for place in places],
    }


def badge(request: HttpRequest) -> tuple[str, str]:
    """The words and the colour in the corner of every page. Only staff are told of a failure."""
    result = checks.last_report(settings.HOME) if request.user.is_authenticated else None
    if result and result.failed:
        return "verify failed", "danger"
    return settings.HOME.config.mode.value, "info" if settings.HOME.isolated else "warning"


def _failed_attempt(result: SavedReport | None) -> Run | None:
    """The last try since that result, if it brought none of its own."""
    since = {"finished_at__gt": result.at} if result else {}
    failed = Run.objects.filter(job=JOB, state=RunState.FAILED, **since)
    return failed.order_by("finished_at").last()
