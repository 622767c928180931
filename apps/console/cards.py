"""The Overview's cards that belong to no one feature."""

from datetime import datetime
from typing import Any

from django.conf import settings
from django.db.models import Count, Max, QuerySet
from django.http import HttpRequest
from django.utils import timezone

from apps.bridge import outage
from apps.bridge.models import Comment, CommentStatus
from apps.console import isolation, jobs, pages
from apps.console.approvals.models import Request
from apps.console.models import Run, RunState
from apps.core.actors import StaffRole
from apps.core.errors import Refusal
from apps.stack import supervision
from apps.stack.maintenance import as_operator
from apps.store import views as store_views

SERVICES_SECONDS = 5


def services_card(request: HttpRequest) -> dict[str, Any]:
    """Shown only when one is down, since what the other cards promise then does not happen."""
    try:
        states = as_operator(supervision.states, seconds=SERVICES_SECONDS)(settings.HOME)
    except Refusal:
        return {"is_unknown": True}
    return {"down": {name: state for name, state in states.items() if state != "running"}}


def isolation_card(request: HttpRequest) -> dict[str, Any]:
    return isolation.status()


@pages.open_to_limited
def waiting_card(request: HttpRequest) -> dict[str, Any]:
    """What this person may decide. Those who decide no requests see their own, apart."""
    by = pages.actor(request)
    requests = Request.objects.waiting_for(by)
    pending, comments = Comment.objects.filter(status=CommentStatus.PENDING), None
    if not by.has(StaffRole.ADMIN):
        pending = pending.filter(queued_by="")
    with outage.ignored():
        comments = pending.count() if by.has(StaffRole.MEMBER) and not by.is_limited else 0
    return pages.rights(request) | {
        "to_decide": requests.count() if by.has(StaffRole.ADMIN) else 0,
        "oldest": requests.order_by("pk")[:4],
        "comments": comments,
        "notices": store_views.unread(request),
    }


@pages.open_to_limited
def failures_card(request: HttpRequest) -> dict[str, Any]:
    """One line for each job or piece of work, however often it failed."""
    by, now = pages.actor(request), timezone.now()
    work = _failures(Run.objects.visible_to(by).filter(slot=None), "title", now)
    if by.is_limited:
        return {"work": work, "is_limited": True}
    runs = _failures(Run.objects.exclude(slot=None), "job", now)
    titles = {key: job.title for key, job in jobs.all_jobs().items()}
    return {
        "overdue": list(jobs.overdue(now)),
        "jobs": [{**each, "title": titles.get(each["job"], each["job"])} for each in runs],
        "work": work,
    }


def _failures(runs: QuerySet[Any], name: str, now: datetime) -> list[dict[str, Any]]:
    failed = runs.filter(state=RunState.FAILED, finished_at__gt=now - jobs.FAILURES_KEPT)
    totals = failed.values(name).annotate(times=Count("pk"), last=Max("finished_at"), id=Max("pk"))
    return list(totals.order_by("-last"))
