"""The Console's pages of notices, lineage, switches and the store's keys."""

import json
from contextlib import suppress

from django.conf import settings
from django.contrib import messages
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from apps.console import work
from apps.console.pages import actor, page, rights, staff_view
from apps.core.actors import Actor, StaffRole
from apps.core.errors import NotFound, Outdated
from apps.core.progress import Progress
from apps.store import (
    Unavailable,
    actions,
    installation,
    lineage,
    mail,
    notifications,
    retention,
    switches,
)
from apps.store.namespaces import Namespace
from apps.store.records import NoticeId, SnapshotId
from apps.tables.ancestry import Ancestry

NOTICES_SHOWN = 50
KEYS_SHOWN = 100
CHARACTERS_SHOWN = 100_000


@staff_view(limited=True)
def notice_list(request: HttpRequest) -> HttpResponse:
    person, after = actor(request), request.GET.get("after", "")
    found = notifications.notices(
        installation.current(), person, after=after, limit=NOTICES_SHOWN + 1
    )
    context = {
        "rows": [(notice, notice.waits_for(person)) for notice in found[:NOTICES_SHOWN]],
        "next": found[NOTICES_SHOWN - 1].key if len(found) > NOTICES_SHOWN else "",
        "mails": mail.current_server() is not None,
    }
    return page(request, "store/notices.html", "Notices", context)


@require_POST
@staff_view(limited=True)
def read_notice(request: HttpRequest) -> HttpResponse:
    notice = NoticeId(request.POST.get("notice", ""))
    marked = notifications.mark_read(notice, by=actor(request))
    if marked and marked.link and "open" in request.POST:
        return HttpResponseRedirect(marked.link)
    return redirect("store:notices")


@require_POST
@staff_view(limited=True)
def read_all_notices(request: HttpRequest) -> HttpResponse:
    newest = NoticeId(request.POST.get("newest", ""))
    notifications.mark_all_read(newest, by=actor(request))
    return redirect("store:notices")


def unread(request: HttpRequest) -> int:
    """The sidebar's other counts are shown even while the store is down."""
    try:
        return notifications.count_unread(installation.current(), actor(request))
    except Unavailable:
        return 0


@staff_view()
def lineage_list(request: HttpRequest) -> HttpResponse:
    store = installation.current()
    context = {"tables": Ancestry(store).tables(), "pages": lineage.publications(store)}
    return page(request, "store/origins.html", "Lineage", context)


@staff_view()
def lineage_detail(request: HttpRequest, name: str) -> HttpResponse:
    """`name` is a table's, which has a dot, or a page's slug, which has none."""
    store = installation.current()
    if "." in name:
        publication, chains = None, [Ancestry(store).of_table(name)]
    else:
        publication = lineage.last_publication(store, name)
        chains = Ancestry(store).of_page(publication) if publication else []
    shown = [each.origin.key for chain in chains for each in chain.sources]
    shown += [each.key for chain in chains for each in chain.pages]
    context = {
        "publication": publication,
        "chains": chains,
        "by_agent": installation.added_by_agent(shown),
        "kept": retention.describe(settings.HOME.config.store.retention, Namespace.LINEAGE),
    }
    trail = [("Lineage", reverse("store:origins"))]
    return page(request, "store/lineage.html", f"Where {name} came from", context, trail=trail)


@staff_view()
def switch_history(request: HttpRequest) -> HttpResponse:
    context = rights(request) | {
        "settings": switches.settings_now(),
        "timeline": switches.list_snapshots(by=actor(request)),
    }
    return page(request, "store/switches.html", "Switches", context)


@staff_view(StaffRole.ADMIN)
def roll_back(request: HttpRequest, snapshot: str) -> HttpResponse:
    def as_shown(question: str, digest: object = "", /) -> None:
        """This page is itself the question."""
        if digest != request.POST.get("digest"):
            raise Outdated(switches.CHANGED)

    looks, by = request.method != "POST", actor(request)
    plan = switches.roll_back_switches(SnapshotId(snapshot), looks, by=by, confirm=as_shown)
    if looks:
        trail = [("Switches", reverse("store:switches"))]
        return page(request, "store/rollback.html", "Roll back", {"plan": plan}, trail=trail)
    messages.success(request, "The switches are rolled back.")
    return redirect("store:switches")


@staff_view(StaffRole.ADMIN)
def namespaces(request: HttpRequest) -> HttpResponse:
    """For admins: a conversation or a run's output may hold anything that the agent has read."""
    chosen = settings.HOME.config.store
    context = {
        "rows": actions.measure_store(by=actor(request)),
        "encrypted": chosen.key_file is not None,
    }
    return page(request, "store/namespaces.html", "Store", context)


@staff_view(StaffRole.ADMIN)
def keys(request: HttpRequest) -> HttpResponse:
    prefix, after = request.GET.get("prefix", ""), request.GET.get("after", "")
    found = installation.current().list(prefix, after=after, limit=KEYS_SHOWN + 1)
    context = {"prefix": prefix, "keys": found[:KEYS_SHOWN], "has_more": len(found) > KEYS_SHOWN}
    return page(request, "store/keys.html", "Keys", context, trail=_trail())


@staff_view(StaffRole.ADMIN)
def value(request: HttpRequest) -> HttpResponse:
    key = request.GET.get("key", "")
    text = installation.current().get(key)
    if text is None:
        raise NotFound(f"The store has no key {key}. It may have expired.")
    context = {
        "key": key,
        "size": len(text.encode()),
        "text": _laid_out(text[:CHARACTERS_SHOWN]),
        "is_cut": len(text) > CHARACTERS_SHOWN,
        "by_agent": installation.added_by_agent([key]),
    }
    return page(request, "store/value.html", "Value", context, trail=_trail())


@require_POST
@staff_view(StaffRole.ADMIN)
def start_dry_run(request: HttpRequest) -> HttpResponse:
    title, back = "Count the store's expired records", reverse("store:namespaces")
    return redirect(work.start(title, dry_run, by=actor(request), retry_url=back))


def dry_run(*, by: Actor, progress: Progress) -> work.WorkResult:
    counts = actions.sweep_store(dry_run=True, by=by)
    return work.WorkResult(retention.summary(counts, dry_run=True), reverse("store:namespaces"))


def _laid_out(text: str) -> str:
    """Indent a record, but only if that changes nothing in it, such as a number's digits."""
    with suppress(ValueError, RecursionError):
        record = json.loads(text)
        if json.dumps(record, ensure_ascii=False, separators=(",", ":")) == text:
            return json.dumps(record, ensure_ascii=False, indent=2)
    return text


def _trail() -> list[tuple[str, str]]:
    return [("Store", reverse("store:namespaces"))]
