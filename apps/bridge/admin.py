"""The Console's pages for comments."""

from collections.abc import Iterator
from typing import Any

from django import forms
from django.contrib import admin, messages
from django.db.models import Count, QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.urls import reverse
from django.views.decorators.http import require_POST

from apps.bridge import comments, outage
from apps.bridge.forms import CommentForm
from apps.bridge.models import Comment, CommentStatus
from apps.console.forms import confirmation, refusals_shown_on
from apps.console.model_admin import ConsoleModelAdmin, ticked
from apps.console.pages import actor, page, rights, staff_view
from apps.core.actors import StaffRole
from apps.core.errors import Outdated
from apps.core.text import counted
from apps.site import actions
from apps.site.models import LivePage, Site
from apps.site.pages import wait_until_visible


def _status(request: HttpRequest) -> CommentStatus:
    asked = request.GET.get("status")
    return next((each for each in CommentStatus if each == asked), CommentStatus.PENDING)


class CommentStatusFilter(admin.SimpleListFilter):
    """Only the tabs. A list always has one status, by which `get_queryset` has filtered."""

    title = parameter_name = "status"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        counts = dict(Comment.objects.values_list("status").annotate(Count("id")))
        return [(each, f"{each.label} ({counts.get(each, 0):,})") for each in CommentStatus]

    def value(self) -> str:
        return _status(self.request)

    def choices(self, changelist: Any) -> Iterator[Any]:
        _, *without_all = super().choices(changelist)
        return iter(without_all)

    def queryset(self, request: HttpRequest, queryset: QuerySet[Any]) -> None:
        return None


class CommentAdmin(ConsoleModelAdmin):
    model = Comment
    title = "Comments"
    change_list_template = "bridge/comments.html"
    list_display = ["comment"]
    list_filter = [CommentStatusFilter]
    list_per_page = 100
    search_fields = ["body"]
    search_help_text = "Slug, name or words"
    actions = ["approve", "reject"]

    @outage.explained()
    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        self.site_url = Site.current().url
        return super().changelist_view(request, extra_context | {"status": _status(request)})

    def get_queryset(self, request: HttpRequest) -> QuerySet[Comment]:
        return comments.list_comments(_status(request), by=actor(request))

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> Any:
        return comments.list_comments(_status(request), search_term, by=actor(request)), False

    def get_actions(self, request: HttpRequest) -> dict[str, Any]:
        done = {"approved": "approve", "rejected": "reject"}.get(_status(request))
        return {name: each for name, each in super().get_actions(request).items() if name != done}

    def comment(self, comment: Comment) -> str:
        context = {"comment": comment, "site_url": self.site_url} | rights(self.request)
        return render_to_string("bridge/comment.html", context)

    def approve(self, request: HttpRequest, queryset: QuerySet[Comment]) -> None:
        self._decide(request, CommentStatus.APPROVED)

    def reject(self, request: HttpRequest, queryset: QuerySet[Comment]) -> None:
        self._decide(request, CommentStatus.REJECTED)

    def _decide(self, request: HttpRequest, status: CommentStatus) -> None:
        ids, shown_as = ticked(request, Comment), _status(request)
        try:
            changed = comments.decide_comments(ids, status, shown_as, by=actor(request))
        except Outdated as refusal:
            messages.warning(request, str(refusal))
        else:
            wait_until_visible()
            messages.success(request, f"{status.label} {counted(changed, 'comment')}.")


@require_POST
@staff_view(StaffRole.MEMBER)
@outage.explained()
def reject_all(request: HttpRequest) -> HttpResponse:
    sent: Any = {name: request.POST.get(name, "").replace("\0", "") for name in ("search", "up_to")}
    changed = comments.reject_all_comments(**sent, by=actor(request), confirm=confirmation(request))
    messages.success(request, f"Rejected {counted(changed, 'comment')}.")
    return redirect("bridge:comments")


class ReplyForm(CommentForm):
    page = forms.ModelChoiceField(
        LivePage.objects.filter(comments=True).only("slug").order_by("slug"), empty_label=None
    )
    email = None  # type: ignore[assignment]
    field_order = ["page"]


@staff_view(StaffRole.MEMBER)
def write(request: HttpRequest) -> HttpResponse:
    form = ReplyForm(request.POST or None, initial={"page": request.GET.get("page")})
    if form.is_valid():
        with refusals_shown_on(form), outage.explained():
            slug = form.cleaned_data.pop("page").slug
            actions.add_comment(slug, **form.cleaned_data, by=actor(request))
            messages.success(request, "Your comment waits for an admin to approve it.")
            return redirect("bridge:comments")
    context = {"form": form, "possible": LivePage.objects.filter(comments=True).exists()}
    trail = [("Comments", reverse("bridge:comments"))]
    return page(request, "bridge/write.html", "Write a comment", context, trail=trail)


def waiting(request: HttpRequest) -> int:
    with outage.ignored():
        return comments.list_comments(by=actor(request)).count()
    return 0
