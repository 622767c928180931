"""Celery tasks that beat sends every few seconds, to look for work. They keep no history."""

from collections.abc import Callable

from celery import shared_task

#: Seconds between ticks, by task name.
INTERVALS: dict[str, int] = {}


def every(seconds: int) -> Callable[[Callable[[], None]], Callable[[], None]]:
    """Declare a tick, in an app's `tasks.py`. Two workers may run it at the same time."""

    def declare(function: Callable[[], None]) -> Callable[[], None]:
        name = f"{function.__module__}.{function.__name__}"
        INTERVALS[name] = seconds
        shared_task(name=name)(function)
        return function

    return declare
