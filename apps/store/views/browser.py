"""For admins only: a conversation or a run's output may hold anything that the agent has read."""

import json
from contextlib import suppress

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.views.decorators.http import require_POST

from apps.console import work
from apps.console.pages import actor, page, staff_view
from apps.core.actors import Actor, StaffRole
from apps.core.errors import NotFound
from apps.core.progress import Progress
from apps.store import actions, installation, retention

KEYS_SHOWN = 100
CHARACTERS_SHOWN = 100_000


@staff_view(StaffRole.ADMIN)
def namespaces(request: HttpRequest) -> HttpResponse:
    chosen = settings.HOME.config.store
    context = {
        "rows": actions.of_installation(installation.current(), chosen),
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
    policy = settings.HOME.config.store.retention
    tallies = retention.sweep(installation.current(), policy, dry_run=True)
    return work.WorkResult(retention.summary(tallies, dry_run=True), reverse("store:namespaces"))


def _laid_out(text: str) -> str:
    """Indent a record, but only if that changes nothing in it, such as a number's digits."""
    with suppress(ValueError, RecursionError):
        record = json.loads(text)
        if json.dumps(record, ensure_ascii=False, separators=(",", ":")) == text:
            return json.dumps(record, ensure_ascii=False, indent=2)
    return text


def _trail() -> list[tuple[str, str]]:
    return [("Store", reverse("store:namespaces"))]
