from django.contrib import messages
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import reverse
from django.utils import timezone
from django.views.decorators.http import require_POST

from apps.console import isolation, jobs, navigation, search, work
from apps.console.models import Run, RunState
from apps.console.pages import actor, page, rights, staff_view
from apps.core import schedules
from apps.core.actors import StaffRole


@staff_view(limited=True)
def find(request: HttpRequest) -> HttpResponse:
    """With no words, it lists the screens."""
    by, words = actor(request), request.GET.get("words", "").strip()
    if not words:
        return page(
            request, "console/screens.html", "All screens", {"sections": navigation.screens_for(by)}
        )
    return page(
        request,
        "console/found.html",
        "Search",
        {"words": words, "found": search.find(words, by=by)},
    )


@staff_view(limited=True)
def waiting(request: HttpRequest) -> JsonResponse:
    return JsonResponse(navigation.waiting(request), safe=False)


@staff_view()
def isolation_report(request: HttpRequest) -> HttpResponse:
    return page(request, "console/isolation.html", "Isolation", isolation.status())


@require_POST
@staff_view(StaffRole.MEMBER)
def verify_now(request: HttpRequest) -> HttpResponse:
    by, back = actor(request), reverse("console:isolation")
    verify = isolation.verify_on_demand
    return redirect(work.start(isolation.TITLE, verify, by=by, retry_url=back, job=isolation.JOB))


@staff_view()
def scheduled_jobs(request: HttpRequest) -> HttpResponse:
    latest = Run.objects.exclude(job="").order_by("job", "-pk").defer("output").distinct("job")
    last = {run.job: run for run in latest}
    last_failed = {run.job: run for run in latest.filter(state=RunState.FAILED)}
    now = timezone.now()
    rows = [
        (
            job,
            jobs.is_on(key),
            last.get(key),
            last_failed.get(key),
            *schedules.next_slots(job.cron, job.zone, now),
        )
        for key, job in jobs.all_jobs().items()
    ]
    return page(request, "console/jobs.html", "Scheduled jobs", {"rows": rows} | rights(request))


@require_POST
@staff_view(StaffRole.ADMIN)
def switch_job(request: HttpRequest) -> HttpResponse:
    jobs.switch_job(request.POST.get("job", ""), "on" in request.POST, by=actor(request))
    return redirect("console:jobs")


@staff_view(limited=True)
def work_progress(request: HttpRequest, pk: int) -> HttpResponse:
    by = actor(request)
    watched = get_object_or_404(Run.objects.visible_to(by), pk=pk)
    may_read = by.has(StaffRole.ADMIN) or by.has(StaffRole(watched.rank))
    # A script can read every column.
    if not (by.has(StaffRole.ADMIN) if watched.is_delegated else may_read):
        watched.output = ""
    if watched.message and not may_read:
        watched.message = f"What {watched.by} was told may quote values that are masked for you."
    # The card's script must not use up the message that is meant for the next page.
    if watched.state == RunState.DONE and watched.next_url and "X-Progress" not in request.headers:
        if watched.message:
            messages.success(request, watched.message)
        return redirect(watched.next_url)
    return page(request, "console/work.html", watched.title, {"work": watched})
