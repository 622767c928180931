"""What has been changed, by any client, and taking it back.

An undo or a rewind is previewed first, and a worker then does what the preview showed.
"""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any

from django import forms
from django.contrib import messages
from django.core import signing
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils import timezone

from apps.console import work
from apps.console.forms import confirmation
from apps.console.pages import actor, page, rights, staff_view
from apps.core.actors import Actor, StaffRole
from apps.core.errors import Refusal
from apps.core.progress import Progress
from apps.tables import catalog, connections, diffs, erasing, history, masks, middleware, queries
from apps.tables.masks.reading import mask_of
from apps.tables.names import TableName
from apps.tables.undo import Undone, rewind
from apps.tables.undo import undo as undo_change
from apps.tables.views import frame

PAGE = 50

#: Of each table, in a preview.
ROWS = 50
#: A preview of more rows than this is worked out by django-q2, and has only their counts.
MAX_AT_ONCE = 50_000
#: The counts come back in an address, which is short.
MAX_LINES = 20

#: What to take back: `change`, or `conversation`, or `app` with `to` or `at`. It is JSON.
UndoTarget = dict[str, Any]


class RewindForm(forms.Form):
    app = forms.ChoiceField()
    at = forms.DateTimeField(
        label="Back to",
        required=False,
        widget=forms.DateTimeInput({"type": "datetime-local", "step": 1}, "%Y-%m-%dT%H:%M:%S"),
    )
    to = forms.IntegerField(required=False, widget=forms.HiddenInput)

    def __init__(self, *args: Any, by: Actor, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        with connections.reading() as connection:
            apps = list(filter(by.may_use, catalog.apps_with_history(connection)))
        self.fields["app"] = forms.ChoiceField(choices=[(app, app) for app in apps])
        self.fields["at"].help_text = f"In {timezone.get_current_timezone_name()}."

    def clean(self) -> None:
        if self.cleaned_data.get("to") is None and not (self.cleaned_data.get("at") or self.errors):
            self.add_error("at", "Choose a time.")

    @property
    def target(self) -> UndoTarget:
        app, to, at = (self.cleaned_data[name] for name in ("app", "to", "at"))
        return {"app": app, "at": at.isoformat()} if to is None else {"app": app, "to": to}


@staff_view(limited=True)
def of_rows(request: HttpRequest) -> HttpResponse:
    conversation = request.GET.get("conversation", "").replace("\0", "") or None
    found = history.list_changes(conversation=conversation, **_next_page(request))
    context = _paged(found) | rights(request) | {"conversation": conversation}
    return page(request, "tables/changes.html", "Changes", context)


@staff_view(limited=True)
def of_table(request: HttpRequest, name: TableName) -> HttpResponse:
    table = queries.describe_table(name, by=actor(request))
    found = history.list_changes(name, **_next_page(request))
    return frame.table_page(request, "tables/changes.html", table, _paged(found))


@staff_view(limited=True)
def of_schemas(request: HttpRequest) -> HttpResponse:
    found = history.list_schema_changes(**_next_page(request))
    return page(request, "tables/schema_changes.html", "Changes", _paged(found))


@staff_view(limited=True)
def detail(request: HttpRequest, change_id: int) -> HttpResponse:
    by, number = actor(request), frame.number(request.GET, "page") or 1
    change = history.show_change(change_id, by=by)
    with connections.reading() as connection:
        apps = history.apps_changed_after(connection, change_id)
        can_take_back = history.conversations_in_effect(connection, {change.conversation} - {""})
    table_id = frame.number(request.GET, "table")
    diff = diffs.show_diff(change_id, PAGE, (number - 1) * PAGE, table_id, by=by)
    context = {
        "change": change,
        "diff": diff,
        "number": number,
        "is_one_table": table_id is not None,
        "apps": apps,
        "can_take_back": can_take_back,
    }
    return _page(request, f"Change {change_id}", context | rights(request), "tables/change.html")


@staff_view(StaffRole.ADMIN)
def erase(request: HttpRequest, change_id: int) -> HttpResponse:
    erasing.erase_change(change_id, by=actor(request), confirm=confirmation(request))
    messages.success(request, f"Erased what change {change_id} removed.")
    return redirect("tables:changes")


@staff_view(StaffRole.MEMBER, limited=True)
def undo(request: HttpRequest, change_id: int) -> HttpResponse:
    history.show_change(change_id, by=actor(request))
    back = reverse("tables:change", args=[change_id])
    context = {"verb": "Undo", "back": back}
    return _confirm(request, f"Undo change {change_id}", {"change": change_id}, context)


@staff_view(StaffRole.MEMBER, limited=True)
def rewind_to(request: HttpRequest) -> HttpResponse:
    context: dict[str, Any] = {"verb": "Rewind", "back": reverse("tables:changes")}
    if conversation := request.GET.get("conversation", "").replace("\0", ""):
        context |= {"verb": "Take back", "back": reverse("agent:activity")}
        return _confirm(
            request, "Take back a conversation", {"conversation": conversation}, context
        )
    form = RewindForm(request.GET or None, by=actor(request))
    context |= {"form": form, "days": connections.undo_period().days}
    if not form.is_valid():
        return _page(request, "Rewind an app", context)
    target = form.target
    if "to" in target:
        context |= {"form": None, "back": reverse("tables:change", args=[abs(target["to"])])}
    return _confirm(request, f"Rewind {target['app']}", target, context)


def take_back(*, by: Actor, progress: Progress, target: UndoTarget, digest: str) -> work.WorkResult:
    progress("Putting rows back", 0, 0)
    with diffs.expecting(digest) if digest else nullcontext():
        done = _action(target, by)()
    report = "\n".join(map(str, [done.summary, *done.notes, *done.conflicts]))
    if done.skipped:
        # The rows that were left alone are too many, and matter too much, for a passing message.
        return work.WorkResult(f"{report}\nThis is change {done.change}.")
    return work.WorkResult(report, reverse("tables:change", args=[done.change]))


def count(*, by: Actor, progress: Progress, target: UndoTarget, url: str) -> work.WorkResult:
    """Any of the staff can follow the result, so it has no more than a viewer may see."""
    progress("Working out what would happen", 0, 0)
    tried = diffs.dry_run(_action(target, by), by=masks.ANY_VIEWER, limit=0, with_digest=True)
    lines = [f"{table.table}: {table.summary}" for table in tried.diff.tables] + tried.diff.schema
    more = [f"… and {len(lines) - MAX_LINES:,} more"] if len(lines) > MAX_LINES else []
    counted = {
        "digest": tried.digest,
        "forecast": tried.reports[0].forecast,
        "lines": [line[:150] for line in lines[:MAX_LINES]] + more,
    }
    signed = signing.dumps(counted, salt=_salt(target), compress=True)
    return work.WorkResult("", f"{url}{'&' if '?' in url else '?'}counted={signed}")


def _next_page(request: HttpRequest) -> dict[str, Any]:
    """One more than a page is asked for, to tell whether there is another."""
    return {"before": frame.number(request.GET, "before"), "limit": PAGE + 1, "by": actor(request)}


def _paged(found: Sequence[history.PastChange | history.SchemaChange]) -> dict[str, Any]:
    older = found[PAGE - 1].id if len(found) > PAGE else None
    return {"changes": found[:PAGE], "older": older, "days": connections.undo_period().days}


def _confirm(
    request: HttpRequest, title: str, target: UndoTarget, context: dict[str, Any]
) -> HttpResponse:
    by, query = actor(request), request.GET.copy()
    (counted,) = query.pop("counted", [""])[-1:]
    url = f"{request.path}?{query.urlencode()}".rstrip("?")
    if request.method == "POST":
        start = partial(work.start, by=by, retry_url=url, target=target)
        if "count" in request.POST:
            return redirect(start(f"Preview: {title}", count, url=url))
        return redirect(start(title, take_back, digest=request.POST.get("digest", "")))
    context = context | {"target": target, "url": url}
    try:
        context["counted"] = signing.loads(counted, salt=_salt(target))
    except signing.BadSignature:
        with middleware.slot(request, middleware.QUERIES):
            context |= _preview(target, by)
    return _page(request, title, context)


def _preview(target: UndoTarget, by: Actor) -> dict[str, Any]:
    with connections.reading() as connection:
        if history.rows_at_stake(connection, **target) > MAX_AT_ONCE:
            return {"is_large": True}
    try:
        tried = diffs.dry_run(_action(target, by), by=by, limit=ROWS, with_digest=True)
    except Refusal as refusal:
        return {"refusal": refusal.facts.get("reason", str(refusal))}
    (undone,), mask = tried.reports, mask_of(by)
    with connections.reading() as connection:
        taken = [history.change(connection, id).masked_by(mask) for id in undone.changes[:ROWS]]
    return {"tried": tried, "undone": undone, "taken": taken}


def _action(target: UndoTarget, by: Actor) -> Callable[[], Undone]:
    if "change" in target:
        return partial(undo_change, target["change"], by=by)
    return partial(rewind, **target, by=by)


def _salt(target: UndoTarget) -> str:
    return f"preview {sorted(target.items())}"


def _page(
    request: HttpRequest, title: str, context: dict[str, Any], template: str = "tables/undo.html"
) -> HttpResponse:
    trail = [("Changes", reverse("tables:changes"))]
    return page(request, template, title, context, trail=trail)
