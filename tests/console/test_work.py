from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone
from django_q.models import OrmQ

from apps.console import jobs, work
from apps.console.models import Run
from apps.core import hints
from apps.core.actors import OPERATOR
from apps.core.errors import Refusal
from apps.core.locks import try_lock
from apps.stack import provisioning

calls = []


def greet(*, by, progress, name):
    calls.append(name)
    progress("Greeting", 1, 4)
    if name == "nobody":
        raise Refusal("There is nobody to greet.")
    if name == "?":
        raise Refusal(f"Choose from {hints.command('staff list')}.")
    if name == "killed":
        raise SystemExit
    if name == "bug":
        raise KeyError("a customer's secret")
    return work.WorkResult(f"{by.name} greets {name}.", "/jobs/")


@pytest.fixture(autouse=True)
def _forget_calls(db):
    calls.clear()


def test_the_person_is_sent_on_when_the_work_is_done(console, drain_queue):
    client, started = console("admin"), work.start("Greet", greet, by=OPERATOR, name="Ana")
    assert "Waiting for a worker" in client.get(started.get_absolute_url()).text
    drain_queue()
    polled = client.get(started.get_absolute_url(), headers={"X-Progress": "1"})
    assert (polled.status_code, 'id="progress"' in polled.text) == (200, False)
    response = client.get(started.get_absolute_url(), follow=True)
    assert response.redirect_chain == [("/jobs/", 302)]
    assert response.text.count("operator greets Ana.") == 1


def test_the_task_commits_or_rolls_back_with_the_change():
    with transaction.atomic(using="default"):
        work.start("Greet", greet, by=OPERATOR, name="Ana")
        transaction.set_rollback(True, using="default")
    assert not OrmQ.objects.exists()


def test_a_task_that_is_delivered_twice_runs_once():
    started = work.start("Greet", greet, by=OPERATOR, name="Ana")
    work.perform(started.pk)
    work.perform(started.pk)
    assert calls == ["Ana"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("nobody", "There is nobody to greet."),
        ("bug", "unexpected KeyError"),
        ("?", "Choose from the screen “Staff”."),
    ],
)
def test_a_failure_is_recorded(drain_queue, name, message):
    started = work.start("Greet", greet, by=OPERATOR, name=name)
    drain_queue()
    started.refresh_from_db()
    assert (started.state, started.percent) == ("failed", 25)
    assert message in started.message
    assert "secret" not in started.message


def test_a_lost_task_is_sent_again_even_while_a_long_run_goes_on(drain_queue):
    backup = Run.objects.create(title="Back up", state="running")
    work.start("Greet", greet, by=OPERATOR, name="Ana")
    OrmQ.objects.all().delete()
    Run.objects.update(created_at=timezone.now() - timedelta(minutes=1))
    with try_lock(backup.lock_name):
        work.recover()
    drain_queue()
    assert calls == ["Ana"]


def test_work_fails_once_its_process_is_gone_and_not_before():
    started = work.start("Greet", greet, by=OPERATOR, name="Ana")
    Run.objects.update(state="running")
    with try_lock(started.lock_name):
        work.recover()
        assert Run.objects.get().state == "running"
    work.recover()
    assert Run.objects.get().state == "failed"


def test_a_killed_run_keeps_its_steps_for_those_who_may_read_them(console):
    started = work.start("Greet", greet, by=OPERATOR, name="killed")
    with pytest.raises(SystemExit):
        work.perform(started.pk)
    work.recover()
    shown = console("admin").get(started.get_absolute_url()).text
    assert "It was interrupted" in shown
    assert "Greeting" in shown
    assert "Greeting" not in console("member").get(started.get_absolute_url()).text


def test_an_upgrade_keeps_the_runs_of_both_earlier_tables(cli):
    def migrate(*target):
        result = cli.attempt("migrate", *target)
        assert result.returncode == 0, result.stderr

    migrate("console", "0003")
    try:
        with cli.superuser("console_db") as owner:
            owner.execute("""
                INSERT INTO console_work (title, state, finished_at, created_at, message, function,
                                          arguments, by, rank, step, next_url, retry_url)
                SELECT *, now(), 'Said.', 'gone.away', '{}', 'mia', 'member', '', '', ''
                FROM (VALUES ('Old', 'done', now()), ('Cut', 'running', NULL)) AS work;
                INSERT INTO console_jobrun (job, slot, state, attempts, message, created_at)
                VALUES ('backup', '2026-03-01 03:00Z', 'running', 2, '', now());
            """)
    finally:
        migrate()
        provisioning.provision_databases(cli.home)  # The tables came back without their grants.
    old, cut, scheduled = Run.objects.order_by("pk")
    assert (old.title, old.state, old.message, old.by) == ("Old", "done", "Said.", "mia")
    assert (cut.state, cut.is_finished) == ("failed", True)
    assert (scheduled.job, scheduled.slot.day, scheduled.attempts) == ("backup", 1, 2)
    assert scheduled.pk in jobs.due(timezone.now())
