"""The agent wrote these, so they are shown as text: a Markdown image would call another host."""

from django.http import HttpRequest, HttpResponse

from apps.console.pages import actor, page, staff_view
from apps.workspace import file_masks, notes, skills


@staff_view()
def of_memory(request: HttpRequest) -> HttpResponse:
    context = {"memory": notes.read_memory(actor(request))}
    return page(request, "workspace/memory.html", "Memory", context)


@staff_view()
def of_progress(request: HttpRequest) -> HttpResponse:
    notes.update_progress()
    text = file_masks.hide(notes.stored_progress(), by=actor(request))
    return page(request, "workspace/progress.html", "Progress", {"text": text})


@staff_view()
def of_skills(request: HttpRequest) -> HttpResponse:
    return page(request, "workspace/skills.html", "Skills", {"skills": skills.installed()})
