"""Running every check."""

import logging
from collections.abc import Callable, Iterable

import psycopg
from django.utils import timezone

from apps.core.errors import NotRunning, Refusal
from apps.core.home import Home
from apps.stack import parts, supervision
from apps.stack.verification import inspection, last_result, trials
from apps.stack.verification.checks import Check, Report

Source = Callable[[Home], Iterable[Check]]

logger = logging.getLogger(__name__)


def verify(home: Home) -> Report:
    """The result is also kept, for `status` and the Console."""
    if not supervision.is_running(home):
        raise NotRunning(home.root)
    sources: dict[str, Source] = {
        "attempts": trials.run,
        "catalog": inspection.catalog,
        "files": inspection.files,
        "services": inspection.processes,
        **{part.name: part.checks for part in parts.installed()},
    }
    began = timezone.now()
    checks = [check for name, source in sources.items() for check in _run(name, source, home)]
    last_result.save(home, last_result.Result(at=began, checks=checks))
    return Report(ok=all(check.ok for check in checks), mode=home.config.mode, checks=checks)


def _run(name: str, source: Source, home: Home) -> Iterable[Check]:
    """What cannot be looked at has not been shown to hold, so it fails."""
    try:
        yield from source(home)
    except Exception as error:
        if not isinstance(error, OSError | psycopg.Error | Refusal):
            logger.exception("The checks of %s failed to run", name)
        yield Check(name=name, ok=False, detail=f"It could not be checked: {error}")
