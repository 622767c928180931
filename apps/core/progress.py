"""How long work reports how far it has come, wherever it runs."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

#: Takes the step's name, how much of it is done, and how much there is.
Progress = Callable[[str, int, int], None]


def silent(step: str, done: int, total: int) -> None:
    """The `Progress` for callers that show none."""


def saved_by(save: Callable[[str, int | None], None]) -> Progress:
    """Pass on each new step, and its percentage at most twice a second."""
    last_step, saved_at = "", 0.0

    def report(step: str, done: int, total: int) -> None:
        nonlocal last_step, saved_at
        if step != last_step or time.monotonic() - saved_at > 0.5:
            save(step, min(100, 100 * done // total) if total else None)
            last_step, saved_at = step, time.monotonic()

    return report


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """A bar on standard error, where that is a terminal."""
    if not sys.stderr.isatty():
        yield silent
        return

    from rich.console import Console
    from rich.progress import Progress as Bar

    with Bar(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Starting", total=None)
        yield lambda step, done, total: bar.update(
            task, description=step, completed=done, total=total or None
        )
