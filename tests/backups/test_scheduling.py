from datetime import UTC, datetime, timedelta
from importlib import import_module
from types import SimpleNamespace

import pytest
from django.db import connection
from django.utils import timezone

from apps.backups import runs
from apps.backups.models import JOB, Schedule
from apps.console import jobs
from apps.console.models import Run
from apps.core.actors import OPERATOR
from apps.core.errors import Refusal


def migrate():
    migration = import_module("apps.backups.migrations.0002_daily_by_default")
    models = {"Schedule": Schedule, "JobRun": Run}
    apps = SimpleNamespace(get_model=lambda app, name: models[name])
    migration.schedule_daily(apps, SimpleNamespace(connection=connection))


def at(day, hour, minute=0):
    return datetime(2026, 3, day, hour, minute, tzinfo=UTC)


def backups_due(now):
    return list(Run.objects.filter(pk__in=jobs.due(now), job=JOB))


@pytest.fixture
def installed_just_before_three(db):
    migrate()
    Schedule.objects.update(changed_at=at(1, 2, 59))


def test_a_new_installation_is_left_alone_at_first_and_then_makes_up_for_a_night_off(
    installed_just_before_three,
):
    assert backups_due(at(1, 3, 1)) == []
    assert [run.slot for run in backups_due(at(2, 9))] == [at(2, 3)]


def test_an_upgrade_keeps_a_schedule_that_someone_chose(db):
    runs.set_schedule("every Sunday at 3am", by=OPERATOR)
    migrate()
    assert runs.show_schedule(by=OPERATOR).cron == "0 3 * * 0"


def test_an_upgrade_does_not_bring_back_a_schedule_that_someone_stopped(db):
    Run.objects.create(job=JOB, slot=at(1, 3))
    migrate()
    assert runs.show_schedule(by=OPERATOR).next_runs == []


def test_an_upgrade_does_not_switch_the_job_on(db):
    jobs.record_switch(JOB, on=False, by=OPERATOR)
    migrate()
    assert runs.show_schedule(by=OPERATOR).next_runs == []


def test_a_failed_backup_is_tried_again_an_hour_later_but_not_for_ever(
    installed_just_before_three, monkeypatch
):
    tried = []

    def fail():
        tried.append(timezone.now())
        raise Refusal("A table is locked.")

    monkeypatch.setattr(runs, "back_up_on_schedule", fail)
    for minutes in range(0, 400, 35):
        now = at(2, 3) + timedelta(minutes=minutes)
        monkeypatch.setattr(timezone, "now", lambda now=now: now)
        for run in backups_due(now):
            jobs.perform(run.pk)
    assert tried == [at(2, 3), at(2, 4, 10), at(2, 5, 20)]


def test_the_overview_says_when_a_backup_is_late_or_off(installed_just_before_three, console):
    Schedule.objects.update(changed_at=timezone.now() - timedelta(days=3))
    viewer = console("viewer")
    assert "One was due" in viewer.get("/").text
    runs.set_schedule("off", by=OPERATOR)
    assert "Scheduled backups are off." in viewer.get("/").text
