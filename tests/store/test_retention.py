import json
from datetime import timedelta

import pytest
from pydantic import ValidationError

from apps.console import jobs
from apps.core.actors import OPERATOR
from apps.core.configuration import Retention
from apps.store import Unavailable, installation, notifications, open_store, retention
from apps.store.notifications import NOTICES, Notice
from apps.store.records import SnapshotId, now
from apps.store.switches import SwitchSnapshot


def aged(days):
    return json.dumps({"at": (now() - timedelta(days)).isoformat(), "more": "fields"})


@pytest.fixture
def memory():
    return open_store("memory://")


def sweep(store, **policy):
    """Do a dry run and a real one, which must agree, and return the tallies."""
    before = dict(store.items())
    foreseen = retention.sweep(store, Retention(**policy), dry_run=True)
    assert dict(store.items()) == before
    tallies = retention.sweep(store, Retention(**policy))
    assert [(t.deleted, t.kept) for t in tallies] == [(t.deleted, t.kept) for t in foreseen]
    assert sum(tally.deleted for tally in tallies) == len(before) - len(store.list())
    return {tally.namespace: tally for tally in tallies}


@pytest.mark.parametrize(
    ("name", "days"),
    [("sessions", 30), ("lineage", 90), ("audit", 365), ("cron", 30), ("exec", 30)],
)
def test_records_are_kept_for_their_default_or_a_chosen_time(memory, name, days):
    memory.set_many({f"{name}:new": aged(days - 0.01), f"{name}:old": aged(days + 0.01)})
    assert sweep(memory, **{f"{name}_days": "always"})[f"{name}:"].kept == 2
    sweep(memory)
    assert memory.list() == [f"{name}:new"]
    sweep(memory, **{f"{name}_days": days - 1})
    assert memory.list() == []


def test_skills_stay_unless_a_time_is_set_and_other_keys_always_do(memory):
    memory.set_many({"skills:a": aged(9000), "other:a": aged(9000)})
    assert sweep(memory)["skills:"].kept == 1
    sweep(memory, skills_days=1)
    assert memory.list() == ["other:a"]


def test_taint_lasts_as_long_as_its_session(memory):
    stays = {
        "sessions:live": aged(1),
        "taint:live:internal": aged(400),
        "sessions:parts:2": aged(1),
        "taint:parts": aged(400),
        "sessions:damaged": "{",
        "taint:damaged:restricted": aged(400),
        "taint:deleted-by-the-agent:restricted": aged(1),
        "taint:" + "x" * 394: aged(400),
    }
    goes = ["sessions:old", "taint:old:internal", "sessions:parts:1", "taint:liv:internal"]
    memory.set_many(stays | dict.fromkeys(goes, aged(31)))
    sweep(memory)
    assert memory.list() == sorted(stays)


def test_notice_stays_until_a_week_after_its_delivery(platform):
    for title, days in [("undelivered", None), ("recent", 6), ("old", 8)]:
        notifications.notify(title, key=title)
        delivered_at = days and now() - timedelta(days)
        notice = next(Notice.scan(platform, NOTICES))
        notice.changed(at=now() - timedelta(900), delivered_at=delivered_at).save(platform)
    assert sweep(platform)["notifications:"].deleted == 3  # With its subject and its index entry.
    for title in ("undelivered", "recent", "old"):
        notifications.notify(f"{title} again", key=title)
    titles = [notice.title for notice in Notice.scan(platform, NOTICES)]
    assert titles == ["old again", "recent", "undelivered"]


def test_last_ten_readable_snapshots_stay(memory):
    memory.set("config:a", "damaged")
    for number in range(12):
        SwitchSnapshot(id=SnapshotId.new(), by=str(number), switches={}).save(memory)
    assert sweep(memory)["config:"].unreadable == 1
    assert [int(each.by) for each in SwitchSnapshot.scan(memory, "config:")] == [*range(11, 1, -1)]


def test_unreadable_records_are_kept_and_reported(memory):
    damaged = ["text", "[]", "{}", '{"at": 20200101}', '{"at": "2020-01-01T00:00"}', "[" * 9000]
    memory.set_many({f"exec:{number}": text for number, text in enumerate(damaged)})
    memory.set("exec:z", aged(31))
    tally = sweep(memory)["exec:"]
    assert (tally.deleted, tally.unreadable) == (1, len(damaged))
    assert [fault.split()[0] for fault in tally.faults] == memory.list()


def test_record_that_is_renewed_during_the_sweep_survives(memory, monkeypatch):
    memory.set("sessions:a", aged(31))
    swap = memory.compare_and_set

    def renew_first(key, *values):
        memory.set(key, aged(0))
        return swap(key, *values)

    monkeypatch.setattr(memory, "compare_and_set", renew_first)
    assert retention.sweep(memory, Retention())[0].deleted == 0
    assert memory.list() == ["sessions:a"]


def test_backend_that_is_down_stops_the_sweep_but_not_the_trail(configure):
    configure(store={"url": "sqlite:////dev/null/store.db"})
    store = installation.current()
    store.set("audit:old", aged(400))
    with pytest.raises(Unavailable):
        retention.sweep(store, Retention())
    assert store.has("audit:old")


@pytest.mark.parametrize("days", [0, -1, True, 1.5, "never", "30 days"])
def test_time_that_could_be_misread_is_refused(days):
    with pytest.raises(ValidationError):
        Retention(audit_days=days)


def test_daily_job_applies_the_installations_times_and_tells_admins_once(platform, configure):
    configure(store={"retention": {"audit_days": 5}})
    platform.set_many({"audit:old": aged(6), "audit:damaged": "{"})
    job = jobs.all_jobs()["sweep-store"]
    assert job.run(None) == "Deleted 1 expired record. Unreadable, and so kept: 1."
    job.run(None)
    (notice,) = notifications.notices(platform, OPERATOR)
    assert notice.body.startswith("audit:damaged cannot be read")
