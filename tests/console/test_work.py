from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone
from django_q.models import OrmQ

from apps.console import work
from apps.console.models import Work
from apps.core.actors import OPERATOR
from apps.core.errors import Refusal
from apps.core.locks import try_lock

calls = []


def greet(*, by, progress, name):
    calls.append(name)
    progress("Greeting", 1, 4)
    if name == "nobody":
        raise Refusal("There is nobody to greet.")
    if name == "bug":
        raise KeyError("a customer's secret")
    return work.Result(f"{by.name} greets {name}.", "/jobs/")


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
    ("name", "message"), [("nobody", "There is nobody to greet."), ("bug", "unexpected KeyError")]
)
def test_a_failure_is_recorded(drain_queue, name, message):
    started = work.start("Greet", greet, by=OPERATOR, name=name)
    drain_queue()
    started.refresh_from_db()
    assert (started.state, started.percent) == ("failed", 25)
    assert message in started.message
    assert "secret" not in started.message


def test_a_lost_task_is_sent_again(drain_queue):
    work.start("Greet", greet, by=OPERATOR, name="Ana")
    OrmQ.objects.all().delete()
    Work.objects.update(created_at=timezone.now() - timedelta(minutes=1))
    work.recover()
    drain_queue()
    assert calls == ["Ana"]


def test_work_fails_once_its_process_is_gone_and_not_before():
    started = work.start("Greet", greet, by=OPERATOR, name="Ana")
    Work.objects.update(state="running")
    with try_lock(f"work:{started.pk}"):
        work.recover()
        assert Work.objects.get().state == "running"
    work.recover()
    assert Work.objects.get().state == "failed"
