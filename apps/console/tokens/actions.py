"""Making, listing and revoking the tokens of named agents and of programs."""

import re
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Annotated

from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from pydantic import Field

from apps.console import staff
from apps.console.accounts.models import digest_of
from apps.console.models import Staff
from apps.console.tokens import revocation
from apps.console.tokens.models import MAX_NAME_LENGTH, Token, new_secret
from apps.core import hints
from apps.core.actions import Confirm, action
from apps.core.actors import OPERATOR, Actor, Clearance, StaffRole
from apps.core.errors import InvalidInput, NotAllowed, NotFound, Refusal
from apps.core.surfaces import Database

DEFAULT_DAYS, MAX_DAYS = 365, 3_650
#: Of one owner's, at a time.
MAX_LIVE = 100
#: The history uses these for someone whose name it does not know.
_STAND_INS = {"console", "someone", "staff"}
_RESERVED_APP = re.compile(r"pg_.*|information_schema|public|bulkhead(_.*)?", re.DOTALL)
_NAME = re.compile(rf"[A-Za-z0-9][\w.-]{{,{MAX_NAME_LENGTH - 1}}}", re.ASCII)
AnyName = Annotated[str, Field(pattern=r"^[^\x00]{0,150}$")]


@dataclass(frozen=True)
class IssuedToken:
    """A new token with its secret, which is stored nowhere."""

    token: Token
    secret: str = field(repr=False)


@action("make a token", role=StaffRole.MEMBER, agent=False, limited=True)
def create_token(
    name: str,
    agent: bool = False,
    read_only: bool = False,
    apps: staff.AppNames | None = None,
    unmasked: Clearance | None = None,
    days: Annotated[int, Field(ge=1, le=MAX_DAYS)] | None = DEFAULT_DAYS,
    owner: AnyName | None = None,
    *,
    by: Actor,
) -> IssuedToken:
    """By default an agent sees only open columns, and a program what its owner sees.

    The name of a token that has ended can be used again, for the same owner and kind.
    """
    if by.is_token:
        raise NotAllowed("A token may not make another, which would outlast it. Use the Console.")
    if name.lower() in _STAND_INS:
        raise InvalidInput(f"The history has its own use for {name}. Choose another.", field="name")
    if not _NAME.fullmatch(name):
        rule = f"letters, digits, dots, hyphens and underscores, at most {MAX_NAME_LENGTH}"
        raise InvalidInput(f"A name has only {rule}, as in ana-claude.", field="name")
    person = _owner(owner or by.name, by)
    rights = person.actor if person else OPERATOR
    for app in apps or ():
        _require_app(app, rights)
    secret = new_secret()
    with transaction.atomic(using=Database.CONSOLE.alias):
        staff.lock_names()
        if Token.objects.live().filter(owner=person).count() >= MAX_LIVE:
            raise Refusal(f"{rights.name} has {MAX_LIVE} tokens. Revoke one that is not used.")
        revocation.withdraw_requests()  # Or those of an expired token would pass to its successor.
        token = Token(
            pk=_reusable(name, person, agent),
            name=name,
            is_agent=agent,
            owner=person,
            apps=apps and sorted(set(apps)),
            read_only=read_only,
            unmasked=_clearance(unmasked, agent, rights, by),
            digest=digest_of(secret),
            created_by=by.name,
            expires_at=timezone.now() + timedelta(days) if days else None,
        )
        token.save()
    return IssuedToken(token, secret)


@action("list tokens", agent=False, limited=True)
def list_tokens(*, by: Actor) -> QuerySet[Token]:
    """Everyone's for an admin, and their own for the others."""
    tokens = Token.objects.all()
    return tokens if by.has(StaffRole.ADMIN) else tokens.filter(owner__username=by.name)


@action("revoke a token", agent=False, limited=True)
def revoke_token(name: AnyName, *, by: Actor, confirm: Confirm) -> Token:
    by.require_writable("revoke a token")
    token = list_tokens(by=by).filter(name__iexact=name).first()
    if token is None:
        raise NotFound(f"There is no token {name} to revoke. See {hints.command('token list')}.")
    if token.revoked_at is None:
        confirm(
            f"Revoke {token}? Whatever uses it stops working at once, and its waiting requests "
            "are withdrawn. The changes that it has made stay.",
            token.digest,
        )
        revocation.revoke(Token.objects.filter(digest=token.digest))
        token.refresh_from_db()
    return token


def _owner(name: str, by: Actor) -> Staff | None:
    if name.lower() != by.name.lower():
        by.require(StaffRole.ADMIN, "make a token for someone else")
    if name == by.name == OPERATOR.name:
        return None
    person = staff.find(name)
    if person.username != by.name and StaffRole(person.role) not in staff.roles_managed(by):
        raise NotAllowed(f"Only {person} or an owner may make a token for them.", field="owner")
    if not person.is_active:
        raise InvalidInput(f"{person} is switched off, so cannot own a token.", field="owner")
    return person


def _require_app(app: str, owner: Actor) -> None:
    if _RESERVED_APP.fullmatch(app):
        raise InvalidInput(f"{app} is not an app: the name is reserved.", field="apps")
    if not owner.may_use(app):
        raise NotAllowed(f"{owner.name} may not use {app}, so nor may their token.", field="apps")


def _clearance(wanted: Clearance | None, is_agent: bool, owner: Actor, by: Actor) -> Clearance:
    if wanted is None:
        return Clearance.INTERNAL if is_agent else owner.clearance
    if is_agent and wanted is Clearance.RESTRICTED:
        raise InvalidInput("No agent is shown restricted columns.", field="unmasked")
    if is_agent and wanted is Clearance.CONFIDENTIAL and not by.has(StaffRole.ADMIN):
        raise NotAllowed(
            "Only an admin may show confidential columns to an agent.", field="unmasked"
        )
    if not owner.clearance.reaches(wanted):
        too_much = f"{owner.name} does not see {wanted} columns, so nor may their token."
        raise NotAllowed(too_much, field="unmasked")
    return wanted


def _reusable(name: str, owner: Staff | None, is_agent: bool) -> int | None:
    """The key of the ended token whose name the new one may take, if there is one."""
    old = Token.objects.filter(name__iexact=name).first()
    if old and (old.name, old.owner, old.is_agent) == (name, owner, is_agent):
        if old.state != "active":
            return old.pk
        again = f"Revoke it first with {hints.command('token revoke', name)}, or choose another."
        raise InvalidInput(f"{name} is in use. {again}", code="taken", field="name")
    staff.require_free(name)
    return None
