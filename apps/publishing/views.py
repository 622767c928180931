from collections.abc import Iterator
from typing import Any

from django.conf import settings
from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.http import content_disposition_header
from django.views.decorators.clickjacking import xframe_options_sameorigin
from django.views.decorators.http import require_POST

from apps.bridge import outage
from apps.console import work
from apps.console.approvals.models import Request
from apps.console.approvals.views import start_check
from apps.console.forms import confirmation, refusals_shown_on
from apps.console.pages import actor, page, rights, staff_view
from apps.console.search import Found
from apps.core import schedules
from apps.core.actors import Actor, StaffRole
from apps.core.errors import NotFound, Refusal
from apps.core.progress import Progress
from apps.publishing import (
    actions,
    diffs,
    drafts,
    page_requests,
    publications,
    refreshes,
    visibility,
)
from apps.publishing.dashboards import actions as dashboards
from apps.publishing.dashboards.source import is_dashboard
from apps.publishing.forms import EditorForm, ScheduleForm
from apps.publishing.models import Delivery, Draft, Publication, Revision
from apps.publishing.page_requests import KINDS, RollbackSource
from apps.publishing.rendered_pages import RenderedPages
from apps.site import pages
from apps.site.models import LivePage, Site
from apps.workspace.code_apps import hosting


@staff_view()
def index(request: HttpRequest) -> HttpResponse:
    context = {
        "listed": Paginator(Publication.objects.all(), 100).get_page(request.GET.get("page")),
        "drafts": Draft.objects.defer("text"),
        "waiting": Request.objects.inbox().filter(kind__in=KINDS).count(),
        "backlog": Delivery.objects.all(),
        "site_is_off": publications.site_is_off(),
        **rights(request),
    }
    return page(request, "publishing/index.html", "Pages", context)


@staff_view()
def show(request: HttpRequest, slug: str, form: ScheduleForm | None = None) -> HttpResponse:
    publication = Publication.objects.named(slug)
    initial = {"schedule": schedules.as_typed(publication.schedule)}
    context = {
        "publication": publication,
        "url": publications.address_of(publication),
        "listed": Paginator(publication.revisions.all(), 25).get_page(request.GET.get("page")),
        "waiting": page_requests.waiting_requests(publication.slug),
        "backlog": publication.deliveries.all(),
        "form": form or ScheduleForm(initial=initial),
        "next_refresh": refreshes.next_refresh(publication),
        "site_is_off": publications.site_is_off(),
        **rights(request),
    }
    trail = [("Pages", reverse("publishing:index"))]
    return page(request, "publishing/page.html", publication.title, context, trail=trail)


@staff_view()
def revision(request: HttpRequest, slug: str, number: int) -> HttpResponse:
    publication, by = Publication.objects.named(slug), actor(request)
    shown, found = publications.load_revision(publication, number), publication.revision(number)
    before = publication.revisions.filter(number__lt=number).first()
    if before and visibility.why_revision_is_withheld(before, by=by):
        before = None
    earlier = publications.load_revision(publication, before.number) if before else None
    context = {
        "publication": publication,
        "revision": found,
        "details": shown,
        "withheld": visibility.why_revision_is_withheld(found, by=by),
        "before": before,
        "differences": diffs.between(earlier, shown) if earlier else [],
        "site_is_off": publications.site_is_off(),
        **rights(request),
    }
    trail = [("Pages", reverse("publishing:index")), (slug, publication.get_absolute_url())]
    return page(request, "publishing/revision.html", f"Revision {number}", context, trail=trail)


@require_POST
@staff_view(StaffRole.ADMIN)
def schedule(request: HttpRequest, slug: str) -> HttpResponseBase:
    if (form := ScheduleForm(request.POST)).is_valid():
        with refusals_shown_on(form):
            publication = refreshes.schedule_page(slug, **form.cleaned_data, by=actor(request))
            words = schedules.describe(publication.schedule)
            messages.success(
                request, f"It is refreshed {words}." if words else "The schedule is off."
            )
            return redirect(publication)
    return show(request, slug, form)


@require_POST
@staff_view(StaffRole.MEMBER)
def refresh(request: HttpRequest, slug: str) -> HttpResponse:
    back, by = publications.require_live(slug).get_absolute_url(), actor(request)
    return redirect(work.start(f"Refresh {slug}", run_refresh, by=by, retry_url=back, slug=slug))


def run_refresh(*, by: Actor, progress: Progress, slug: str) -> work.WorkResult:
    progress("Running the reports", 0, 0)
    outcome = refreshes.refresh_page(slug, by=by)
    if outcome.request:
        return work.WorkResult(
            "The refresh waits for approval.", outcome.request.get_absolute_url()
        )
    return work.WorkResult(outcome.message, reverse("publishing:page", args=[slug]))


@require_POST
@staff_view(StaffRole.MEMBER)
def rollback(request: HttpRequest, slug: str, number: int) -> HttpResponse:
    back, by = Publication.objects.named(slug).get_absolute_url(), actor(request)
    title = f"Check revision {number} of {slug}"
    return redirect(
        work.start(title, check_rollback, by=by, retry_url=back, slug=slug, number=number)
    )


def check_rollback(*, by: Actor, progress: Progress, slug: str, number: int) -> work.WorkResult:
    progress("Checking it against today's labels", 0, 0)
    asked = actions.request_rollback(RollbackSource(slug=slug, revision=number), by=by)
    message = f"Revision {number} is published once it is approved."
    return work.WorkResult(message, asked.get_absolute_url())


@require_POST
@staff_view(StaffRole.ADMIN)
def unpublish(request: HttpRequest, slug: str) -> HttpResponse:
    """Not queued: taking a page down must not wait behind an import."""
    publication = actions.unpublish_page(slug, by=actor(request), confirm=confirmation(request))
    messages.success(request, f"Unpublished {publication}. Restore a revision to bring it back.")
    return redirect(publication)


@require_POST
@staff_view(StaffRole.ADMIN)
def label(request: HttpRequest, pk: int) -> HttpResponse:
    answers = {name: request.POST.get(name, "") for name in request.POST}
    for note in actions.label_for_review(pk, answers, by=actor(request)):
        messages.warning(request, note)
    return redirect(start_check(Request.objects.numbered(pk), by=actor(request)))


@staff_view(StaffRole.MEMBER)
def edit(request: HttpRequest, slug: str = "") -> HttpResponse:
    differences = []
    if request.method != "POST":
        # A review links here with its request's number, to start from the text that was submitted.
        given = request.GET.get("request", "")[:18]
        opened = drafts.open_editor(
            slug, int(given) if given.isdecimal() else None, by=actor(request)
        )
        form = EditorForm(initial={"text": opened.text, "seen": opened.seen.model_dump()})
    elif (form := EditorForm(request.POST, request.FILES)).is_valid():
        with refusals_shown_on(form):
            try:
                return _save(request, form, slug)
            except Refusal as refusal:
                differences = refusal.facts.get("changes", [])
                form.keep(refusal.facts.get("seen"))
                raise
    context = {
        "form": form,
        "differences": differences,
        "draft": Draft.objects.filter(slug=slug).first(),
        "waiting": drafts.waiting_request(slug),
    }
    title, trail = f"Edit {slug}" if slug else "New page", [("Pages", reverse("publishing:index"))]
    return page(request, "publishing/editor.html", title, context, trail=trail)


def _save(request: HttpRequest, form: EditorForm, slug: str) -> HttpResponse:
    by, given = actor(request), form.cleaned_data
    if is_dashboard(drafts.source_of(given["text"])):
        messages.success(request, "With `access: staff` it is a dashboard. Nothing was published.")
        return redirect(dashboards.save_dashboard(given["text"], by=by))
    draft = drafts.save_draft(given["text"], slug, given["seen"] or drafts.NEW, by=by)
    if slug and draft.slug != slug:
        messages.warning(request, f"{draft} is a new page, and {slug} stays as it was.")
    if "save" in request.POST:
        messages.success(request, "The draft is saved. Nothing was published.")
        return redirect(draft)
    title, back = f"Check the page {draft}", draft.get_absolute_url()
    return redirect(
        work.start(title, submit, by=by, retry_url=back, slug=draft.slug, text=draft.text)
    )


def submit(*, by: Actor, progress: Progress, slug: str, text: str) -> work.WorkResult:
    progress("Running the reports", 0, 0)
    asked = drafts.submit_draft(text, slug, by=by)
    message = "Submitted. Nothing is public until it is approved."
    return work.WorkResult(message, asked.get_absolute_url())


@require_POST
@staff_view(StaffRole.MEMBER)
def discard(request: HttpRequest, slug: str) -> HttpResponse:
    drafts.discard_draft(slug, by=actor(request), confirm=confirmation(request))
    messages.success(request, f"Discarded the draft of {slug}.")
    return redirect("publishing:index")


# The agent may have written the page, and this is the Console's origin. So it runs no script,
# and can make the reviewer's browser ask for nothing but static files.
POLICY = (
    "default-src 'none'; style-src {static}; img-src {static}; form-action 'none'; "
    "base-uri 'none'; frame-ancestors 'self'; sandbox allow-same-origin allow-downloads"
)


@xframe_options_sameorigin
@staff_view()
@outage.explained()
def preview(request: HttpRequest, of: str, pk: str, slug: str, name: str = "") -> HttpResponse:
    """A page as visitors would get it. Its links to downloads and to other pages work."""
    rendered = (_of_revision if of == "revision" else _of_request)(int(pk), actor(request))
    copy = next((each for each in rendered.copies if each.slug == slug), None)
    if copy is None or (name and name not in copy.files):
        raise NotFound(f"This {of} has no {slug}/{name}.")
    if name:
        attachment = {"Content-Disposition": content_disposition_header(True, name)}
        return HttpResponse(copy.files[name], "text/csv; charset=utf-8", headers=attachment)
    policy = POLICY.format(static=request.build_absolute_uri(settings.STATIC_URL))
    return HttpResponse(pages.preview(copy), headers={"Content-Security-Policy": policy})


def _of_revision(pk: int, by: Actor) -> RenderedPages:
    if (revision := Revision.objects.filter(pk=pk).first()) is None:
        raise NotFound(f"There is no page in revision {pk}.")
    visibility.require_visible(visibility.why_revision_is_withheld(revision, by=by))
    return RenderedPages.model_validate(revision.rendition)


def _of_request(pk: int, by: Actor) -> RenderedPages:
    asked = Request.objects.filter(pk=pk, kind__in=KINDS).first()
    if asked is None or asked.details is None:
        raise NotFound(f"There is no page in request {pk}.")
    kind = KINDS[asked.kind]
    rendered = kind.details_of(asked)
    visibility.require_visible(kind.why_withheld(rendered, asked, by=by))
    return rendered


def findable(by: Actor) -> Iterator[Found]:
    if not by.is_limited:
        for each in Publication.objects.all():
            yield Found("Page", each.title, each.get_absolute_url(), each.slug)
    if not by.is_limited and by.has(StaffRole.MEMBER):
        for draft in Draft.objects.defer("text"):
            yield Found("Draft", draft.title, draft.get_absolute_url(), draft.slug)


def public_now(request: HttpRequest) -> dict[str, Any]:
    """The Overview's card: the pages and apps that visitors get, and what is on its way."""
    facts = {
        "apps": [app for app in hosting.hosted(settings.HOME).values() if app.surface == "site"],
        "backlog": Delivery.objects.count(),
        "oldest": Delivery.objects.first(),
    }
    with outage.ignored():
        latest = list(LivePage.objects.order_by("-published_at").only("title", "published_at")[:3])
        return facts | {"site": Site.current(), "pages": LivePage.objects.count(), "latest": latest}
    return facts
