"""The agent wrote these, so they are shown as text: a Markdown image would call another host."""

from django.http import HttpRequest, HttpResponse

from apps.console.pages import page, staff_view
from apps.workspace import chronicle, memory, progress, skills


@staff_view()
def of_memory(request: HttpRequest) -> HttpResponse:
    return page(request, "workspace/memory.html", "Memory", {"memory": memory.read()})


@staff_view()
def of_progress(request: HttpRequest) -> HttpResponse:
    chronicle.catch_up()
    return page(request, "workspace/progress.html", "Progress", {"text": progress.latest()})


@staff_view()
def of_skills(request: HttpRequest) -> HttpResponse:
    return page(request, "workspace/skills.html", "Skills", {"skills": skills.installed()})
