"""Recording how a piece of background work ended."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from django.utils import timezone

from apps.console.models import Outcome, Run
from apps.core.errors import Refusal

logger = logging.getLogger(__name__)


@contextmanager
def recorded(run: Run) -> Iterator[None]:
    """Mark `run` as running, and then as done or failed. The block sets its message."""
    run.state = Outcome.RUNNING
    run.save()
    try:
        yield
    except Refusal as refusal:
        finish(run, Outcome.FAILED, str(refusal))
    except Exception as error:
        logger.exception("%s failed", run)
        fault = f"An unexpected {type(error).__name__} stopped it. `bulkhead logs` has the details."
        finish(run, Outcome.FAILED, fault)
    else:
        finish(run, Outcome.DONE, run.message)


def finish(run: Run, state: Outcome, message: str) -> None:
    run.state, run.message, run.finished_at = state, message, timezone.now()
    run.save()
