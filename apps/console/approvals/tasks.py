from apps.console.approvals import checks, workflow
from apps.console.approvals.models import Request, RequestState
from apps.core import channels
from apps.core.channels import Channel


@channels.on(Channel.REQUESTS)
def pick_up_requests() -> None:
    workflow.pick_up()
    checks.pick_up()
    if Request.objects.filter(state=RequestState.SUBMITTED, picked_up_at=None).exists():
        channels.notify(Channel.REQUESTS)
