from datetime import date

import pytest
from django.conf import settings

from apps.analytics import engines, signals, tasks
from apps.analytics.clickhouse import connection
from apps.analytics.engines import SIGNALS_QUERY_ID
from apps.analytics.models import PageDay, ReferrerDay, SiteDay, SiteHour
from apps.bridge import visits
from apps.core.errors import Refusal
from apps.core.surfaces import Account
from tests.analytics.conftest import rows, signal


def days():
    return {row.day.day: (row.views, row.visitors) for row in SiteDay.objects.all()}


@pytest.mark.parametrize("is_written", [False, True])
def test_each_signal_arrives_once_wherever_a_worker_dies(either_engine, monkeypatch, is_written):
    visits.write([signal(f"2026-01-0{1 + n % 3} 12:00", visitor=n) for n in range(6)])
    kind = type(engines.current())
    add, calls = kind.add_signals, []

    def die_at_the_second(engine, frame):
        calls.append(frame)
        if is_written or len(calls) != 2:
            add(engine, frame)
        if len(calls) == 2:
            raise SystemExit

    monkeypatch.setattr(signals, "BATCH_ROWS", 3)
    monkeypatch.setattr(kind, "add_signals", die_at_the_second)
    with pytest.raises(SystemExit):
        signals.flow()
    assert (signals.flow(), signals.flow()) == (0 if is_written else 3, 0)
    assert rows("SELECT visitor FROM signals ORDER BY id") == [(n,) for n in range(6)]
    assert days() == {1: (2, 2), 2: (2, 2), 3: (2, 2)}
    assert not tasks._has_signals_waiting()


def test_nothing_is_sent_while_a_dead_workers_batch_is_still_being_written(clickhouse):
    visits.write([signal("2026-01-01")])
    with connection.connect(settings.HOME, Account.CONSOLE) as dead:
        dead.connection.send_query("INSERT INTO signals VALUES", query_id=SIGNALS_QUERY_ID)
        dead.connection.send_external_tables(None)
        dead.receive_sample_block()
        with pytest.raises(Refusal, match="already running"):
            signals.flow()


def test_rollups_follow_the_installations_days_and_take_in_late_signals(either_engine, settings):
    settings.TIME_ZONE = "Europe/Madrid"
    long_day = ["2026-10-24 22:00", "2026-10-25 00:30", "2026-10-25 01:30", "2026-10-25 22:59:59.9"]
    visits.write([*map(signal, long_day), signal("2026-10-25 23:00")])
    signals.flow()
    late = {"slug": "it's", "visitor": -(2**63)}
    visits.write(
        [
            signal("2026-10-25 01:45", referrer="example.org", **late),
            signal("2026-10-25 01:46", kind="helpful", **late),
        ]
    )
    signals.flow()
    assert days() == {25: (5, 2), 26: (1, 1)}
    hours = SiteHour.objects.filter(day=date(2026, 10, 25)).order_by("hour")
    assert [(each.hour.hour, each.views) for each in hours] == [(22, 1), (0, 1), (1, 2), (22, 1)]
    assert PageDay.objects.values_list("views", "helpful").get(slug="it's") == (1, 1)
    assert list(ReferrerDay.objects.values_list("referrer", "views")) == [("example.org", 1)]


def test_a_time_that_clickhouse_cannot_hold_does_not_stop_the_flow(clickhouse):
    visits.write([signal("0001-01-02"), signal("9999-01-01"), signal("2026-01-05")])
    assert signals.flow() == 3
    assert SiteDay.objects.get(day=date(2026, 1, 5)).views == 1
