from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from django.conf import settings
from django.urls import reverse
from django.utils import timezone
from django.utils.module_loading import import_string

from apps.console import jobs, qcluster, work
from apps.console.models import Run
from apps.core.locks import try_lock


def at(day, hour, minute=0):
    return datetime(2026, 10, day, hour, minute, tzinfo=UTC)


@pytest.fixture
def slots(db, monkeypatch):
    """The slots in which a job that is due at 02:30 in Madrid has run."""
    ran = []

    def run(job_run):
        ran.append(job_run.slot)
        return "Done."

    job = jobs.ScheduledJob(
        "nightly", "Nightly", "30 2 * * *", run, ZoneInfo("Europe/Madrid"), at(20, 12)
    )
    monkeypatch.setattr(jobs, "all_jobs", lambda: {job.key: job})
    return ran


def tick(now, worker="worker"):
    jobs.perform_due(now, worker=worker)


def test_a_slot_runs_once_however_often_beat_ticks(slots):
    for now in (at(20, 13), at(21, 0, 29), at(21, 0, 30), at(21, 0, 31), at(21, 9)):
        tick(now)
    assert slots == [at(21, 0, 30)]


def test_after_downtime_only_the_last_missed_slot_runs(slots):
    tick(at(24, 12))
    assert slots == [at(24, 0, 30)]


def test_the_hour_that_repeats_in_autumn_runs_once(slots):
    for hour in range(4):
        tick(at(25, hour, 15))
        tick(at(25, hour, 45))
    assert [slot for slot in slots if slot.day == 25] == [at(25, 0, 30)]


def test_a_second_worker_leaves_a_running_job_alone(slots):
    with try_lock("job:nightly"):
        tick(at(21, 1))
    assert slots == []


def test_long_jobs_leave_a_process_of_each_worker_free(db, monkeypatch):
    under_way, seen = [], {}

    def run(job_run):
        """While it runs, the same worker gets a tick, and then another worker does."""
        under_way.append(job_run.job)
        seen[job_run.job] = list(under_way)
        tick(at(21, 1))
        if job_run.job == "b":
            assert "c" not in seen
            tick(at(21, 1), worker="worker-2")
        return under_way.pop()

    known = {key: jobs.ScheduledJob(key, key, "0 0 * * *", run) for key in "abc"}
    monkeypatch.setattr(jobs, "all_jobs", lambda: known)
    tick(at(21, 1))

    assert seen == {"a": ["a"], "b": ["a", "b"], "c": ["a", "b", "c"]}
    assert [run.state for run in Run.objects.all()] == ["done"] * 3


def test_a_run_whose_worker_died_is_begun_again_but_not_for_ever(slots):
    jobs.due(at(21, 1))
    Run.objects.update(state="running", attempts=1)
    tick(at(21, 1))
    jobs.due(at(22, 1))
    Run.objects.filter(finished_at=None).update(state="running", attempts=jobs.MAX_ATTEMPTS)
    tick(at(22, 1))
    assert slots == [at(21, 0, 30)]
    assert [run.state for run in Run.objects.order_by("slot")] == ["done", "failed"]


def test_admins_are_told_of_a_failed_run(slots, console):
    jobs.due(at(21, 1))
    Run.objects.update(state="running", attempts=jobs.MAX_ATTEMPTS)
    tick(at(21, 1))
    assert "Its worker died 3 times" in console("admin").get(reverse("store:notices")).text


def test_the_hour_that_is_skipped_in_spring_runs_once(slots):
    spring = [datetime(2027, 3, 28, hour, 45, tzinfo=UTC) for hour in range(4)]
    for now in spring:
        tick(now)
    assert [slot for slot in slots if slot.day == 28] == [spring[1].replace(minute=0)]


def test_a_job_that_is_switched_off_does_not_run(slots, console):
    switch, off = reverse("console:switch_job"), {"job": "nightly", "off": ""}
    assert console("member").post(switch, off).status_code == 403
    assert "Turn on" in console("admin").post(switch, off, follow=True).text
    tick(timezone.now() + timedelta(days=2))
    assert slots == []


def test_admins_are_told_of_a_job_that_nothing_has_run(slots, console):
    admin = console("admin")
    tick(at(21, 1))
    jobs.report_overdue(at(22, 1))
    assert "overdue" not in admin.get(reverse("store:notices")).text
    jobs.report_overdue(at(22, 2))
    assert "overdue" in admin.get(reverse("store:notices")).text


def test_no_slot_runs_early(slots):
    tick(at(21, 0, 30) - timedelta(milliseconds=1))
    assert slots == []


def broken_source():
    yield jobs.ScheduledJob("before", "Before", "0 0 * * *", lambda run: "Done.")
    raise KeyError("a customer's secret")


def bad_cron():
    yield jobs.ScheduledJob("bad", "Bad", "61 * * * *", lambda run: "Done.")


def good_source():
    yield jobs.ScheduledJob("after", "After", "0 0 * * *", lambda run: "Done.")


@pytest.mark.parametrize("source", ["broken_source", "bad_cron", "no_such_source"])
def test_a_source_that_raises_stops_no_other_and_is_shown_as_failed(source, console, monkeypatch):
    paths = [f"{__name__}.{name}" for name in (source, "good_source")]
    monkeypatch.setattr(jobs.SCHEDULED_JOBS, "paths", paths)
    waiting = Run.objects.create(job="hidden", slot=at(20, 0))
    tick(timezone.now())
    states = dict(Run.objects.values_list("job", "state"))
    assert (states["after"], states[f"source:{paths[0]}"]) == ("done", "failed")
    assert states[waiting.job] == "waiting"
    admin = console("admin")
    for address in ("/", "/jobs/", reverse("store:notices")):
        assert "Find the scheduled jobs of console" in (text := admin.get(address).text)
        assert "a customer" not in text


def test_a_killed_run_waits_for_its_next_attempt_and_is_not_shown_as_running(slots):
    jobs.due(at(21, 1))
    Run.objects.update(state="running", attempts=1)
    with try_lock("job:nightly"):
        work.recover()
        assert Run.objects.get().state == "running"
    work.recover()
    assert Run.objects.get().state == "waiting"


def test_the_page_says_a_schedule_in_words(slots, console):
    text = console("viewer").get("/jobs/").text
    assert "Every day at 2:30am (Europe/Madrid)" in text
    assert "30 2 * * *" not in text


def test_the_idle_qcluster_sees_when_the_scheduler_has_stalled(slots, monkeypatch):
    monkeypatch.setattr(qcluster, "OVERDUE_CHECK_SECONDS", 0)
    Run.objects.create(job="nightly", slot=timezone.now() - timedelta(hours=2))
    [task] = qcluster.wait_for_work(settings.HOME)
    assert import_string(task) is jobs.report_overdue
