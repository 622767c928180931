from collections.abc import Iterator
from functools import partial
from typing import Any

from apps.core.actors import Actor
from apps.store import switches
from apps.workspace.jobs import scheduling
from apps.workspace.models import Job


@switches.source
def job_schedules() -> Iterator[switches.Switch]:
    for name in Job.objects.values_list("name", flat=True):
        yield switches.Switch(
            f"job.{name}",
            f"The agent's job {name}",
            read=Job.objects.filter(name=name).exclude(on_since=None).exists,
            write=partial(_switch, name),
            initial=False,
        )


def _switch(name: str, value: Any, by: Actor) -> None:
    scheduling.switch(Job.named(name), on=bool(value), by=by)
