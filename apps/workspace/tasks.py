from contextlib import suppress

from django.conf import settings
from django.db import OperationalError

from apps.core import channels
from apps.core.channels import Channel
from apps.core.rpc import ServiceUnavailable
from apps.workspace import spending
from apps.workspace.code_apps import hosting
from apps.workspace.jobs import handover
from apps.workspace.models import App


@channels.on(Channel.AGENT_JOBS)
def finish_job_runs() -> None:
    handover.finish_runs()


@channels.on()
def deliver_budget_notices() -> None:
    # A notice is offered for as long as it holds, so the next sweep makes up for this one.
    with suppress(ServiceUnavailable):
        spending.deliver_notices()


@channels.on()
def reconcile_apps() -> None:
    running = {app.name: app.digest for app in hosting.hosted(settings.HOME).values()}
    if running != dict(App.objects.filter(fault="").values_list("name", "digest")):
        from apps.workspace.code_apps import deployment  # Too large for an idle worker.

        # The table is locked while an approval is loading an app.
        with suppress(OperationalError):
            deployment.reconcile()
