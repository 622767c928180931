from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.urls import reverse
from django.views.decorators.http import require_POST

from apps.console import work
from apps.console.approvals import workflow
from apps.console.approvals.models import Request
from apps.console.forms import refusals_shown_on
from apps.console.pages import actor, page, staff_view
from apps.core.actors import Actor, StaffRole
from apps.core.errors import NotFound
from apps.core.progress import Progress
from apps.publishing import drafts, visibility
from apps.publishing.models import Draft, Publication
from apps.publishing.page_requests import PUBLISH
from apps.publishing.views.forms import EditorForm


@staff_view(StaffRole.MEMBER)
def edit(request: HttpRequest, slug: str = "") -> HttpResponse:
    if request.method != "POST":
        form = EditorForm(initial=_initial(request, slug))
    elif (form := EditorForm(request.POST, request.FILES)).is_valid():
        with refusals_shown_on(form):
            return _save(request, form, slug)
    context = {
        "form": form,
        "draft": Draft.objects.filter(slug=slug).first(),
        "publication": Publication.objects.filter(slug=slug).first(),
    }
    title, trail = f"Edit {slug}" if slug else "New page", [("Pages", reverse("publishing:index"))]
    return page(request, "publishing/editor.html", title, context, trail=trail)


def _initial(request: HttpRequest, slug: str) -> dict[str, str]:
    """A review links here with its request's number, to start from the text that was submitted."""
    by = actor(request)
    if (number := request.GET.get("request", "")).isdecimal():
        asked = Request.objects.numbered(int(number[:18]))
        if asked.kind != PUBLISH.name or not asked.source:
            raise NotFound(f"Request {asked.pk} holds no page.")
        text = drafts.editable(PUBLISH.source_of(asked))
        why_not = visibility.why_text_is_withheld({"": text}, by=by, author=asked.asked_by)
        visibility.require_visible(why_not)
    else:
        text = drafts.text_of(slug, by=by) if slug else render_to_string("publishing/new_page.md")
    return {"text": text, "seen": drafts.fingerprint(text)}


def _save(request: HttpRequest, form: EditorForm, slug: str) -> HttpResponse:
    by, given = actor(request), form.cleaned_data
    draft = drafts.save(given["text"], slug=slug, seen=given["seen"], by=by)
    if "save" in request.POST:
        messages.success(request, "The draft is saved. Nothing was published.")
        return redirect(draft)
    title, back = f"Check the page {draft}", draft.get_absolute_url()
    return redirect(
        work.start(title, submit, by=by, retry_url=back, slug=draft.slug, text=draft.text)
    )


def submit(*, by: Actor, progress: Progress, slug: str, text: str) -> work.Result:
    progress("Running the reports", 0, 0)
    asked = workflow.ask(PUBLISH, drafts.manuscript_of(text, slug), by=by)
    return work.Result(
        "Submitted. Nothing is public until it is approved.", asked.get_absolute_url()
    )


@require_POST
@staff_view(StaffRole.MEMBER)
def discard(request: HttpRequest, slug: str) -> HttpResponse:
    drafts.discard(slug, by=actor(request))
    messages.success(request, f"Discarded the draft of {slug}.")
    return redirect("publishing:index")
