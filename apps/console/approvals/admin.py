from django.http import HttpRequest
from django.urls import path

from apps.console import navigation, pages
from apps.console.approvals import views
from apps.console.approvals.models import Request
from apps.console.navigation import Entry, Section


def _waiting(request: HttpRequest) -> int:
    return Request.objects.waiting_for(pages.actor(request)).count()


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
navigation.add(Entry(Section.TOP, 5, "Inbox", "inbox", "approvals:inbox", waiting=_waiting))
