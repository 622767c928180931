"""What an agent has to learn without asking: that a request came to nothing, or an app stopped.

Every command of the agent's loads this module, so it imports little.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import timedelta
from hashlib import sha256
from typing import NamedTuple

from django.db import Error
from django.db.models import Exists, F, OuterRef, Q
from django.utils import timezone

from apps.console.approvals.models import Request, RequestState
from apps.core.actors import AGENT, Actor
from apps.core.errors import Refusal
from apps.store import installation
from apps.store.namespaces import Namespace
from apps.workspace.models import App

RECENT = timedelta(days=7)
MAX_REQUESTS, MAX_LENGTH = 10, 2_500
#: Whoever asks waits this long for the check, and so has had a quicker refusal as the answer.
ANSWERED_WITHIN = timedelta(seconds=40)


class Setback(NamedTuple):
    request: int
    text: str


def recent(by: Actor) -> list[Setback]:
    """The latest first. There are none while PostgreSQL is down, which must stop nothing else."""
    with suppress(Error):
        own = Q(request__asked_by=by.name)
        if by.name == AGENT.name:  # It also looks after the apps that people submitted.
            own |= Q(request__by_agent=False)
        stopped = App.objects.filter(own).exclude(fault="").values_list("request", "name", "fault")
        apps = [Setback(pk, f"The app {name} is not running. {why}") for pk, name, why in stopped]
        apps = [] if by.is_limited else apps  # From before it was limited, and about any table.
        return [Setback(pk, text.strip()[:MAX_LENGTH]) for pk, text in (*_requests(by), *apps)]
    return []


def take(by: Actor, reader_of: Callable[[int], str]) -> list[str]:
    """What is new, once for each reader. `reader_of` names the reader, given a request's number."""
    new, mark = [], json.dumps({"at": timezone.now().isoformat()})
    with suppress(Refusal):
        for request, text in recent(by):
            digest = sha256(text.encode()).hexdigest()
            key = f"{Namespace.SESSIONS}told:{reader_of(request)}:{digest}"
            if installation.current().compare_and_set(key, None, mark):
                new.append(text)
    return new


def _requests(by: Actor) -> Iterator[Setback]:
    later = Request.objects.filter(
        asked_by=by.name, subject=OuterRef("subject"), pk__gt=OuterRef("pk")
    )
    replaced = Q(Exists(later), state=RequestState.VOID)
    answered = Q(state=RequestState.REFUSED, decided_at__lt=F("asked_at") + ANSWERED_WITHIN)
    setbacks = Request.objects.setbacks(by).filter(decided_at__gt=timezone.now() - RECENT)
    for request in setbacks.exclude(replaced | answered)[:MAX_REQUESTS]:
        match request.state:
            case RequestState.REJECTED:
                what = f"was rejected by {request.decided_by}. {request.reason}"
            case RequestState.VOID:
                what = f"was withdrawn. {request.message}"
            case RequestState.REFUSED:
                what = f"was refused. {request.message}"
            case _:
                what = f"failed. {request.message}"
        title = f" ({request.title})" if request.title else ""
        yield Setback(request.pk, f"Your request {request.pk}{title} {what}")
