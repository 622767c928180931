"""Adding staff and changing what they may do."""

import secrets

from axes.utils import reset as unlock
from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q

from apps.console.accounts import sessions
from apps.console.accounts.models import Link
from apps.console.models import Staff
from apps.core.actors import RESERVED_NAMES, Actor, StaffRole
from apps.core.errors import NotFound, Refusal
from apps.core.surfaces import Database

FIRST_NAME = "admin"


def find(name: str) -> Staff:
    try:
        return Staff.objects.get_by_natural_key(name)
    except Staff.DoesNotExist:
        raise NotFound(f"Nobody is called {name}. `bulkhead staff list` shows who is.") from None


def hold_other(name: str, *, by: Actor) -> Staff:
    """Lock, for the caller's transaction, someone else whom `by` may manage."""
    person = _hold(name, by)
    if person.username == by.name:
        raise Refusal("That is you. Change your own login under My account.")
    return person


def roles_managed(by: Actor) -> list[StaffRole]:
    return [role for role in StaffRole if by.has(_manager_of(role))]


def add(name: str, role: StaffRole, password: str | None, *, email: str = "", by: Actor) -> Staff:
    """Without a password, the person cannot log in until they follow an invitation."""
    _require_authority(by, role)
    person = Staff(username=Staff.normalize_username(name), role=role.value, email=email)
    if person.username.lower() in RESERVED_NAMES:
        raise Refusal(f"The name {name} stands for Bulkhead's own actions. Choose another.")
    person.set_unusable_password()
    _save(person, password)
    return person


def add_first_owner(*, by: Actor) -> tuple[Staff, str] | None:
    """Make an owner with a random password, unless there are staff already."""
    if Staff.objects.exists():
        return None
    password = secrets.token_urlsafe(15)
    return add(FIRST_NAME, StaffRole.OWNER, password, by=by), password


def change(
    name: str,
    *,
    role: StaffRole | None = None,
    active: bool | None = None,
    email: str | None = None,
    password: str | None = None,
    by: Actor,
) -> Staff:
    """Change what is given."""
    with transaction.atomic(using=Database.CONSOLE.alias):
        owners = Staff.objects.filter(role=StaffRole.OWNER, is_active=True).exclude(
            password__startswith=UNUSABLE_PASSWORD_PREFIX
        )
        had_owner = bool(owners.select_for_update())
        person = _hold(name, by)
        if role is not None and role != person.role:
            _require_authority(by, role)
            person.role = role.value
            _withdraw_links(person)
        if active is False:
            _shut_out(person, by)
        person.is_active = person.is_active if active is None else active
        person.save(update_fields=["role", "is_active"])
        if email is not None:
            set_email(person, email)
        if password is not None:
            set_password(person, password)
        if had_owner and not owners.exists():
            raise Refusal(f"{person} is the last owner. Make someone else an owner first.")
    return person


def set_password(person: Staff, password: str) -> None:
    """It also ends the person's sessions, their links and any pause on their logins."""
    with transaction.atomic(using=Database.CONSOLE.alias):
        _save(person, password, only=["password"])
        person.links.all().delete()
        unlock(username=person.username.lower())


def set_email(person: Staff, email: str) -> None:
    """Links that went to the old address stop working."""
    if email != person.email:
        with transaction.atomic(using=Database.CONSOLE.alias):
            person.email = email
            _save(person, None, only=["email"])
            person.links.all().delete()


def _hold(name: str, by: Actor) -> Staff:
    by.require(StaffRole.ADMIN, "manage staff")
    person = Staff.objects.select_for_update().get(pk=find(name).pk)
    _require_authority(by, StaffRole(person.role))
    return person


def _shut_out(person: Staff, by: Actor) -> None:
    if person.username == by.name:
        raise Refusal("You cannot switch yourself off. Ask another owner.")
    sessions.end_all(person)
    _withdraw_links(person)


def _withdraw_links(person: Staff) -> None:
    """Whoever made a link has seen it, so it lasts only while both people stand as they did."""
    Link.objects.filter(Q(person=person) | Q(by=person.username)).delete()


def _manager_of(role: StaffRole) -> StaffRole:
    return StaffRole.OWNER if role.reaches(StaffRole.ADMIN) else StaffRole.ADMIN


def _require_authority(by: Actor, role: StaffRole) -> None:
    by.require(_manager_of(role), f"manage {role}s")


def _save(person: Staff, password: str | None, *, only: list[str] | None = None) -> None:
    try:
        if password is not None:
            validate_password(password, person)
            person.set_password(password)
        person.full_clean()
    except ValidationError as error:
        raise Refusal(error.messages[0]) from error
    person.save(update_fields=only)
