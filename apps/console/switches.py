from collections.abc import Iterator
from functools import partial

from apps.console import job_switches, jobs
from apps.console.models import JobSwitch
from apps.core.actors import Actor
from apps.store import switches


def scheduled_jobs() -> Iterator[switches.Switch]:
    """Only those that were ever switched, so that a new job is not a change of the switches."""
    known = jobs.all_jobs()
    for key in JobSwitch.objects.filter(job__in=known).values_list("job", flat=True):
        read, write = partial(job_switches.is_on, key), partial(_turn, key)
        yield switches.Switch(f"job.{key}", f"Job: {known[key].title}", read, write, initial=True)


def _turn(job: str, on: bool, by: Actor) -> None:
    job_switches.turn(job, on=on, by=by)
