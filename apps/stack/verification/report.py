"""Running every check."""

from collections.abc import Callable, Iterable

import psycopg
from django.conf import settings
from django.utils.module_loading import import_string

from apps.core.errors import Refusal
from apps.core.home import Home
from apps.stack import supervision
from apps.stack.verification import inspection, trials
from apps.stack.verification.checks import Check, Report

Source = Callable[[Home], Iterable[Check]]


def verify(home: Home) -> Report:
    if not supervision.is_running(home):
        raise Refusal(f"Bulkhead is not running in {home.root}. Start it with `bulkhead up`.")
    sources: list[Source] = [trials.run, inspection.catalog, inspection.files, inspection.processes]
    sources += map(import_string, settings.VERIFY_CHECKS)
    checks = [check for source in sources for check in _run(source, home)]
    return Report(ok=all(check.ok for check in checks), mode=home.config.mode, checks=checks)


def _run(source: Source, home: Home) -> Iterable[Check]:
    """What cannot be looked at has not been shown to hold, so it fails."""
    try:
        yield from source(home)
    except (OSError, psycopg.Error, Refusal) as error:
        name = f"{source.__module__.rpartition('.')[2]}: {source.__name__}"
        yield Check(name=name, ok=False, detail=f"It could not be checked: {error}")
