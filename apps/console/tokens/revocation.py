"""The end of a token: what goes with it, and what its owner is told."""

from datetime import timedelta

from django.db import transaction
from django.db.models import F, QuerySet
from django.urls import reverse
from django.utils import timezone

from apps.console.approvals import workflow
from apps.console.approvals.models import Request
from apps.console.models import Staff
from apps.console.tokens.models import Token
from apps.core.surfaces import Database
from apps.store import notifications

WARNING = timedelta(days=7)
#: A monthly job counts as a use.
IN_USE = timedelta(days=35)


def revoke(tokens: QuerySet[Token], why: str = "") -> None:
    """Give `why` where an owner would not expect it. Each then gets it as a notice."""
    with transaction.atomic(using=Database.CONSOLE.alias):
        if why:
            for token in Token.objects.live().filter(pk__in=tokens):
                _tell_owner(token, f"The token {token} was revoked", why, "A token was revoked")
        tokens.filter(revoked_at=None).update(revoked_at=timezone.now())
        withdraw_requests()


def withdraw_requests() -> None:
    """Those of every token that has ended. Meanwhile, none of them can be approved."""
    ended = Token.objects.exclude(pk__in=Token.objects.live())
    for request in Request.objects.inbox().filter(asked_by__in=ended.values("name")):
        why = f"The token {request.asked_by} has ended."
        workflow.withdraw(request.subject, why, before=request.pk + 1)


def warn_of_expiry() -> None:
    """Once for each token in use. One that was made for a few days needs no warning."""
    now = timezone.now()
    due = Token.objects.live().filter(expires_at__lt=now + WARNING, last_used_at__gt=now - IN_USE)
    for token in due.filter(expires_at__gt=F("created_at") + WARNING):
        _tell_owner(
            token,
            f"The token {token} expires on {timezone.localtime(token.expires_at):%Y-%m-%d}",
            "Whatever uses it stops working then. To go on, revoke it and add it again under the "
            "same name. If it was connected with a login, log in again from its client.",
            "A token expires within a week",
            key=f"token:{token.pk}:{token.expires_at}",
        )


def warn_of_survivors(person: Staff) -> None:
    """After a new password, since whoever had the old one may have made a token."""
    made = Token.objects.live().filter(created_by=person.username)
    if names := ", ".join(token.name for token in made):
        notifications.notify(
            "The tokens that you made still work after your new password",
            f"Revoke any that you do not know: {names}.",
            headline="Your tokens still work after your new password",
            link=reverse("tokens:index"),
            to=person.username,
        )


def _tell_owner(token: Token, title: str, body: str, headline: str, key: str | None = None) -> None:
    """The admins hear of the operator's."""
    to = token.owner.username if token.owner else ""
    link = reverse("tokens:index")
    notifications.notify(title, body, headline=headline, link=link, to=to, key=key)
