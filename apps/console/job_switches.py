"""The switch that every scheduled job has. A job is on until someone turns it off."""

from apps.console.models import JobSwitch
from apps.core.actors import Actor, StaffRole
from apps.store import switches


def is_on(job: str) -> bool:
    return not JobSwitch.objects.filter(job=job, is_on=False).exists()


def turn(job: str, *, on: bool, by: Actor) -> None:
    by.require(StaffRole.ADMIN, f"switch a scheduled job {'on' if on else 'off'}")
    record(job, on=on, by=by)


def record(job: str, *, on: bool, by: Actor) -> None:
    """For a caller that has checked the authority of `by` itself."""
    if on != is_on(job):
        JobSwitch.objects.update_or_create(job=job, defaults={"is_on": on, "by": by.name})
        switches.snapshot(by=by)
