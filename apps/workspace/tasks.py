from contextlib import suppress

from django.db import OperationalError

from apps.core import ticks
from apps.core.rpc import ServiceUnavailable
from apps.workspace import spending
from apps.workspace.code_apps import deployment
from apps.workspace.jobs import scheduling


@ticks.every(20)
def report_failed_jobs() -> None:
    scheduling.report_failures()


@ticks.every(30)
def deliver_budget_notices() -> None:
    # A notice is offered for as long as it holds, so the next tick makes up for this one.
    with suppress(ServiceUnavailable):
        spending.deliver_notices()


@ticks.every(10)
def reconcile_apps() -> None:
    # The table is locked while an approval is loading an app.
    with suppress(OperationalError):
        deployment.reconcile()
