"""Invitations and password resets: links that let a person choose their own password."""

import secrets
from dataclasses import dataclass, field
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone

from apps.console import staff
from apps.console.accounts.models import Link, Purpose, digest_of
from apps.console.models import Staff
from apps.core.actors import Actor, StaffRole
from apps.core.errors import NotFound, Refusal
from apps.core.surfaces import Database

LIFETIMES = {
    Purpose.INVITATION: timedelta(days=7),
    Purpose.RESET: timedelta(days=1),
    Purpose.FORGOTTEN: timedelta(hours=1),
}


@dataclass(frozen=True)
class Issued:
    """A new link with its address, which is stored nowhere."""

    link: Link
    url: str = field(repr=False)


def invite(name: str, role: StaffRole, *, email: str = "", by: Actor) -> Issued:
    with transaction.atomic(using=Database.CONSOLE.alias):
        return issue(staff.add(name, role, None, email=email, by=by), Purpose.INVITATION, by=by)


def reset(name: str, *, by: Actor) -> Issued:
    """A link in place of all earlier ones. The old password works until it is used."""
    with transaction.atomic(using=Database.CONSOLE.alias):
        person = staff.hold_other(name, by=by)
        if not person.is_active:
            raise Refusal(f"{person} is switched off. Let them log in again first.")
        person.links.all().delete()
        purpose = Purpose.RESET if person.has_usable_password() else Purpose.INVITATION
        return issue(person, purpose, by=by)


def issue(person: Staff, purpose: Purpose, *, by: Actor) -> Issued:
    token = secrets.token_hex(20)
    expires_at = timezone.now() + LIFETIMES[purpose]
    link = Link.objects.create(
        person=person, purpose=purpose, digest=digest_of(token), by=by.name, expires_at=expires_at
    )
    # Browsers send a fragment to no server, so it reaches no log, proxy or Referer header.
    return Issued(link, f"{settings.CONSOLE_URL}{reverse('accounts:link')}#{token}")


def live() -> QuerySet[Link]:
    return Link.objects.filter(expires_at__gt=timezone.now(), person__is_active=True)


def find(token: str) -> Link:
    link = live().filter(digest=digest_of(token)).select_related("person").first()
    if link is None:
        raise NotFound(
            "This link has been used, has expired, was replaced or is cut short. "
            "Ask an admin for a new one."
        )
    return link


def redeem(token: str, password: str) -> Staff:
    """Set the password. The person's device stays, so a link alone opens no guarded account."""
    with transaction.atomic(using=Database.CONSOLE.alias):
        person = Staff.objects.select_for_update().get(pk=find(token).person_id)
        find(token)  # Whoever held the lock may have used or withdrawn it.
        staff.set_password(person, password)
    return person
