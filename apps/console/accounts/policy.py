"""Whether everyone must log in with a second step."""

from django.db import transaction

from apps.console.accounts.models import Policy
from apps.core.actors import Actor, StaffRole
from apps.core.surfaces import Database
from apps.store import switches


def is_required() -> bool:
    return Policy.objects.filter(requires_second_step=True).exists()


def set_required(required: bool, by: Actor) -> None:
    by.require(StaffRole.OWNER, "decide whether two-step login is required")
    with transaction.atomic(using=Database.CONSOLE.alias):
        Policy.objects.update_or_create(pk=1, defaults={"requires_second_step": required})
        switches.snapshot(by=by)
