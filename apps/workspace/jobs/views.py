from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from apps.console.forms import confirmation
from apps.console.pages import actor, page, rights, staff_view
from apps.core.actors import StaffRole
from apps.core.errors import Refusal
from apps.workspace.jobs import actions
from apps.workspace.models import Job

RUNS_SHOWN = 20


@staff_view()
def index(request: HttpRequest) -> HttpResponse:
    context = {"jobs": actions.list_jobs(by=actor(request))}
    return page(request, "workspace/jobs.html", "The agent's jobs", context)


@staff_view()
def detail(request: HttpRequest, name: str) -> HttpResponse:
    job = Job.named(name)
    context = rights(request) | {
        "job": job,
        "status": actions.status_of(job),
        "runs": actions.read_job_log(name, RUNS_SHOWN, by=actor(request)),
    }
    trail = [("The agent's jobs", reverse("workspace:jobs"))]
    return page(request, "workspace/job.html", job.name, context, trail=trail)


@require_POST
@staff_view(StaffRole.MEMBER)
def act(request: HttpRequest, name: str) -> HttpResponse:
    by = actor(request)
    match request.POST.get("action"):
        case "run":
            actions.run_job(name, by=by)
        case "pause":
            actions.pause_job(name, by=by)
        case "resume":
            actions.resume_job(name, by=by)
        case "remove":
            actions.remove_job(name, by=by, confirm=confirmation(request))
            messages.success(request, f"{name} runs no more, until it is approved again.")
            return redirect("workspace:jobs")
        case _:
            raise Refusal("Choose to run, pause, resume or remove the job.")
    return redirect("workspace:job", name)
