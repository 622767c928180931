import subprocess
import sys
import time
from threading import Event, Thread
from uuid import uuid4

import kombu
import pytest
from django.conf import settings
from django.db import transaction
from django.utils import timezone
from django_q.brokers import get_broker

from apps.bridge.models import VisitSignal
from apps.console.approvals.models import Request
from apps.core import channels
from apps.core.channels import LISTENERS, Channel
from apps.core.surfaces import Database
from apps.stack import services


def listen(*some, database=Database.CONSOLE):
    return channels.listen(settings.HOME, database, some)


def heard(connection):
    return {each.channel for each in connection.notifies(timeout=0.3)}


def test_every_channel_has_a_listener():
    wanted = {channel for listener in LISTENERS for channel in listener.channels}
    assert wanted == set(Channel) - {Channel.QUEUE}


def test_every_table_has_its_trigger(cli):
    query = "SELECT tgrelid::regclass::text FROM pg_trigger WHERE (tgname, tgenabled) = (%s, 'A')"
    for database, tables in channels.TRIGGERS.items():
        with cli.superuser(database) as owner:
            owner.execute("SET search_path = ''")
            assert {name for (name,) in owner.execute(query, ["notify"])} == set(tables)


def test_a_write_in_the_agents_own_session_notifies(agent_sql):
    with listen(*Channel) as connection:
        agent_sql.execute("CREATE SCHEMA woken; CREATE TABLE woken.t AS SELECT 1 AS id")
        assert heard(connection) >= {Channel.CHANGES, Channel.LABELS}


def test_a_visitors_signal_notifies_in_the_bridge(db):
    with listen(Channel.SIGNALS, database=Database.BRIDGE) as connection:
        VisitSignal.objects.create(
            key=uuid4(), occurred_at=timezone.now(), kind="view", slug="news", visitor=1
        )
        assert heard(connection) == {Channel.SIGNALS}


def test_nothing_is_heard_of_a_change_that_is_rolled_back(db):
    with listen(Channel.REQUESTS) as connection:
        with transaction.atomic(using="default"):
            Request.objects.create(kind="page")
            transaction.set_rollback(True, using="default")
        assert heard(connection) == set()


def test_a_burst_wakes_once_a_second_and_no_payload_is_passed_on(agent_sql):
    woken = []

    def wake(due):
        woken.append((int(time.monotonic()), due))
        if len(woken) == 3:
            raise SystemExit

    def relay():
        with pytest.raises(SystemExit):
            channels.relay(settings.HOME, Database.CONSOLE, [Channel.RISES], wake)

    thread = Thread(target=relay, daemon=True)
    thread.start()
    for number in range(2_000):
        agent_sql.execute(f"NOTIFY rises, '{number}'")
        thread.join(0.02)
        if not thread.is_alive():
            break
    seconds, due = zip(*woken, strict=True)
    assert (len(set(seconds)), due) == (3, ([Channel.RISES],) * 3)


def test_the_broker_reads_its_table_only_when_it_is_notified(db, django_assert_num_queries):
    broker = get_broker()
    with broker._listener:
        assert not broker.dequeue()
        with django_assert_num_queries(0):
            assert not broker.dequeue()
        number = broker.enqueue("task")
        assert broker.dequeue() == [(number, "task")]


def test_a_cluster_that_is_stopping_leaves_a_task_for_the_next(db):
    broker = get_broker()
    broker.stopping = Event()
    broker.stopping.set()
    broker.enqueue("task")
    with broker._listener:
        assert not broker.dequeue()
    assert broker.queue_size() == 1


def test_the_workers_wait_for_redis_ends_well_before_it_would_be_killed():
    """Celery finishes that wait before it stops."""
    options = getattr(settings, "CELERY_BROKER_TRANSPORT_OPTIONS", {})
    broker = kombu.Connection(settings.CELERY_BROKER_URL, transport_options=options)
    assert broker.transport.brpop_timeout < services.worker("worker").stop_seconds / 2


@pytest.mark.parametrize(
    ("code", "heavy"),
    [
        ("import config.beat", {"django.conf", "psycopg", "pydantic"}),
        ("import apps.console.qcluster", {"django.db", "celery"}),
        (
            "from config import worker; worker.preload()",
            {"polars", "sqlglot", "clickhouse_driver", "markdown_it", "config.urls.console"},
        ),
    ],
)
def test_an_idle_service_holds_no_heavy_library(code, heavy, cli):
    environment = cli.environment | {"DJANGO_SETTINGS_MODULE": "config.settings.console"}
    command = [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"]
    assert not heavy & set(subprocess.check_output(command, env=environment, text=True).split())
