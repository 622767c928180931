"""Enabling and disabling ClickHouse.

The operator starts and stops the server, but may not touch a table. A process cannot take its
rights back, so the Console's share of the work is done in a child.
"""

import multiprocessing
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import TypeVar

from apps.analytics import engines, signals
from apps.analytics.clickhouse import setup
from apps.analytics.models import EngineName
from apps.analytics.moving import ledger, to_clickhouse, to_postgres
from apps.analytics.moving.ledger import Moved
from apps.core import identity
from apps.core.actors import OPERATOR
from apps.core.errors import NotRunning, Refusal
from apps.core.home import Home
from apps.core.locks import file_lock
from apps.core.progress import progress_bar
from apps.core.surfaces import Account

T = TypeVar("T")
MAX_REASON_LENGTH = 1000


def enable(home: Home, reason: str, prepare: Callable[[], None]) -> Moved:
    """`prepare` starts the private server, or connects to another."""
    if not 0 < len(reason.strip()) <= MAX_REASON_LENGTH:
        raise Refusal(
            f"Say why PostgreSQL is not enough, in up to {MAX_REASON_LENGTH:,} characters. "
            "`bulkhead analytics advise TABLE` has the figures."
        )
    with _changing_engine(home):
        _as_console(home, partial(ledger.require_engine, EngineName.POSTGRES))
        prepare()
        return _as_console(home, partial(_move, to_clickhouse.move, reason.strip()))


def disable(home: Home, reason: str) -> Moved:
    with _changing_engine(home):
        return _as_console(home, partial(_move, to_postgres.move, reason.strip()))


@contextmanager
def _changing_engine(home: Home) -> Iterator[None]:
    """One at a time. However it ends, ClickHouse stays only if it is the engine."""
    if not home.socket("postgres").exists():
        raise NotRunning(home.root)
    with file_lock(home.state(Account.OPERATOR) / "analytics.lock"):
        try:
            yield
        finally:
            if _as_console(home, _engine_name) is EngineName.POSTGRES:
                setup.remove(home)


def _engine_name() -> EngineName:
    return engines.current().name


def _move(move: Callable[..., Moved], reason: str) -> Moved:
    with progress_bar() as progress:
        progress("Taking the latest signals", 0, 0)
        signals.flow()
        return move(reason, by=OPERATOR, progress=progress)


def _as_console(home: Home, work: Callable[[], T]) -> T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as child:
        return child.submit(_work_as_console, home, work).result()


def _work_as_console(home: Home, work: Callable[[], T]) -> T:
    identity.become(home, Account.CONSOLE)
    try:
        return work()
    except Refusal as refusal:
        # Not every kind of refusal can be pickled.
        raise Refusal(str(refusal)) from None
