from django.contrib import messages
from django.core.paginator import Paginator
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from apps.console import work
from apps.console.approvals import workflow
from apps.console.approvals.models import Request, RequestState
from apps.console.approvals.views import start_check
from apps.console.forms import refusals_shown_on
from apps.console.pages import actor, page, staff_view
from apps.core.actors import Actor, StaffRole
from apps.core.errors import Refusal
from apps.core.progress import Progress
from apps.publishing import diffs, publications, refreshing, reviews, visibility
from apps.publishing.models import Delivery, Draft, Publication
from apps.publishing.page_requests import KINDS, ROLLBACK, Earlier
from apps.publishing.views.forms import LabelsForm, ScheduleForm


@staff_view()
def index(request: HttpRequest) -> HttpResponse:
    context = {
        "listed": Paginator(Publication.objects.all(), 100).get_page(request.GET.get("page")),
        "drafts": Draft.objects.defer("text"),
        "waiting": Request.objects.inbox().filter(kind__in=KINDS).count(),
        "backlog": Delivery.objects.all(),
        "site_is_off": publications.site_is_off(),
        "may_write": actor(request).has(StaffRole.MEMBER),
    }
    return page(request, "publishing/index.html", "Pages", context)


@staff_view()
def show(request: HttpRequest, slug: str, form: ScheduleForm | None = None) -> HttpResponse:
    publication, by = Publication.objects.named(slug), actor(request)
    subjects = [kind.subject(publication.slug) for kind in KINDS.values()]
    context = {
        "publication": publication,
        "url": publications.address_of(publication),
        "listed": Paginator(publication.revisions.all(), 25).get_page(request.GET.get("page")),
        "waiting": Request.objects.inbox().filter(subject__in=subjects),
        "backlog": publication.deliveries.all(),
        "form": form or ScheduleForm(initial={"schedule": publication.schedule}),
        "next_refresh": refreshing.next_refresh(publication),
        "site_is_off": publications.site_is_off(),
        "may_write": by.has(StaffRole.MEMBER),
        "is_admin": by.has(StaffRole.ADMIN),
    }
    trail = [("Pages", reverse("publishing:index"))]
    return page(request, "publishing/page.html", publication.title, context, trail=trail)


@staff_view()
def revision(request: HttpRequest, slug: str, number: int) -> HttpResponse:
    publication, by = Publication.objects.named(slug), actor(request)
    shown, found = publications.rendition_of(publication, number), publication.revision(number)
    before = publication.revisions.filter(number__lt=number).first()
    if before and visibility.why_revision_is_withheld(before, by=by):
        before = None
    earlier = publications.rendition_of(publication, before.number) if before else None
    context = {
        "publication": publication,
        "revision": found,
        "details": shown,
        "withheld": visibility.why_revision_is_withheld(found, by=by),
        "before": before,
        "differences": diffs.between(earlier, shown) if earlier else [],
        "site_is_off": publications.site_is_off(),
        "may_write": by.has(StaffRole.MEMBER),
    }
    trail = [("Pages", reverse("publishing:index")), (slug, publication.get_absolute_url())]
    return page(request, "publishing/revision.html", f"Revision {number}", context, trail=trail)


@require_POST
@staff_view(StaffRole.ADMIN)
def schedule(request: HttpRequest, slug: str) -> HttpResponseBase:
    if (form := ScheduleForm(request.POST)).is_valid():
        with refusals_shown_on(form):
            publication = refreshing.set_schedule(slug, **form.cleaned_data, by=actor(request))
            messages.success(
                request, f"The schedule is {'set' if publication.schedule else 'off'}."
            )
            return redirect(publication)
    return show(request, slug, form)


@require_POST
@staff_view(StaffRole.ADMIN)
def unpublish(request: HttpRequest, slug: str) -> HttpResponse:
    """Not queued: taking a page down must not wait behind an import."""
    publication = publications.unpublish(slug, by=actor(request))
    messages.success(request, f"Unpublished {publication}. Restore a revision to bring it back.")
    return redirect(publication)


@require_POST
@staff_view(StaffRole.MEMBER)
def refresh(request: HttpRequest, slug: str) -> HttpResponse:
    back, by = publications.require_live(slug).get_absolute_url(), actor(request)
    return redirect(work.start(f"Refresh {slug}", run_refresh, by=by, retry_url=back, slug=slug))


def run_refresh(*, by: Actor, progress: Progress, slug: str) -> work.Result:
    progress("Running the reports", 0, 0)
    outcome = refreshing.refresh(slug, by=by)
    if outcome.request:
        return work.Result("The refresh waits for approval.", outcome.request.get_absolute_url())
    return work.Result(outcome.message, reverse("publishing:page", args=[slug]))


@require_POST
@staff_view(StaffRole.MEMBER)
def rollback(request: HttpRequest, slug: str, number: int) -> HttpResponse:
    back, by = Publication.objects.named(slug).get_absolute_url(), actor(request)
    title = f"Check revision {number} of {slug}"
    return redirect(work.start(title, ask_back, by=by, retry_url=back, slug=slug, number=number))


def ask_back(*, by: Actor, progress: Progress, slug: str, number: int) -> work.Result:
    progress("Checking it against today's labels", 0, 0)
    asked = workflow.ask(ROLLBACK, Earlier(slug=slug, revision=number), by=by)
    return work.Result(
        f"Revision {number} is published once it is approved.", asked.get_absolute_url()
    )


@require_POST
@staff_view(StaffRole.ADMIN)
def label(request: HttpRequest, pk: int) -> HttpResponse:
    asked, by = Request.objects.numbered(pk), actor(request)
    if asked.state != RequestState.HELD or asked.kind not in KINDS:
        raise Refusal(f"Request {pk} waits for no labels.")
    form = LabelsForm(KINDS[asked.kind].details_of(asked).unlabelled, request.POST)
    if not form.is_valid():
        raise Refusal(f"Choose a label for {', '.join(form.errors)}.")
    for note in reviews.label(form.cleaned_data, by=by):
        messages.warning(request, note)
    return redirect(start_check(asked, by=by))
