from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from apps.console import job_switches
from apps.console.pages import actor, page, rights, staff_view
from apps.core.actors import StaffRole
from apps.core.errors import Refusal
from apps.workspace.jobs import runs, scheduling
from apps.workspace.models import Job

RUNS_SHOWN = 20


@staff_view()
def index(request: HttpRequest) -> HttpResponse:
    found = [scheduling.standing(job) for job in Job.objects.order_by("name")]
    return page(request, "workspace/jobs.html", "The agent's jobs", {"standings": found})


@staff_view()
def detail(request: HttpRequest, name: str) -> HttpResponse:
    job = Job.named(name)
    context = {
        "standing": scheduling.standing(job),
        "runs": runs.with_output(runs.latest(job.name, RUNS_SHOWN), by=actor(request)),
        **rights(request),
    }
    trail = [("The agent's jobs", reverse("workspace:jobs"))]
    return page(request, "workspace/job.html", job.name, context, trail=trail)


@require_POST
@staff_view(StaffRole.MEMBER)
def act(request: HttpRequest, name: str) -> HttpResponse:
    job, by = Job.named(name), actor(request)
    match request.POST.get("action"):
        case "run":
            scheduling.run_now(job, by=by)
        case "pause" | "resume" as action:
            job_switches.turn(job.key, on=action == "resume", by=by)
        case "remove":
            scheduling.remove(job, by=by)
            messages.success(request, f"{name} runs no more, until it is approved again.")
            return redirect("workspace:jobs")
        case _:
            raise Refusal("Choose to run, pause, resume or remove the job.")
    return redirect("workspace:job", name)
