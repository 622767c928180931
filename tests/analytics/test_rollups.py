from datetime import date
from functools import partial
from itertools import product

import pytest

from apps.analytics import actions, engines, rollups, tasks
from apps.analytics.models import Rollup
from apps.analytics.rollup_plans import Bucket, RollupPlan
from apps.console import jobs
from apps.console.approvals import workflow
from apps.core.actions import agreed
from apps.core.actors import OPERATOR, Actor, StaffRole
from apps.core.errors import Refusal
from apps.core.surfaces import Role
from apps.tables import connections, labels
from apps.tables.catalog import Label
from apps.tables.names import ColumnName
from tests.analytics import seeded
from tests.analytics.conftest import app_rows, load, rows, write


def declaration(**more):
    usual = {"name": "daily", "table": "events", "time": "at", "timezone": "UTC"}
    return rollups.NewRollup(**usual | more)


def declare(**more):
    return rollups.add(declaration(**more), by=OPERATOR)


def copy(**how):
    return rollups.copy_rollup("daily", by=OPERATOR, **how)


def label_of(column):
    return labels.current(ColumnName.parse(column))


def test_both_engines_give_the_numbers_that_python_does(enable):
    def everything(some):
        engine, found = engines.current(), {}
        table = engine.table("events")
        for bucket, zone in product(Bucket, seeded.ZONES):
            computed = rollups.compute(
                engine, RollupPlan.make(seeded.definition(bucket, zone), table)
            )
            assert set(computed) == seeded.expected(some, bucket, zone), (bucket, zone)
            found[bucket, zone] = repr(computed)
        return found

    events = seeded.events()
    load(seeded.as_csv(events[:1000]))
    on_postgres = everything(events[:1000])
    enable()
    assert everything(events[:1000]) == on_postgres
    load(seeded.as_csv(events[1000:]), append=True)
    everything(events)


def test_quantiles_dates_and_wall_clocks_agree(either_engine):
    lines = (f"2026-03-29 02:30,2026-03-29,{n},{n % 2 == 0}\n" for n in range(1, 101))
    load("at,on,n,even\n" + "".join(lines))
    levels = ("p0:n", "p7:n", "p29:n", "p99.9:n", "p100:n")
    declare(name="hours", bucket="hour", measures=levels)
    ((hour, *figures),) = rollups.compute_rollup("hours", by=OPERATOR).rows
    assert (hour.isoformat(), figures) == ("2026-03-29T02:00:00", [100, 1, 7, 29, 100, 100])
    declare(name="weeks", time="on", bucket="week", dimensions=("even",))
    monday = date(2026, 3, 23)
    assert repr(rollups.compute_rollup("weeks", by=OPERATOR).rows) == repr(
        [(monday, False, 50), (monday, True, 50)]
    )


def test_the_command_finds_the_time_and_splits_lists_at_commas(cli):
    load("at,page,ms\n2026-01-01,/,5\n")
    typed = (
        "--table",
        "events",
        "--by",
        "page",
        "--measure",
        "count, p95:ms",
        "--measure",
        "sum(ms)",
    )
    assert cli.run("analytics", "rollup", "add", "daily", *typed)["time"] == "at"
    assert rollups.compute_rollup("daily", by=OPERATOR).columns == [
        "day",
        "page",
        "count",
        "p95_ms",
        "sum_ms",
    ]


def test_a_declaration_that_cannot_work_is_refused_with_its_cause(db):
    load("at,day,page,count\n2026-01-01 10:00,2026-01-01,/,1\n")
    write("CREATE SCHEMA crm; CREATE TABLE crm.customers (id int)")
    for wrong, cause in (
        ({"time": "page"}, "a date or a timestamp"),
        ({"time": "day", "bucket": "hour"}, "no hours"),
        ({"timezone": "Asia/Tokyo"}, "no time zone"),
        ({"measures": ("sum:page",)}, "not a number"),
        ({"measures": ("total:count",)}, "not a measure"),
        ({"dimensions": ("pages",)}, "no column pages"),
        ({"dimensions": ("count",)}, "two columns called count"),
        ({"target": "crm.customers"}, "in use"),
        ({"cron": "0 3 * * *"}, "--schedule says"),
    ):
        with pytest.raises(Refusal, match=cause):
            declare(**wrong)
    assert not Rollup.objects.exists()


def test_values_that_only_postgres_has_are_rolled_up_or_explained(db):
    write("""
        CREATE SCHEMA analytics; CREATE TABLE analytics.events (at date, size numeric, due date);
        INSERT INTO analytics.events VALUES ('2026-01-01', 'NaN', 'infinity'),
            ('2026-01-01', 1, '2026-01-01'), ('2026-01-01', 'Infinity', NULL)
    """)
    declare(dimensions=("size",), measures=("mean:size",), target="stats.daily")
    assert [str(row[-1]) for row in rollups.compute_rollup("daily", by=OPERATOR).rows] == [
        "1",
        "Infinity",
        "NaN",
    ]
    assert (copy().buckets, copy().change) == (1, None)
    for name, more in (("by_due", {"dimensions": ("due",)}), ("on_due", {"time": "due"})):
        declare(name=name, **more)
        with pytest.raises(Refusal, match="due has the value infinity"):
            rollups.compute_rollup(name, by=OPERATOR)


def test_a_copy_takes_in_late_events_and_outlives_deleted_ones(either_engine):
    def replace_with(*days):
        load("at\n" + "".join(f"2026-01-0{day}T12:00:00Z\n" for day in days), replace=True)

    def counts():
        return {day.day: count for day, count in app_rows("TABLE stats.daily")}

    replace_with(1, 2, 2, 3, 3, 4)
    declare(target="stats.daily")
    assert jobs.all_jobs()["rollup:daily"].run(None).startswith("Wrote 4 buckets")
    assert copy().change is None
    replace_with(1, 1, 2, 2, 3, 3, 4)
    assert (copy().buckets, counts()) == (1, {1: 2, 2: 2, 3: 2, 4: 1})
    # Cleanup has cut into the second day, and someone has deleted events of later ones.
    replace_with(2, 3, 5)
    assert (copy().buckets, counts()) == (3, {1: 2, 2: 2, 3: 1, 5: 1})
    assert (copy(rebuild=True).buckets, counts()) == (2, {2: 1, 3: 1, 5: 1})


def test_both_halves_of_a_repeated_hour_are_copied(db, settings):
    settings.TIME_ZONE = "Europe/Madrid"
    load("at\n2026-10-25T00:30:00Z\n2026-10-25T01:30:00Z\n")
    declare(bucket="hour", timezone="Europe/Madrid", target="stats.hourly")
    assert (copy().buckets, copy().change) == (2, None)


def test_a_confidential_column_stays_so_through_a_sync_and_a_rollup(either_engine):
    write("""
        CREATE SCHEMA hr; CREATE TABLE hr.pay (at date, team text, salary int, hours int);
        INSERT INTO hr.pay VALUES ('2026-01-01', 'ops', 91000, 40)
    """)
    labels.raise_to(ColumnName.parse("hr.pay.salary"), Label.CONFIDENTIAL, by=OPERATOR)
    actions.follow_table("hr.pay", "events", by=OPERATOR)
    declare(dimensions=("team",), measures=("sum:salary", "sum:hours"), target="stats.daily")
    copy()
    assert label_of("stats.daily.sum_salary") is Label.CONFIDENTIAL
    with connections.reading(Role.REPORTER) as reporter:
        assert reporter.execute("SELECT team, sum_hours FROM stats.daily").fetchall() == [
            ("ops", 40)
        ]
    for query in ("SELECT sum_salary FROM stats.daily", "SELECT salary FROM analytics.events"):
        with pytest.raises(connections.QueryFailed), connections.reading(Role.REPORTER) as reporter:
            reporter.execute(query)

    labels.set_to(ColumnName.parse("stats.daily.sum_salary"), Label.INTERNAL, by=OPERATOR)
    copy()
    assert label_of("stats.daily.sum_salary") is Label.INTERNAL
    labels.raise_to(ColumnName.parse("hr.pay.team"), Label.RESTRICTED, by=OPERATOR)
    tasks.pass_on_labels()
    for column in ("team", "count", "sum_salary"):
        assert label_of(f"stats.daily.{column}") is Label.RESTRICTED


def test_the_label_of_an_imported_column_reaches_its_rollup(either_engine):
    load("at,ip\n2026-01-01,one\n")
    actions.label_event_column("events.ip", Label.RESTRICTED, by=OPERATOR)
    declare(measures=("distinct:ip",), target="stats.daily")
    copy()
    assert label_of("stats.daily.distinct_ip") is Label.RESTRICTED
    assert label_of("stats.daily.count") is Label.INTERNAL
    with pytest.raises(Refusal, match="Remove it first"):
        actions.drop_event_table("events", by=OPERATOR, confirm=agreed)


def test_others_ask_an_admin_for_a_sync_and_a_rollup(db, console):
    write("CREATE SCHEMA shop; CREATE TABLE shop.orders AS SELECT current_date AS at")
    member, admin = Actor("max", StaffRole.MEMBER), console("admin")
    for ask, shown in (
        (partial(actions.follow_table, "shop.orders", "events"), "follows shop.orders"),
        (
            partial(
                actions.add_rollup, "daily", "events", into="stats.daily", schedule="daily at 3am"
            ),
            "every day at 3am",
        ),
    ):
        request = ask(by=member)
        assert shown in admin.get(request.url).text
        workflow.approve_request(request.pk, digest=request.digest, by=OPERATOR)
    jobs.all_jobs()["sync:events"].run(None)
    assert rows("SELECT count(*) FROM events") == [(1,)]
    assert [count for _, count in rollups.compute_rollup("daily", by=OPERATOR).rows] == [1]


def test_a_request_for_what_an_admin_then_adds_is_withdrawn(db):
    load("at\n2026-01-01\n")
    asked = actions.add_rollup("daily", "events", by=Actor("max", StaffRole.MEMBER))
    actions.add_rollup("daily", "events", by=OPERATOR)
    asked.refresh_from_db()
    assert asked.state == "void"
