from collections.abc import Iterator

from apps.console import isolation, jobs, work
from apps.core import channels
from apps.core.channels import Channel


@channels.on(Channel.RUNS)
def recover_work() -> None:
    work.recover()


def verification() -> Iterator[jobs.ScheduledJob]:
    yield jobs.ScheduledJob(
        isolation.JOB, isolation.TITLE, "0 * * * *", lambda run: isolation.verify()
    )
