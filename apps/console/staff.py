"""Staff, and the links with which they choose their own passwords.

Nobody is deleted, so that the names in the history keep their meaning.
"""

import secrets
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Annotated

from axes.utils import reset as unlock
from django.conf import settings
from django.contrib.auth.hashers import UNUSABLE_PASSWORD_PREFIX
from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.core.mail import EmailMessage
from django.db import connections, transaction
from django.db.models import Exists, Max, OuterRef, Q, QuerySet
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils import timezone
from django_otp.plugins.otp_totp.models import TOTPDevice
from pydantic import Field

from apps.console.accounts import sessions
from apps.console.accounts.models import Link, LinkPurpose, ResetRequest, digest_of
from apps.console.models import Staff
from apps.console.tokens import revocation
from apps.console.tokens.models import Token
from apps.core import hints
from apps.core.actions import Confirm, action
from apps.core.actors import RESERVED_NAMES, SCHEDULER, Actor, StaffRole
from apps.core.errors import InvalidInput, NotFound, Outdated, Refusal
from apps.core.hooks import Hook
from apps.core.surfaces import Database
from apps.store import mail, notifications

FIRST_NAME = "admin"
LIFETIMES = {
    LinkPurpose.INVITATION: timedelta(days=7),
    LinkPurpose.RESET: timedelta(days=1),
    LinkPurpose.FORGOTTEN: timedelta(hours=1),
}
#: The limits on "Forgot your password?" count over this time.
WINDOW = timedelta(hours=1)
MAX_FROM_AN_ADDRESS, MAX_IN_ALL, MAX_FOR_A_PERSON = 10, 200, 3

AppName = Annotated[str, Field(pattern=r"^[^\x00]{1,63}$")]
AppNames = Annotated[list[AppName], Field(min_length=1, max_length=100)]

#: Ends what a person has made that opens data without a login. It runs in the same transaction.
REVOKE_MADE_BY = Hook[Callable[[Staff], None]]("REVOKE_MADE_BY")


@dataclass(frozen=True)
class IssuedLink:
    """A new link with its address, which is stored nowhere."""

    link: Link
    url: str = field(repr=False)
    mailed: bool = False
    #: Why mailing it failed.
    fault: str = ""


def find(name: str) -> Staff:
    try:
        return Staff.objects.get_by_natural_key(name)
    except Staff.DoesNotExist:
        raise NotFound(f"Nobody is called {name}. See {hints.command('staff list')}.") from None


def lock_names() -> None:
    """Staff and tokens share one set of names. Hold this to the end of the transaction."""
    with connections[Database.CONSOLE.alias].cursor() as cursor:
        cursor.execute("LOCK TABLE tokens_token IN SHARE ROW EXCLUSIVE MODE")


def require_free(name: str) -> None:
    if name.lower() in RESERVED_NAMES:
        fault = f"The name {name} stands for Bulkhead's own actions. Choose another."
    elif Staff.objects.filter(username__iexact=name).exists():
        fault = "Someone has that name already."
    elif Token.objects.filter(name__iexact=name).exists():
        fault = f"The history knows {name} as an agent or a token. Choose another name."
    else:
        return
    raise InvalidInput(fault, field="name")


def roles_managed(by: Actor) -> list[StaffRole]:
    return [role for role in StaffRole if by.has(_manager_of(role))]


@action("list the staff", role=StaffRole.ADMIN, agent=False)
def list_staff(*, by: Actor) -> QuerySet[Staff]:
    return Staff.objects.annotate(
        has_device=Exists(TOTPDevice.objects.filter(user=OuterRef("pk"))),
        link_until=Max("links__expires_at", filter=Q(links__expires_at__gt=timezone.now())),
    ).order_by("username")


@action("manage staff", role=StaffRole.ADMIN, agent=False)
def add_staff(
    name: str,
    role: StaffRole,
    password: str | None,
    email: str = "",
    apps: AppNames | None = None,
    *,
    by: Actor,
) -> Staff:
    """Without a password, the person cannot log in until they follow an invitation."""
    _require_authority(by, role)
    person = Staff(username=Staff.normalize_username(name), role=role.value, email=email)
    person.set_unusable_password()
    _limit(person, apps)
    with transaction.atomic(using=Database.CONSOLE.alias):
        lock_names()
        require_free(person.username)
        _save(person, password)
    return person


@action("add the first owner", role=StaffRole.OWNER, agent=False)
def add_first_owner(*, by: Actor) -> str | None:
    """Add `FIRST_NAME` and return its random password, unless there are staff already."""
    if Staff.objects.exists():
        return None
    add_staff(FIRST_NAME, StaffRole.OWNER, password := secrets.token_urlsafe(15), by=by)
    return password


@action("manage staff", role=StaffRole.ADMIN, agent=False)
def change_staff(
    name: str,
    role: StaffRole | None = None,
    active: bool | None = None,
    email: str | None = None,
    password: str | None = None,
    seen: str | None = None,
    apps: AppNames | None = None,
    all_apps: bool = False,
    *,
    by: Actor,
    confirm: Confirm,
) -> Staff:
    """Change what is given. `seen` is the `fingerprint` of the person as they were shown.

    `apps` takes the place of the apps that they may use, and `all_apps` lifts the limit.
    """
    if active is False:
        person = find(name)
        _require_authority(by, StaffRole(person.role))
        if person.username == by.name:
            raise Refusal("You cannot switch yourself off. Ask another owner.")
        confirm(
            f"Switch {person} off? They are logged out everywhere at once, and the tokens, "
            "invitations and reset links that were made for them or by them stop working."
        )
    elif role and (ending := _ended_by_demotion(person := find(name), role)):
        _require_authority(by, StaffRole(person.role))
        names = ", ".join(token.name for token in ending)
        confirm(f"Make {person} {role}? The tokens that they made for others end: {names}.")
    with transaction.atomic(using=Database.CONSOLE.alias):
        owners = Staff.objects.filter(role=StaffRole.OWNER, is_active=True).exclude(
            password__startswith=UNUSABLE_PASSWORD_PREFIX
        )
        had_owner = bool(owners.select_for_update())
        person = _lock(name, by)
        if seen not in (None, fingerprint(person)):
            now = f"{person.standing}, with {person.email or 'no e-mail address'}"
            raise Outdated(f"Someone has changed {person} meanwhile: they are now {now}.")
        if role is not None and role != person.role:
            _require_authority(by, role)
            why = f"It was made by {person}, who has a lower role. Make it again if it is needed."
            revocation.revoke(_ended_by_demotion(person, role), why)
            person.role = role.value
            _withdraw_links(person)
        if active is False:
            _end_access(person)
        person.is_active = person.is_active if active is None else active
        _limit(person, apps, all_apps)
        person.save(update_fields=["role", "is_active", "apps"])
        if email is not None:
            _set_email(person, email)
        if password is not None:
            _revoke_made_by(person, "was given a new password")
            _set_password(person, password)
        if had_owner and not owners.exists():
            raise Refusal(f"{person} is the last owner. Make someone else an owner first.")
    return person


def _ended_by_demotion(person: Staff, role: StaffRole) -> QuerySet[Token]:
    """Whoever made a token has seen its secret, and could go on acting as its owner."""
    made = Token.objects.live().filter(created_by=person.username).exclude(owner=person)
    return made.none() if role.reaches(StaffRole(person.role)) else made


def _end_access(person: Staff) -> None:
    sessions.end_all(person)
    revocation.revoke(Token.objects.filter(owner=person))
    _revoke_made_by(person, "was switched off")


def _revoke_made_by(person: Staff, event: str) -> None:
    """All whose secret was shown to the person, or to someone who had their password."""
    made = Token.objects.filter(created_by=person.username)
    revocation.revoke(made, f"It was made by {person}, who {event}. Make it again if it is needed.")
    _withdraw_links(person)
    for end in REVOKE_MADE_BY:
        end(person)


def fingerprint(person: Staff) -> str:
    return digest_of(f"{person.role} {person.email} {person.apps}")


def _limit(person: Staff, wanted: list[str] | None, all_apps: bool = False) -> None:
    """A promotion must not open every app in silence."""
    if wanted and all_apps:
        both = f"{hints.option('apps')} or {hints.option('all_apps')}"
        raise InvalidInput(f"Give {both}, and not both.", field="apps")
    apps = None if all_apps else wanted or person.apps
    if apps is not None and person.actor.has(StaffRole.ADMIN):
        lift = f", or lift the limit with {hints.option('all_apps')}" if person.pk else ""
        raise InvalidInput(
            f"An {person.role} has every app, so {person} cannot be one and be limited to "
            f"{', '.join(apps)}. Choose a lower role{lift}.",
            field="role",
        )
    before, person.apps = person.apps, None if apps is None else sorted(set(apps))
    if person.pk and not person.actor.has_apps(before):
        notifications.forget_those_to(person.username)  # They may tell of the other apps.


@action("change their password", agent=False, limited=True)
def change_own_password(new_password: str, *, by: Actor) -> Staff:
    return _set_password(find(by.name), new_password)


@action("change their e-mail address", agent=False, limited=True)
def change_own_email(email: str, *, by: Actor) -> Staff:
    return _set_email(find(by.name), email)


def lock_other(name: str, by: Actor) -> Staff:
    """Lock, for the caller's transaction, someone else whom `by` may manage."""
    person = _lock(name, by)
    if person.username == by.name:
        raise Refusal("That is you. Change your own login under My account.")
    return person


def _lock(name: str, by: Actor) -> Staff:
    person = Staff.objects.select_for_update().get(pk=find(name).pk)
    _require_authority(by, StaffRole(person.role))
    return person


def _manager_of(role: StaffRole) -> StaffRole:
    return StaffRole.OWNER if role.reaches(StaffRole.ADMIN) else StaffRole.ADMIN


def _require_authority(by: Actor, role: StaffRole) -> None:
    by.require(_manager_of(role), f"manage {role}s")


def _set_password(person: Staff, password: str) -> Staff:
    """It also ends the person's sessions, their links and any pause on their logins."""
    with transaction.atomic(using=Database.CONSOLE.alias):
        _save(person, password, only=["password"])
        person.links.all().delete()
        unlock(username=person.username.lower())
        revocation.warn_of_survivors(person)
    return person


def _set_email(person: Staff, email: str) -> Staff:
    """Links that went to the old address stop working."""
    if email != person.email:
        with transaction.atomic(using=Database.CONSOLE.alias):
            person.email = email
            _save(person, None, only=["email"])
            person.links.all().delete()
    return person


def _save(person: Staff, password: str | None, *, only: list[str] | None = None) -> None:
    try:
        if password is not None:
            validate_password(password, person)
            person.set_password(password)
        person.full_clean()
    except ValidationError as error:
        at_fault = next(iter(getattr(error, "error_dict", ["new_password"])))
        raise InvalidInput(error.messages[0], field=at_fault.removeprefix("user")) from error
    person.save(update_fields=only)


# Invitations and resets


@action("manage staff", role=StaffRole.ADMIN, agent=False)
def invite_staff(
    name: str, role: StaffRole, email: str = "", apps: AppNames | None = None, *, by: Actor
) -> IssuedLink:
    with transaction.atomic(using=Database.CONSOLE.alias):
        person = add_staff(name, role, None, email, apps, by=by)
        issued = _issue(person, LinkPurpose.INVITATION, by)
    return _mail(issued)


@action("manage staff", role=StaffRole.ADMIN, agent=False)
def reset_password(name: str, *, by: Actor) -> IssuedLink:
    """A link in place of all earlier ones. The old password works until it is used."""
    with transaction.atomic(using=Database.CONSOLE.alias):
        person = lock_other(name, by)
        if not person.is_active:
            raise Refusal(f"{person} is switched off. Let them log in again first.")
        person.links.all().delete()
        purpose = LinkPurpose.RESET if person.has_usable_password() else LinkPurpose.INVITATION
        issued = _issue(person, purpose, by)
    return _mail(issued)


def find_link(token: str) -> Link:
    link = _live_links().filter(digest=digest_of(token)).select_related("person").first()
    if link is None:
        raise NotFound(
            "This link has been used, has expired, was replaced or is cut short. "
            "Ask an admin for a new one."
        )
    return link


def redeem_link(token: str, password: str) -> Staff:
    """Set the password. The person's device stays, so a link alone opens no guarded account."""
    with transaction.atomic(using=Database.CONSOLE.alias):
        person = Staff.objects.select_for_update().get(pk=find_link(token).person_id)
        link = find_link(token)  # Whoever held the lock may have used or withdrawn it.
        if link.purpose == LinkPurpose.RESET:
            _revoke_made_by(person, "has had their password reset")
        return _set_password(person, password)


def sends_mail() -> bool:
    return mail.current_server() is not None


def ask_for_reset(name_or_email: str, *, address: str) -> None:
    """Look nobody up here, so that the time that it takes does not tell who exists."""
    from django_q.tasks import async_task  # Slow to load, and commands never get here.

    recent = ResetRequest.objects.filter(created_at__gt=timezone.now() - WINDOW)
    from_there = recent.filter(address=address)
    if from_there.count() >= MAX_FROM_AN_ADDRESS or recent.count() >= MAX_IN_ALL:
        raise Refusal("There have been too many requests. Try again in an hour, or ask an admin.")
    with transaction.atomic(using=Database.CONSOLE.alias):
        ResetRequest.objects.create(address=address)
        async_task(mail_reset, name_or_email)


def mail_reset(name_or_email: str) -> None:
    typed = Staff.normalize_username(name_or_email)
    named = Staff.objects.filter(Q(username__iexact=typed) | Q(email__iexact=typed))
    for person in named.filter(is_active=True).exclude(email=""):
        sent = _live_links().filter(person=person, purpose=LinkPurpose.FORGOTTEN)
        # An invitation that has run out must not be renewable by whoever it was sent to.
        if not person.has_usable_password() or sent.count() >= MAX_FOR_A_PERSON:
            continue
        issued = _mail(_issue(person, LinkPurpose.FORGOTTEN, SCHEDULER))
        if issued.fault:
            issued.link.delete()
            notifications.notify(
                f"A password reset for {person} could not be mailed",
                issued.fault,
                headline="A password reset could not be mailed",
                link=person.get_absolute_url(),
                key=f"forgotten:{person.pk}:{timezone.now():%F}",
            )


def _live_links() -> QuerySet[Link]:
    return Link.objects.filter(expires_at__gt=timezone.now(), person__is_active=True)


def _issue(person: Staff, purpose: LinkPurpose, by: Actor) -> IssuedLink:
    token = secrets.token_hex(20)
    expires_at = timezone.now() + LIFETIMES[purpose]
    link = Link.objects.create(
        person=person, purpose=purpose, digest=digest_of(token), by=by.name, expires_at=expires_at
    )
    # Browsers send a fragment to no server, so it reaches no log, proxy or Referer header.
    return IssuedLink(link, f"{settings.CONSOLE_URL}{reverse('accounts:link')}#{token}")


def _withdraw_links(person: Staff) -> None:
    """Whoever made a link has seen it, so it lasts only while both people stand as they did."""
    Link.objects.filter(Q(person=person) | Q(by=person.username)).delete()


def _mail(issued: IssuedLink) -> IssuedLink:
    """Mail the link to its person, if there is a mail server and an address."""
    server, link = mail.current_server(), issued.link
    if server is None or not link.person.email:
        return issued
    message = EmailMessage(
        "[Bulkhead] " + ("You are invited" if link.is_invitation else "Choose a new password"),
        render_to_string("accounts/link.txt", {"link": link, "url": issued.url}),
        server.sender,
        [link.person.email],
        headers={"Auto-Submitted": "auto-generated"},
    )
    try:
        server.connect().send_messages([message])
    except (OSError, ValueError) as error:
        route = f"to {link.person.email} through {server.address}"
        fault = f"The link could not be mailed {route}: {str(error).rstrip('.')}."
        return replace(issued, fault=fault)
    return replace(issued, mailed=True)
