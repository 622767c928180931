from datetime import UTC, datetime

import pytest

from apps.analytics import actions, moves, signals
from apps.analytics.models import SiteDay
from apps.bridge import visits
from apps.bridge.models import VisitSignal
from apps.console.approvals.models import Request
from apps.core.actions import agreed
from apps.core.actors import OPERATOR, Actor, StaffRole
from apps.core.errors import Refusal
from apps.retention import policies
from apps.retention.actions import show_policy
from tests.analytics.conftest import load, rows, signal
from tests.retention.conftest import add_policy, run_policy

NOW = datetime(2020, 1, 12, 12, tzinfo=UTC)
EVENTS = """n,at,day
1,2020-01-02T11:59:59.999999Z,2020-01-01
2,2020-01-02T12:00:00Z,2020-01-02
3,2020-01-02T12:00:00.000001Z,2020-01-03
4,,
"""


def run(policy):
    return run_policy(policy, as_of=NOW)


@pytest.mark.parametrize(
    ("words", "column", "left"),
    [
        ("delete rows from events older than 10 days daily", "at", [2, 3, 4]),
        ("delete rows from analytics.events older than 10 days daily", "day", [2, 3, 4]),
        ("keep the newest 1 rows of events daily", "at", [3, 4]),
    ],
)
def test_a_policy_keeps_rows_on_the_cutoff_and_nulls(clickhouse, words, column, left):
    load(EVENTS)
    policy = add_policy(words, column=column)
    assert "gone for good" in show_policy(policy.pk, by=OPERATOR).facts["Undo"]
    done = run(policy)
    assert (done.deleted, done.change) == ({"analytics.events": 4 - len(left)}, None)
    assert rows("SELECT n FROM events ORDER BY n") == [(n,) for n in left]


def test_a_policy_that_counted_on_undo_is_paused_by_the_move(enable):
    load(EVENTS)
    policy = add_policy("delete rows from events older than 10 days daily", column="at")
    assert any(f"cleanup resume {policy.pk}" in note for note in enable().notes)
    assert policies.is_paused(policy)

    asked = []
    assert "gone for good" in show_policy(policy.pk, by=OPERATOR).facts["Undo"]
    done = run_policy(policy, as_of=NOW, confirm=asked.append)
    assert asked == ["Delete 1 row of analytics.events? No copy is kept, so it cannot be undone."]
    assert "There is no undo" in done.message


def test_a_request_for_a_policy_goes_with_its_table(clickhouse):
    asked, member = {}, Actor("max", StaffRole.MEMBER)
    for table in ("events", "clicks"):
        load(EVENTS, table)
        asked[table] = add_policy(f"delete {table} older than 10 days", by=member, column="at")
    actions.drop_event_table("events", by=OPERATOR, confirm=agreed)
    assert list(Request.objects.inbox()) == [asked["clicks"]]


def test_a_policy_follows_its_table_to_clickhouse_and_back(enable):
    load(EVENTS)
    number = add_policy("delete rows from events older than 10 days daily", column="at").pk
    enable()
    assert run(policies.find(number)).deleted == {"analytics.events": 1}
    load(EVENTS, replace=True)
    moves.move_to_postgres("tests", by=OPERATOR)
    assert run(policies.find(number)).deleted == {"analytics.events": 1}


def test_a_new_table_of_a_dropped_ones_name_is_not_cleaned(either_engine):
    load(EVENTS)
    number = add_policy("delete rows from events older than 10 days daily", column="at").pk
    actions.drop_event_table("events", by=OPERATOR, confirm=agreed)
    load(EVENTS)
    with pytest.raises(Refusal, match="is another table"):
        run(policies.find(number))
    assert rows("SELECT count(*) FROM events") == [(4,)]


def test_rollups_outlive_the_signals(either_engine):
    visits.write(list(map(signal, ["2020-01-02 06:00", "2020-01-02 18:00", "2020-01-01"])))
    run(add_policy("delete signals older than 10 days daily"))
    assert (VisitSignal.objects.count(), rows("SELECT count(*) FROM signals")) == (1, [(2,)])
    visits.write([signal("2020-01-01"), signal("2020-01-02")])
    assert signals.flow() == 2
    assert [each.views for each in SiteDay.objects.order_by("day")] == [1, 3]
