from datetime import timedelta
from importlib import import_module
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.db import connection
from django.urls import reverse
from django.utils import timezone

from apps.analytics.models import Choice
from apps.console import jobs
from apps.console.approvals import workflow
from apps.console.approvals.models import Request
from apps.core.actors import OPERATOR, Actor, StaffRole
from apps.core.errors import Refusal
from apps.core.surfaces import Role
from apps.retention import actions, app_tables, policies
from apps.retention.models import CleanupResult, Policy
from apps.store import installation, lineage
from apps.tables import queries, trash
from apps.tables.names import TableName
from apps.tables.undo import undo
from tests.retention.conftest import run_policy

OLD = "delete rows from crm.runs older than 90 days daily"
RUNS, MEMBER = TableName("crm", "runs"), Actor("max", StaffRole.MEMBER)
NAMESAKE = """
    CREATE TABLE crm.runs (id int, day date);
    INSERT INTO crm.runs VALUES (1, '2000-01-01'), (2, current_date), (3, current_date)
"""
#: One of its three rows is old.
FILE = f"id,day\n1,2000-01-01\n2,{timezone.localdate()}\n3,{timezone.localdate()}\n"


def clean(policy):
    return run_policy(policy).deleted


def test_a_renamed_table_and_column_are_cleaned_and_their_namesakes_are_not(runs, run, add, cli):
    policy = add(OLD)
    run("CREATE SCHEMA old; ALTER TABLE crm.runs SET SCHEMA old")
    run('ALTER TABLE old.runs RENAME TO "Past"; ALTER TABLE old."Past" RENAME day TO began')
    run(f"""ALTER TABLE old."Past" ADD day date DEFAULT '2000-01-01'; {NAMESAKE}""")

    (listed,) = cli.run("--as", "agent", "cleanup", "list")["policies"]
    assert (listed["table"], listed["column"], listed["problem"]) == ('old."Past"', "began", None)
    assert 'old."Past"' in jobs.all_jobs()[policy.job_key].title
    assert clean(policy) == {'old."Past"': 9}
    assert run("SELECT count(*) FROM crm.runs") == [(3,)]


def test_a_new_table_of_the_old_name_is_not_cleaned_and_everyone_is_told(
    runs, run, add, cli, console
):
    policy = add(OLD)
    trash.drop_table(RUNS, by=OPERATOR)
    run(NAMESAKE)

    words = "The crm.runs that exists now is another table"
    assert words in cli.refusal("cleanup", "run", policy.pk)
    assert words in actions.show_policy(policy.pk, by=OPERATOR).problem
    assert words in actions.list_policies(by=OPERATOR)[0].problem
    assert (policy.runs.get().result, words in policy.runs.get().message) == (
        CleanupResult.FAILED,
        True,
    )
    viewer = console("viewer")
    assert words in viewer.get(reverse("retention:index")).text
    assert words in viewer.get(policy.get_absolute_url()).text
    assert run("SELECT count(*) FROM crm.runs") == [(3,)]
    assert clean(add(OLD)) == {"crm.runs": 1}


def test_a_table_is_cleaned_again_once_it_is_back_from_the_trash(runs, add):
    policy = add(OLD)
    trash.drop_table(RUNS, by=OPERATOR)
    with pytest.raises(Refusal, match=r"in the trash.*table restore crm\.runs"):
        clean(policy)
    trash.restore_table(RUNS, new_name=TableName("crm", "back"), by=OPERATOR)
    assert clean(policy) == {"crm.back": 9}


def test_a_new_column_of_the_old_name_is_not_gone_by(runs, run, add):
    policy = add(OLD)
    queries.alter_table(RUNS, "DROP day", by=OPERATOR)
    run("ALTER TABLE crm.runs ADD day date DEFAULT '2000-01-01'")
    with pytest.raises(Refusal, match=r"column day of crm\.runs.*dropped"):
        clean(policy)


@pytest.mark.parametrize("design", ["SELECT", "CREATE INDEX ON crm.runs (day)"])
def test_a_policy_goes_on_through_imports_that_replace_and_their_undo(run, load, add, design):
    load(FILE + "4,2000-01-01\n5,\n6,\n", "crm.runs")
    run(design)
    policy = add(OLD)
    load(FILE, "crm.runs", replace=True)
    last = load(FILE + "4,\n", "crm.runs", replace=True)
    assert clean(policy) == {"crm.runs": 1}

    undo(policy.runs.get().change, by=OPERATOR)
    undo(last.change, by=OPERATOR)
    assert clean(policy) == {"crm.runs": 1}
    assert run("SELECT count(*) FROM crm.runs") == [(2,)]


def test_a_replaced_table_that_is_restored_beside_the_new_one_is_left_alone(run, load, add):
    load(FILE, "crm.runs")
    policy = add(OLD, keeps_undo=False)
    load(FILE, "crm.runs", replace=True)
    trash.restore_table(RUNS, new_name=TableName("crm", "archive"), by=OPERATOR)
    own = add(OLD.replace("runs", "archive"))

    assert clean(policy) == {"crm.runs": 1}
    assert run("SELECT count(*) FROM bulkhead.chunk WHERE operation = 'DELETE'") == [(0,)]
    installation.current().delete_many(installation.current().list("lineage:"))
    run("INSERT INTO crm.runs VALUES (9, '2000-01-01')")
    assert (clean(policy), clean(own)) == ({"crm.runs": 1}, {"crm.archive": 1})


def test_replacing_a_namesake_does_not_hand_it_the_policy(run, load, add):
    load(FILE, "crm.runs")
    policy = add(OLD)
    trash.drop_table(RUNS, by=OPERATOR)
    load(FILE, "crm.runs", replace=True)
    load(FILE, "crm.runs", replace=True)
    with pytest.raises(Refusal, match="is another table"):
        clean(policy)


def test_a_record_of_lineage_alone_does_not_hand_a_policy_on(runs, run, load, add):
    policy, made = add(OLD), load(FILE, "crm.other")
    [(other,)] = run("SELECT id FROM bulkhead.relation WHERE name = 'crm.other'")
    claim = {"table_id": other, "change": made.change, "replaced_id": policy.table_id}
    lineage.record_table("crm.runs", source="a", sha256="a" * 64, by=OPERATOR, **claim)
    assert clean(policy) == {"crm.runs": 9}


def test_a_table_that_takes_the_name_in_mid_run_is_not_cleaned(runs, run, add, monkeypatch):
    def swap(*progress):
        if not run("SELECT 1 FROM pg_class WHERE relname = 'moved'"):
            run("ALTER TABLE crm.runs RENAME TO moved")
            run("CREATE TABLE crm.runs AS SELECT generate_series(1, 200), date '2000-01-01' AS day")

    run("UPDATE crm.runs SET day = '2000-01-01' WHERE id < 30")
    monkeypatch.setattr(app_tables, "MIN_ROWS", 1)
    with pytest.raises(Refusal, match=r"Another table took the name crm\.runs"):
        run_policy(add(OLD), progress=swap)
    assert run("SELECT count(*) FROM crm.runs") == [(200,)]


def test_a_request_is_for_the_table_that_was_shown(runs, run, add):
    request = add(OLD, by=MEMBER)
    run(f"ALTER TABLE crm.runs RENAME TO moved; {NAMESAKE}")
    workflow.approve_request(request.pk, by=OPERATOR)
    assert clean(Policy.objects.get()) == {"crm.moved": 9}

    request = add(OLD, by=MEMBER)
    trash.drop_table(RUNS, by=OPERATOR)
    run(NAMESAKE)
    with pytest.raises(Refusal, match=r"cannot be approved.*is another table"):
        workflow.approve_request(request.pk, by=OPERATOR)


def upgrade():
    """Take away what 0.1.0 did not store, and run the migration's step."""
    Policy.objects.update(table_id=None, column_id=None, column_identity=None)
    for request in Request.objects.all():
        del request.details["binding"]
        request.digest = request.compute_digest()
        request.save()
    migration = import_module("apps.retention.migrations.0003_bind_policies")
    migration.bind(apps, SimpleNamespace(connection=connection))


@pytest.fixture
def as_owner(login):
    """Migrations run as the owner, who reads the log of schema changes."""
    owner = login(Role.OWNER)
    owner.execute("GRANT SELECT (at, change_id) ON bulkhead.schema_change TO bulkhead_console")
    yield
    owner.execute("REVOKE SELECT (at, change_id) ON bulkhead.schema_change FROM bulkhead_console")


def test_the_migration_binds_policies_and_waiting_requests(run, load, add, as_owner):
    names = ["kept", '"Odd name"', "replaced", "trashed", "namesake", "asked"]
    for name in names:
        load(FILE, f"crm.{name}")
    made = [add(OLD.replace("runs", name)) for name in names[:-1]]
    signals, request = (
        add("delete signals older than 9 days"),
        add(OLD.replace("runs", "asked"), by=MEMBER),
    )
    load(FILE, "crm.replaced", replace=True)
    for name in ("trashed", "namesake"):
        trash.drop_table(TableName("crm", name), by=OPERATOR)
    load(FILE, "crm.namesake")

    upgrade()

    run("ALTER TABLE crm.kept RENAME TO moved; ALTER TABLE crm.asked RENAME TO asked2")
    trash.restore_table(TableName("crm", "trashed"), by=OPERATOR)
    workflow.approve_request(request.pk, by=OPERATOR)
    cleaned = [list(clean(each)) for each in (*made[:-1], Policy.objects.last())]
    assert cleaned == [[f"crm.{n}"] for n in ("moved", *names[1:4], "asked2")]
    assert run_policy(policies.find(signals.pk)).result == CleanupResult.NOTHING
    with pytest.raises(Refusal, match="is another table"):
        clean(made[-1])


def test_the_migration_leaves_a_policy_in_clickhouse_to_its_name(load, add, as_owner):
    load(FILE, "analytics.events")
    add(OLD.replace("crm.runs", "analytics.events"))
    trash.drop_table(TableName("analytics", "events"), by=OPERATOR)
    Choice.objects.create(engine="clickhouse", at=timezone.now() + timedelta(seconds=1))
    upgrade()
    assert Policy.objects.get().table_id is None
