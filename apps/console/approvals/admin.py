from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import path

from apps.console import navigation, overview, pages
from apps.console.approvals import views
from apps.console.approvals.models import Request
from apps.console.navigation import Entry, Section
from apps.core.actors import Rank


def _waiting(request: HttpRequest) -> QuerySet[Request]:
    """All of the inbox for those who decide, and their own requests for the others."""
    by, inbox = pages.actor(request), Request.objects.inbox()
    return inbox if by.has(Rank.ADMIN) else inbox.filter(asked_by=by.name)


@overview.card("approvals/card.html", position=1)
def waiting_card(request: HttpRequest) -> dict[str, Any]:
    waiting, decides = _waiting(request), pages.actor(request).has(Rank.ADMIN)
    return {"count": waiting.count(), "oldest": waiting.order_by("pk")[:4], "decides": decides}


pages.mount(
    "inbox/",
    "approvals",
    [
        path("", views.inbox, name="inbox"),
        path("decided/", views.inbox, {"decided": True}, name="decided"),
        path("<int:pk>/", views.review, name="review"),
        path("<int:pk>/reject/", views.reject, name="reject"),
        path("<int:pk>/check/", views.check, name="check"),
    ],
)
navigation.add(
    Entry(
        Section.TOP, 5, "Inbox", "inbox", "approvals:inbox", waiting=lambda r: _waiting(r).count()
    )
)
