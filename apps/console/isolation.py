"""Having the maintenance service verify the installation, and keeping its reports."""

from django.conf import settings

from apps.console.models import Verification
from apps.core.errors import Refusal
from apps.stack import maintenance
from apps.stack.verification.checks import Report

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
