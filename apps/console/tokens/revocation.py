"""The end of a token: what goes with it, and the warning before it expires."""

from datetime import timedelta

from django.db import transaction
from django.db.models import F, QuerySet
from django.urls import reverse
from django.utils import timezone

from apps.console.approvals import workflow
from apps.console.approvals.models import Request
from apps.console.tokens.models import Token
from apps.core.surfaces import Database
from apps.store import notifications

WARNING = timedelta(days=7)
#: A monthly job counts as a use.
IN_USE = timedelta(days=35)


def revoke(tokens: QuerySet[Token]) -> None:
    with transaction.atomic(using=Database.CONSOLE.alias):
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
        notifications.notify(
            f"The token {token} expires on {timezone.localtime(token.expires_at):%Y-%m-%d}",
            "Whatever uses it stops working then. To go on, revoke it and add it again under the "
            "same name.",
            headline="A token expires within a week",
            link=reverse("tokens:index"),
            to=token.owner.username if token.owner else "",
            key=f"token:{token.pk}:{token.expires_at}",
        )
