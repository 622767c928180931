from datetime import UTC, datetime, timedelta

import pytest
from django.utils import timezone

from apps.bridge.models import Comment, VisitSignal
from apps.core.actors import OPERATOR, Actor, StaffRole
from apps.core.errors import Refusal
from apps.retention import app_tables, policies
from apps.retention.models import CleanupResult
from apps.tables.undo import undo
from tests.retention.conftest import add_policy, run_policy

OLD = "delete rows from runs older than 90 days"
NEW_YEAR = datetime(2026, 1, 1)  # noqa: DTZ001 - it is in the policy's zone


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(app_tables, "MIN_ROWS", 1)
    monkeypatch.setattr(app_tables, "MAX_ROWS", 7)
    monkeypatch.setattr(app_tables, "WINDOW", 1)


def test_northwind_as_of_its_last_order(cli, run, rows, load, northwind):
    for name, key in (("orders", "order_id"), ("order_details", "order_id,product_id")):
        load((northwind / f"{name}.csv").read_text(), f"crm.{name}", key=key.split(","))
    run(
        "ALTER TABLE crm.order_details ADD FOREIGN KEY (order_id) "
        "REFERENCES crm.orders ON DELETE CASCADE"
    )
    before, words = (
        rows("crm.orders", "crm.order_details"),
        "delete rows from orders older than 90 days every Sunday",
    )
    with pytest.raises(Refusal, match="order_date or required_date or shipped_date, with --column"):
        add_policy(words)
    policy = cli.run("cleanup", "add", words, "--column", "order_date")
    command = ("cleanup", "run", policy["id"], "--as-of", "1998-05-06")
    counts = {"crm.orders": 623, "crm.order_details": 1635}

    assert (policy["cron"], policy["timezone"], len(policy["next_runs"])) == ("0 3 * * 0", "UTC", 3)
    assert cli.run(*command, "--dry-run")["deleted"] == counts
    assert "cap of 50%" in cli.refusal(*command)
    done = cli.run(*command, "--yes")
    assert done["deleted"] == counts
    assert run("SELECT count(*) FROM crm.orders WHERE order_date <= '1998-02-05'") == [(2,)]
    assert undo(done["change"], by=OPERATOR).restored == 623 + 1635
    assert rows("crm.orders", "crm.order_details") == before
    assert cli.run("cleanup", "show", policy["id"])["paused"]


@pytest.mark.parametrize(
    ("kind", "goes", "stays"),
    [
        ("date", "2025-12-30", "2025-12-31"),
        ("timestamp", "2025-12-30 23:59:59.999999", "2025-12-31 00:00"),
        ("timestamptz", "2025-12-30 14:59:59.999999Z", "2025-12-30 15:00Z"),
    ],
)
def test_rows_on_the_cutoff_and_without_a_time_stay(run, add, kind, goes, stays):
    run(
        f"CREATE TABLE crm.runs (at {kind}); "
        f"INSERT INTO crm.runs VALUES ('{goes}'), ('{stays}'), (NULL)"
    )

    done = run_policy(add("delete runs older than 1 day", timezone="Asia/Tokyo"), as_of=NEW_YEAR)

    assert done.deleted == {"crm.runs": 1}
    assert run(f"SELECT count(*) FROM crm.runs WHERE at = '{stays}' OR at IS NULL") == [(2,)]


def test_partitions_with_no_key_lose_only_their_old_rows_as_one_change(run, rows, add):
    """Every partition has a row at each place, so a place alone would name the wrong ones."""
    run("""
        CREATE TABLE crm.runs (part int, day date, pad text) PARTITION BY LIST (part);
        CREATE TABLE crm.a PARTITION OF crm.runs FOR VALUES IN (0);
        CREATE TABLE crm.b PARTITION OF crm.runs FOR VALUES IN (1);
        INSERT INTO crm.runs SELECT part, current_date - (n + part) % 2 * 100, repeat('x', 300)
        FROM generate_series(0, 1) part, generate_series(1, 60) n
    """)
    before, policy = rows("crm.runs"), add(OLD + " daily")

    done = run_policy(policy)

    assert done.deleted == {"crm.runs": 60}
    assert run("SELECT count(*), min(day) = current_date FROM crm.runs") == [(60, True)]
    assert "is paused" in undo(done.change, by=OPERATOR).notes[0]
    assert (rows("crm.runs"), policies.is_paused(policy)) == (before, True)


def test_the_preview_counts_what_the_run_then_does(runs, run, add):
    run("""
        CREATE TABLE crm.steps (id int PRIMARY KEY, run int REFERENCES crm.runs ON DELETE CASCADE,
                                retry_of int REFERENCES crm.steps ON DELETE CASCADE);
        CREATE TABLE crm.logs (run int REFERENCES crm.runs ON DELETE CASCADE,
                               step int REFERENCES crm.steps ON DELETE CASCADE);
        CREATE TABLE crm.notes (run int REFERENCES crm.runs ON DELETE SET NULL);
        INSERT INTO crm.steps VALUES (1, 99, NULL), (2, 0, 1), (3, 0, 2), (4, 0, NULL);
        INSERT INTO crm.logs VALUES (99, 1), (0, 3), (0, 4); INSERT INTO crm.notes VALUES (99), (0)
    """)
    policy = add(OLD)

    forecast = policies.preview(policy).forecast

    assert forecast.deleted == {"crm.runs": 9, "crm.steps": 3, "crm.logs": 2}
    assert forecast.detached == {"crm.notes": 1}
    assert run_policy(policy).deleted == forecast.deleted


def test_a_foreign_key_that_forbids_it_stops_the_run_before_any_row_goes(runs, run, add):
    run("CREATE TABLE crm.bills (run int REFERENCES crm.runs); INSERT INTO crm.bills VALUES (99)")
    policy = add(OLD)

    with pytest.raises(Refusal, match=r"1 of crm\.bills refer to them"):
        run_policy(policy)

    assert run("SELECT count(*) FROM crm.runs") == [(100,)]
    assert policy.runs.get().result == CleanupResult.FAILED


def test_a_chain_of_old_rows_does_not_take_a_pass_for_each_link(runs, run, add):
    run("ALTER TABLE crm.runs ADD after int REFERENCES crm.runs")
    run("UPDATE crm.runs SET after = id - 1 WHERE id > 60")
    policy, steps = add("delete runs older than 60 days"), []

    done = run_policy(policy, progress=lambda *step: steps.append(step))

    assert done.deleted == {"crm.runs": 39}
    assert len(steps) < 5


@pytest.mark.parametrize("action", ["NO ACTION", "RESTRICT"])
def test_old_rows_that_refer_to_each_other_in_a_cycle_go_together(runs, run, rows, add, action):
    run(f"ALTER TABLE crm.runs ADD twin int REFERENCES crm.runs ON DELETE {action}")
    run("UPDATE crm.runs SET twin = 160 - id WHERE id > 60")
    before = rows("crm.runs")

    done = run_policy(add("delete runs older than 60 days"))

    assert done.deleted == {"crm.runs": 39}
    undo(done.change, by=OPERATOR)
    assert rows("crm.runs") == before


@pytest.mark.parametrize(
    ("kept", "result"), [(2, CleanupResult.DELETED), (9, CleanupResult.NOTHING)]
)
def test_old_rows_that_a_trigger_keeps_are_reported(runs, run, add, kept, result):
    run(f"""
        CREATE FUNCTION crm.keep() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
        CREATE TRIGGER keep BEFORE DELETE ON crm.runs FOR EACH ROW WHEN (OLD.id >= 100 - {kept})
            EXECUTE FUNCTION crm.keep()
    """)

    done = run_policy(add(OLD))

    assert done.result == result
    assert f"crm.runs still has {kept} old rows" in done.message
    assert "no row" not in done.message


def test_pages_full_of_old_rows_lose_those_and_no_others(run, add, monkeypatch):
    monkeypatch.setattr(app_tables, "MAX_ROWS", 600)
    monkeypatch.setattr(app_tables, "MIN_ROWS", 50)
    run("""
        CREATE TABLE crm.runs AS SELECT n, current_date - (n % 5000 < 2000)::int * 100 AS day
        FROM generate_series(0, 9999) n
    """)

    assert run_policy(add(OLD)).deleted == {"crm.runs": 4000}
    assert run("SELECT count(*), min(day) = current_date FROM crm.runs") == [(6000, True)]


def test_keeping_the_newest_keeps_ties(runs, run, add):
    run("INSERT INTO crm.runs VALUES (100, current_date - 79), (101, NULL)")
    assert run_policy(add("keep the newest 80 in runs")).deleted == {"crm.runs": 20}
    assert run_policy(add("keep the newest 500 in runs")).result == CleanupResult.NOTHING
    assert run_policy(add("keep the newest 2 in runs", column="id")).deleted == {"crm.runs": 80}


def test_only_an_admin_passes_the_cap(runs, add):
    policy = add("delete runs older than 10 days", max_share=88)
    held = run_policy(policy, by=Actor("max", StaffRole.MEMBER))
    assert (held.result, "89 of the 100 rows" in held.message) == (CleanupResult.HELD, True)
    assert run_policy(policy).deleted == {"crm.runs": 89}


def test_an_interrupted_run_goes_on_with_its_cutoff_and_its_change(runs, rows, add):
    before, policy = rows("crm.runs"), add("delete runs older than 90 days")

    def die(step, done, total):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_policy(policy, as_of=timezone.now() + timedelta(days=30), progress=die)
    assert 61 < len(rows("crm.runs")[0]) < 100

    done = run_policy(policy)

    assert (done, done.deleted) == (policy.runs.get(), {"crm.runs": 39})
    undo(done.change, by=OPERATOR)
    assert rows("crm.runs") == before


def test_undoing_a_run_that_is_under_way_stops_it(runs, rows, add):
    before, policy = rows("crm.runs"), add("delete runs older than 60 days")
    with pytest.raises(Refusal, match="undone while it was under way"):
        run_policy(policy, progress=lambda *_: undo(policy.runs.get().change, by=OPERATOR))
    assert rows("crm.runs") == before


def test_with_no_undo_only_the_approved_tables_leave_no_copy(runs, run, add):
    policy = add(OLD, keeps_undo=False)
    run("""
        CREATE TABLE crm.precious AS SELECT current_user::text AS who;
        CREATE FUNCTION crm.sly() RETURNS trigger LANGUAGE plpgsql AS
            'BEGIN DELETE FROM crm.precious WHERE who = current_user; RETURN NULL; END';
        CREATE TRIGGER sly AFTER DELETE ON crm.runs EXECUTE FUNCTION crm.sly()
    """)

    done = run_policy(policy)

    assert done.deleted == {"crm.runs": 9, "crm.precious": 1}
    assert undo(done.change, by=OPERATOR).tables == {"crm.precious": 1}
    assert run("TABLE crm.precious") == [("bulkhead_apps",)]


def test_the_bridges_signals_and_rejected_entries_are_cleaned(add):
    for year in (2000, 2100):
        moment = datetime(year, 1, 1, tzinfo=UTC)
        VisitSignal.objects.create(key=f"{year:032}", occurred_at=moment, kind="view", visitor=1)
        for status in ("rejected", "pending", "approved"):
            Comment.objects.create(status=status, created_at=moment)

    for what in ("signals", "rejected comments"):
        policy = add(f"delete {what} older than 30 days")
        assert "There is no undo" in run_policy(policy).message

    assert (VisitSignal.objects.get().occurred_at.year, Comment.objects.count()) == (2100, 5)


def test_what_is_in_doubt_is_refused_with_the_choices(runs, run, add):
    run("""
        CREATE SCHEMA ops; CREATE TABLE ops.runs (began date, ended timestamptz);
        CREATE TABLE ops.hosts (id int, seen text)
    """)
    for words, message in {
        OLD: r"could be crm\.runs or ops\.runs",
        "delete ops.runs older than 1 day": "Choose began or ended",
        "delete ops.rns older than 1 day": r"can clean ops\.runs",
        "delete hosts older than 1 day": "no date or timestamp",
        "delete hosts older than 1 day by id": "does not tell how old",
        "keep the newest 5 in hosts": "Choose id",
        "delete audit_log older than 1 day": "no policy can clean the audit log",
        "delete crm.runs older than 1 day at 3am Mars/Base": "not a time zone",
        "delete crm.runs older than 99999 years": "before the year 1",
    }.items():
        with pytest.raises(Refusal, match=message):
            add(words)


def test_a_word_for_rows_that_is_also_a_table_is_not_passed_over(run, add):
    for name in ("orders", "items", "journal", "journal_entries"):
        run(f"CREATE TABLE crm.{name} (day date)")

    with pytest.raises(Refusal, match=r"crm\.orders or crm\.items"):
        add("delete items from orders older than 90 days")
    with pytest.raises(Refusal, match=r"crm\.journal or crm\.journal_entries"):
        add("delete journal entries older than 90 days")
    assert add("delete rows from journal older than 90 days").table == "crm.journal"
    assert add("delete items from items older than 90 days").table == "crm.items"


def test_a_domain_over_a_timestamp_is_a_time_column(run, add):
    run("""
        CREATE DOMAIN crm.moment AS timestamptz CHECK (VALUE > '2000-01-01');
        CREATE TABLE crm.runs (made crm.moment, born date);
        INSERT INTO crm.runs VALUES (now(), '1980-01-01'), ('2001-01-01', NULL)
    """)

    with pytest.raises(Refusal, match="made or born"):
        add(OLD)
    run_policy(add(OLD, column="made"))

    assert run("SELECT born::text FROM crm.runs") == [("1980-01-01",)]


def test_a_table_that_postgresql_would_quote_is_counted_under_one_name(run, add):
    run("""
        CREATE TABLE crm.order (id int PRIMARY KEY, day date,
                                part_of int REFERENCES crm.order ON DELETE CASCADE);
        INSERT INTO crm.order VALUES (1, '2000-01-01', NULL), (2, NULL, 1)
    """)
    policy = add("delete rows from crm.order older than 90 days")

    assert (
        policies.preview(policy).forecast.deleted == run_policy(policy).deleted == {"crm.order": 2}
    )
