"""Adding staff and changing what they may do."""

import secrets

from axes.utils import reset as unlock
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction

from apps.console.models import Staff
from apps.core.actors import RESERVED_NAMES, Actor, Rank
from apps.core.errors import NotFound, Refusal
from apps.core.surfaces import Database

FIRST_NAME = "admin"


def find(name: str) -> Staff:
    try:
        return Staff.objects.get_by_natural_key(name)
    except Staff.DoesNotExist:
        raise NotFound(f"Nobody is called {name}. `bulkhead staff list` shows who is.") from None


def add(name: str, role: Rank, password: str, *, email: str = "", by: Actor) -> Staff:
    _require_authority(by, role)
    person = Staff(username=Staff.normalize_username(name), role=role.value, email=email)
    if person.username.lower() in RESERVED_NAMES:
        raise Refusal(f"The name {name} stands for Bulkhead's own actions. Choose another.")
    _save(person, password)
    return person


def add_first_owner(*, by: Actor) -> tuple[Staff, str] | None:
    """Make an owner with a random password, unless there are staff already."""
    if Staff.objects.exists():
        return None
    password = secrets.token_urlsafe(15)
    return add(FIRST_NAME, Rank.OWNER, password, by=by), password


def change(
    name: str,
    *,
    role: Rank | None = None,
    active: bool | None = None,
    email: str | None = None,
    password: str | None = None,
    by: Actor,
) -> Staff:
    """Change what is given. A new password also ends the person's sessions and any lockout."""
    with transaction.atomic(using=Database.CONSOLE.alias):
        owners = Staff.objects.filter(role=Rank.OWNER, is_active=True)
        had_owner = bool(owners.select_for_update())
        person = find(name)
        _require_authority(by, Rank(person.role), role or Rank.VIEWER)
        person.role = role or person.role
        person.is_active = person.is_active if active is None else active
        person.email = person.email if email is None else email
        _save(person, password)
        if had_owner and not owners.exists():
            raise Refusal(f"{person} is the last owner. Make someone else an owner first.")
        if password is not None:
            unlock(username=person.username.lower())
    return person


def _require_authority(by: Actor, *roles: Rank) -> None:
    by.require(Rank.ADMIN, "manage staff")
    if any(role.reaches(Rank.ADMIN) for role in roles):
        by.require(Rank.OWNER, "manage admins and owners")


def _save(person: Staff, password: str | None) -> None:
    try:
        if password is not None:
            validate_password(password, person)
            person.set_password(password)
        person.full_clean()
    except ValidationError as error:
        raise Refusal(error.messages[0]) from error
    person.save()
