"""Learning what the Console would make of a request, without filing one.

An agent leaves the source in a table, as it does a request's, and the Console answers there. It
gets no more than the part of a `Proposal` that it could read in a request.
"""

import logging
import time
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db import transaction
from django.utils import timezone
from pydantic import BaseModel

from apps.console.approvals import kinds, workflow
from apps.console.approvals.kinds import RequestKind, SourceT
from apps.console.approvals.models import Check
from apps.console.tokens.authentication import actor_named
from apps.core.actors import Actor, StaffRole
from apps.core.errors import Overloaded, Refusal
from apps.core.surfaces import Account, Database
from apps.core.text import counted

logger = logging.getLogger(__name__)

#: As long as `bulkhead.file_check` counts them.
KEPT = timedelta(hours=1)


class Verdict(BaseModel, frozen=True, defer_build=True):
    title: str
    findings: list[str]
    #: What an admin would have to do before they could approve it.
    obstacle: str
    #: What its author should know. None of it blocks.
    notes: list[str] = []

    @property
    def ok(self) -> bool:
        return not (self.findings or self.obstacle)

    @property
    def summary(self) -> str:
        outcome = f"It has {counted(len(self.findings), 'finding')}."
        waits = " It would wait for a step of an admin's." * bool(self.obstacle)
        return f"Checked, and nothing was filed. {outcome}{waits}"


def run(
    kind: RequestKind[SourceT, Any], source: SourceT, *, by: Actor, wait: float = workflow.PATIENCE
) -> Verdict:
    """Raise the refusal that a request would meet, if it would."""
    if not by.is_agent:
        # Findings confirm a guess at a masked value, and only an agent's checks are counted.
        by.require(StaffRole.ADMIN, "check a request without filing it")
        return _verdict(kind, source, by)
    number = workflow.insert_check(kind, source, by)
    if settings.SURFACE is Account.CONSOLE:
        answer(number)
    deadline, answers = time.monotonic() + wait, Check.objects.values_list("answer", flat=True)
    while not (found := answers.get(pk=number)):
        if time.monotonic() > deadline:
            raise Overloaded(f"The check took over {wait:g} s. Try again, or submit it unchecked.")
        time.sleep(0.2)
    if "refusal" in found:
        raise Refusal(found["refusal"])
    return Verdict.model_validate(found)


def pick_up() -> None:
    """Hand new checks to django-q2, and forget those that no longer count."""
    from django_q.tasks import async_task  # Slow to load, and commands never get here.

    Check.objects.filter(asked_at__lt=timezone.now() - KEPT).delete()
    with transaction.atomic(using=Database.CONSOLE.alias):
        new = Check.objects.filter(is_picked_up=False).select_for_update(skip_locked=True)
        for number in new.values_list("pk", flat=True):
            Check.objects.filter(pk=number).update(is_picked_up=True)
            async_task(answer, number)


def answer(number: int) -> None:
    """The source is erased first, so one that kills its worker is not tried again."""
    unanswered = Check.objects.filter(pk=number).exclude(source="")
    check = unanswered.first()
    if check is None or not unanswered.update(source="", is_picked_up=True):
        return
    try:
        kind, by = kinds.named(check.kind), actor_named(check.asked_by, as_agent=True)
        found = _verdict(kind, kind.source_of(check), by).model_dump()
    except Refusal as refusal:
        found = {"refusal": str(refusal)}
    except Exception as error:
        logger.exception("Check %s failed", number)
        found = {"refusal": f"An unexpected {type(error).__name__} stopped the check."}
    Check.objects.filter(pk=number).update(answer=found)


def _verdict(kind: RequestKind[SourceT, Any], source: SourceT, by: Actor) -> Verdict:
    made = kind.prepare_for(source, by)
    return Verdict(title=made.title[:300], findings=list(made.findings), obstacle=made.obstacle)
