"""The Console's activity feed."""

from typing import Any

from django import forms
from django.http import HttpRequest, HttpResponse
from django.utils import timezone

from apps.agent import activity
from apps.console import pages
from apps.core.errors import NotFound
from apps.store import installation, taint
from apps.store.records import EARLIEST, SessionId
from apps.tables import connections, history

PAGE = 50


class FeedPositionForm(forms.Form):
    before = forms.DateTimeField(required=False)


@pages.staff_view()
def feed(request: HttpRequest) -> HttpResponse:
    position, now = FeedPositionForm(request.GET), timezone.now()
    before = position.is_valid() and position.cleaned_data["before"]
    names, agent = activity.names(), request.GET.get("agent", "")
    if agent and agent not in names:
        raise NotFound("No agent or token has that name.")
    moment = before if before and EARLIEST < before < now else now
    events = activity.before(moment, PAGE, agent, by=pages.actor(request))
    conversations = {event.session for event in events if event.session}
    read = {each: taint.highest(installation.current(), SessionId(each)) for each in conversations}
    with connections.reading() as connection:
        in_effect = history.conversations_in_effect(connection, conversations)
    context = pages.rights(request) | {
        "names": names,
        "agent": agent,
        "in_effect": in_effect,
        "events": [(event, read.get(event.session)) for event in events],
        "older": events[-1].at.isoformat() if len(events) == PAGE else None,
    }
    return pages.page(request, "workspace/activity.html", "Activity", context)


def card(request: HttpRequest) -> dict[str, Any]:
    return {"events": activity.before(timezone.now(), 5, by=pages.actor(request))}
