from django.contrib import messages
from django.core.paginator import Paginator
from django.db.models import Max
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from apps.bridge import moderation
from apps.bridge.models import Status
from apps.bridge.views import outage
from apps.bridge.views.forms import DecisionForm, FilterForm, ReplyForm
from apps.console.forms import refusals_shown_on
from apps.console.pages import actor, page, staff_view
from apps.core.actors import StaffRole
from apps.core.text import counted
from apps.site import replies
from apps.site.changes import wait_until_visible
from apps.site.models import Page, Site

PER_PAGE = 100


@staff_view()
@outage.explained()
def queue(request: HttpRequest) -> HttpResponse:
    status, search = FilterForm(request.GET).chosen
    found = moderation.find(status, search)
    context = {
        "status": status,
        "search": search,
        "counts": moderation.counts().items(),
        "last": found.aggregate(last=Max("id"))["last"],
        "entries": Paginator(found, PER_PAGE).get_page(request.GET.get("page")),
        "may_moderate": actor(request).has(StaffRole.MEMBER),
        "public_url": Site.current().url,
    }
    return page(request, "bridge/comments.html", "Comments", context)


@require_POST
@staff_view(StaffRole.MEMBER)
@outage.explained()
def decide(request: HttpRequest) -> HttpResponse:
    form = DecisionForm(request.POST)
    if form.is_valid():
        entries, decision = form.verdict
        changed = moderation.decide(entries, decision, by=actor(request))
        wait_until_visible()
        messages.success(request, f"{decision.label} {counted(changed, 'comment')}.")
    else:
        messages.warning(request, "Nothing was changed. Tick the comments that you mean.")
    status, search = form.chosen
    return redirect(reverse("bridge:comments", query={"status": status, "search": search}))


@staff_view(StaffRole.MEMBER)
def write(request: HttpRequest) -> HttpResponse:
    form = ReplyForm(request.POST or None, initial={"page": request.GET.get("page")})
    if form.is_valid():
        with refusals_shown_on(form), outage.explained():
            slug, entry = form.cleaned_data["page"].slug, form.entry
            replies.queue(slug, entry["body"], author=entry["author"], by=actor(request))
            messages.success(request, "Your comment waits for an admin to approve it.")
            return redirect("bridge:comments")
    context = {"form": form, "possible": Page.objects.filter(comments=True).exists()}
    trail = [("Comments", reverse("bridge:comments"))]
    return page(request, "bridge/write.html", "Write a comment", context, trail=trail)


def waiting(request: HttpRequest) -> int:
    with outage.ignored():
        return moderation.find(Status.PENDING).count()
    return 0
