"""One backup, check or restore at a time, and how far it has come, for the Console to show."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

import psycopg
from pydantic import BaseModel, Field

from apps.backups import ledger
from apps.core import postgres
from apps.core.errors import Refusal
from apps.core.home import Home
from apps.core.locks import file_lock
from apps.core.progress import Progress, saved_by, silent

_RECORD = "activity.json"


class Activity(BaseModel):
    title: str
    pid: int = Field(default_factory=os.getpid)
    step: str = "Starting"
    percent: int | None = None
    is_finished: bool = False
    failure: str = ""
    #: What it achieved, and the table that it made.
    outcome: str = ""
    table: str = ""


def latest(home: Home) -> Activity | None:
    try:
        found = Activity.model_validate_json((ledger.records(home) / _RECORD).read_bytes())
    except FileNotFoundError:
        return None
    if not found.is_finished and not _is_alive(found.pid):
        found.is_finished, found.failure = True, "It was interrupted."
    return found


def is_under_way(home: Home) -> bool:
    return (found := latest(home)) is not None and not found.is_finished


def turn(home: Home) -> AbstractContextManager[None]:
    """Wait for whoever else is using the shelf, the ledger or the scratch cluster."""
    return file_lock(ledger.shelf(home) / ".lock")


@contextmanager
def shown(home: Home, activity: Activity, also: Progress = silent) -> Iterator[Progress]:
    """Take the turn, and record the block's progress and how it ended."""

    def save() -> None:
        ledger.write_record(home, _RECORD, activity.model_dump_json().encode())

    @saved_by
    def record(step: str, percent: int | None) -> None:
        activity.step, activity.percent = step, percent
        save()

    def report(step: str, done: int, total: int) -> None:
        record(step, done, total)
        also(step, done, total)

    with refusing(), turn(home):
        save()
        try:
            with refusing():
                yield report
        except BaseException as error:
            is_worded = isinstance(error, Refusal)
            activity.failure = str(error) if is_worded else "It was interrupted."
            raise
        finally:
            activity.is_finished = True
            save()


@contextmanager
def refusing() -> Iterator[None]:
    """Word what a disk or PostgreSQL can do to any step."""
    try:
        yield
    except OSError as error:
        where = f" ({error.filename})" if error.filename else ""
        raise Refusal(f"It could not be done: {error.strerror}{where}.") from error
    except psycopg.Error as error:
        raise Refusal(f"PostgreSQL could not do it: {postgres.explain(error)}") from error


def _is_alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, PermissionError)
    return True
