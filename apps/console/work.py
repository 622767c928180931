"""Work on demand: django-q2 does it, and the person who asked watches its progress."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any

from django.db import transaction
from django.utils import timezone
from django.utils.module_loading import import_string
from django_q.tasks import async_task

from apps.console import runs
from apps.console.models import Outcome, Work
from apps.core.actors import Actor, StaffRole
from apps.core.locks import try_lock
from apps.core.progress import saved_by
from apps.core.surfaces import Database

#: A cluster that is killed loses the tasks that it had fetched and not begun.
RESEND_AFTER = timedelta(seconds=20)
KEPT_FOR = timedelta(days=30)


@dataclass(frozen=True)
class Result:
    message: str
    next_url: str = ""


def start(
    title: str, function: Callable[..., Result], *, by: Actor, retry_url: str = "", **arguments: Any
) -> Work:
    """Queue `function(by=, progress=, **arguments)`, in the caller's transaction if it has one.

    The arguments must be JSON. If the function fails, the person is sent back to `retry_url`.
    """
    with transaction.atomic(using=Database.CONSOLE.alias):
        work = Work.objects.create(
            title=title[:300],
            function=f"{function.__module__}.{function.__qualname__}",
            arguments=arguments,
            by=by.name,
            rank=by.rank,
            retry_url=retry_url,
        )
        async_task(perform, work.pk)
    return work


def perform(work_id: int) -> None:
    """Do the work, unless it has been begun. A task may be delivered more than once."""
    with try_lock(f"work:{work_id}") as taken:
        work = Work.objects.filter(pk=work_id, state=Outcome.WAITING).first()
        if not taken or work is None:
            return
        with runs.recorded(work):
            by, function = Actor(work.by, StaffRole(work.rank)), import_string(work.function)
            progress = saved_by(partial(_save_progress, work))
            result: Result = function(by=by, progress=progress, **work.arguments)
            work.message, work.next_url = result.message, result.next_url


def recover() -> None:
    """Send lost tasks again, and fail work whose process died."""
    now = timezone.now()
    if not Work.objects.filter(state=Outcome.RUNNING).exists():
        for work in Work.objects.filter(state=Outcome.WAITING, created_at__lt=now - RESEND_AFTER):
            async_task(perform, work.pk)
    for work in Work.objects.filter(state=Outcome.RUNNING):
        with try_lock(f"work:{work.pk}") as abandoned:
            work.refresh_from_db()
            if abandoned and not work.is_finished:
                runs.finish(work, Outcome.FAILED, "It was interrupted. Check, and start it again.")
    Work.objects.filter(finished_at__lt=now - KEPT_FOR).delete()


def _save_progress(work: Work, step: str, percent: int | None) -> None:
    work.step, work.percent = step, percent
    work.save(update_fields=["step", "percent"])
