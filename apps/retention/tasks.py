from collections.abc import Iterator
from functools import partial

from apps.console import jobs
from apps.console.models import Run
from apps.retention import binding, sweep
from apps.retention.models import Policy


def cleanups() -> Iterator[jobs.ScheduledJob]:
    for policy in binding.with_current_names(list(Policy.objects.exclude(cron=""))):
        run = partial(_run, policy)
        yield jobs.ScheduledJob(
            policy.job_key, str(policy), policy.cron, run, policy.zone, policy.created_at
        )


def _run(policy: Policy, run: Run) -> str:
    return sweep.run_on_schedule(policy, run.due_at)
