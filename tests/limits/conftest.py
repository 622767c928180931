import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta

import pytest
from django.conf import settings
from django.utils import timezone

from apps.stack import sessions, watchdog
from tests.installation import eventually


@pytest.fixture
def operator(db):
    with sessions.connect(settings.HOME) as connection:
        yield connection
    with suppress(FileNotFoundError):
        (settings.HOME.run("watchdog") / "events.json").unlink()


@pytest.fixture
def sweep(operator):
    """`sweep(minutes=5)` is the watchdog's round as if that much time had passed."""
    dog = watchdog.Watchdog(settings.HOME)
    return lambda **later: dog.sweep(operator, timezone.now() + timedelta(**later))


@pytest.fixture
def watching(db):
    """The watchdog at work, in real time."""
    stop, dog = threading.Event(), watchdog.Watchdog(settings.HOME)

    def watch():
        with sessions.connect(settings.HOME) as connection:
            while not stop.wait(0.05):
                dog.sweep(connection, timezone.now())

    thread = threading.Thread(target=watch)
    thread.start()
    yield
    stop.set()
    thread.join()


@pytest.fixture
def blocked(operator):
    """`blocked(connection, sql)` runs it in a thread, and returns its future once it waits."""
    pids = []
    with ThreadPoolExecutor() as pool:

        def start(connection, statement):
            pids.append(connection.info.backend_pid)
            future = pool.submit(connection.execute, statement)
            waits = "SELECT FROM pg_locks WHERE pid = %s AND waitstart IS NOT NULL"
            eventually(lambda: operator.execute(waits, pids[-1:]).rowcount)
            return future

        yield start
        operator.execute("SELECT pg_cancel_backend(pid) FROM unnest(%s::int[]) pid", [pids])
