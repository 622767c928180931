"""Having the maintenance service verify the installation, and keeping its reports."""

from typing import Any

from django.conf import settings

from apps.console.models import Verification
from apps.core.errors import Refusal
from apps.core.surfaces import SURFACES
from apps.stack import maintenance
from apps.stack.verification.checks import Check, Report

REPORTS_KEPT = 200


def verify() -> str:
    """Store a new report. Refuses, naming the failed checks, if there are any."""
    report = Report.model_validate(maintenance.ask(settings.HOME, "verify"))
    checks = [check.model_dump() for check in report.checks]
    stored = Verification.objects.create(ok=report.ok, checks=checks)
    Verification.objects.filter(pk__lte=stored.pk - REPORTS_KEPT).delete()
    if stored.failed:
        raise Refusal(f"Failed: {'; '.join(check['name'] for check in stored.failed)}.")
    return f"All {len(checks)} checks passed."


def last_report() -> Verification | None:
    return Verification.objects.order_by("created_at").last()


def status() -> dict[str, Any]:
    """For templates: the last report, and its doors as a grid of surfaces and places."""
    report = last_report()
    doors = {
        (door.surface, door.place): door
        for check in (report.checks if report else ())
        for door in Check.model_validate(check).doors
    }
    places = list(dict.fromkeys(place for _, place in doors))
    return {
        "report": report,
        "isolated": settings.HOME.isolated,
        "surfaces": SURFACES,
        "grid": [(place, [doors.get((each, place)) for each in SURFACES]) for place in places],
    }
