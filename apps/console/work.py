"""Runs of background work: starting one on demand, recording any, and recovering those that died.

django-q2 does what a person asks for. apps.console.jobs has what Celery does on a schedule.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any, cast

from django.conf import settings
from django.db import transaction
from django.utils import timezone
from django.utils.module_loading import import_string

from apps.console.hints import ConsoleHints
from apps.console.models import Run, RunState
from apps.console.tokens.authentication import actor_named
from apps.core import hints
from apps.core.actors import Actor
from apps.core.errors import Outdated, Refusal
from apps.core.locks import try_lock
from apps.core.progress import Progress, saved_by
from apps.core.surfaces import Database

logger = logging.getLogger(__name__)

#: A cluster that is killed loses the tasks that it had fetched and not begun.
RESEND_AFTER = timedelta(seconds=5)
KEPT_FOR = timedelta(days=30)
#: In place of django-q2's hour, for the work of a scheduled job. A backup may take twelve.
MAX_JOB_SECONDS = 13 * 3600
MAX_STEPS_LENGTH = 20_000

_current: ContextVar[Run | None] = ContextVar("run", default=None)


@dataclass(frozen=True)
class WorkResult:
    message: str
    next_url: str = ""


def start(
    title: str,
    function: Callable[..., WorkResult],
    *,
    by: Actor,
    retry_url: str = "",
    job: str = "",
    **arguments: Any,
) -> Run:
    """Queue `function(by=, progress=, **arguments)`, in the caller's transaction if it has one.

    The arguments must be JSON. If the function fails, the person is sent back to `retry_url`.
    `job` is the key of a scheduled job that does the same.
    """
    with transaction.atomic(using=Database.CONSOLE.alias):
        run = Run.objects.create(
            title=title[:300],
            function=f"{function.__module__}.{function.__qualname__}",
            arguments=arguments,
            by=by.name,
            rank=by.rank,
            apps=by.app_list,
            job=job,
            retry_url=retry_url,
        )
        _send(run)
    return run


def _send(run: Run) -> None:
    from django_q.tasks import async_task  # Slow to load, and most commands never get here.

    async_task(perform, run.pk, q_options={"timeout": MAX_JOB_SECONDS} if run.job else {})


def perform(run_id: int) -> None:
    """Do the work, unless it has been begun. A task may be delivered more than once."""
    with try_lock(Run(pk=run_id).lock_name) as taken:
        run = Run.objects.filter(pk=run_id, state=RunState.WAITING).first()
        if not taken or run is None:
            return
        with recorded(run):
            by, function = _actor_of(run), import_string(run.function)
            result: WorkResult = function(by=by, progress=progress_of(run), **run.arguments)
            run.message, run.next_url = result.message, result.next_url


def _actor_of(run: Run) -> Actor:
    """The view that started it checked the rights of that moment, which must still be theirs."""
    by = actor_named(run.by, as_agent=False)
    if (by.rank, by.app_list) != (run.rank, run.apps):
        raise Outdated(f"The rights of {run.by} changed before this began. Start it again.")
    return by


def current() -> Run | None:
    """The run that this code is part of, for an app's own history to link to."""
    return _current.get()


@contextmanager
def recorded(run: Run) -> Iterator[None]:
    """Mark `run` as running, and then as done or failed. The block sets its message.

    A block that saves `is_delegated` leaves the run going. The caller holds `run.lock_name`.
    """
    run.state, run.attempts = RunState.RUNNING, run.attempts + 1
    run.save()
    token = _current.set(run)
    try:
        with hints.using(ConsoleHints()):
            yield
    except Refusal as refusal:
        finish(run, RunState.FAILED, str(refusal))
    except Exception as error:
        logger.exception("%s failed", run)
        finish(run, RunState.FAILED, unexpected(error))
    else:
        if not run.is_delegated:
            finish(run, RunState.DONE, run.message)
    finally:
        _current.reset(token)


def unexpected(error: Exception) -> str:
    """Without the error's own text, which may quote data."""
    logs = ConsoleHints().command("logs")
    return f"An unexpected {type(error).__name__} stopped it. The details are in {logs}."


def progress_of(run: Run) -> Progress:
    return saved_by(partial(_save_progress, run))


def _save_progress(run: Run, step: str, percent: int | None) -> None:
    if step[:100] != run.step:
        run.output = f"{run.output}{timezone.localtime():%T} {step}\n"[-MAX_STEPS_LENGTH:]
    run.step, run.percent = step[:100], percent
    run.save(update_fields=["step", "percent", "output"])


def finish(run: Run, state: RunState, message: str) -> None:
    # PostgreSQL stores neither NUL nor half a surrogate pair, and a refusal may quote a file.
    run.message = message.replace("\0", "").encode(errors="replace").decode()
    run.state, run.finished_at = state, timezone.now()
    run.save(update_fields=["state", "message", "next_url", "retry_url", "finished_at"])


def recover() -> None:
    """Send lost tasks again, and end the runs whose process died. A slot's run is begun again."""
    now, on_demand = timezone.now(), Run.objects.filter(slot=None)
    for run in Run.objects.filter(state=RunState.RUNNING, is_delegated=False):
        with try_lock(run.lock_name) as abandoned:
            run.refresh_from_db()
            if not abandoned or run.state != RunState.RUNNING or run.is_delegated:
                continue
            if run.slot:
                Run.objects.filter(pk=run.pk).update(state=RunState.WAITING)
            else:
                finish(run, RunState.FAILED, "It was interrupted. Check, and start it again.")
    busy = on_demand.filter(state=RunState.RUNNING, is_delegated=False).count()
    if busy < cast(int, settings.Q_CLUSTER["workers"]):
        for run in on_demand.filter(state=RunState.WAITING, created_at__lt=now - RESEND_AFTER):
            _send(run)
    on_demand.filter(finished_at__lt=now - KEPT_FOR).delete()
