import os
import signal
from datetime import timedelta

import psycopg
import pytest
from celery import Celery
from django.urls import reverse
from django.utils import timezone

from apps.console import jobs
from apps.console.approvals import workflow
from apps.console.approvals.models import Request
from apps.console.models import Run
from apps.core.actors import AGENT, OPERATOR
from apps.core.errors import NotAllowed
from apps.retention import actions
from apps.retention.models import CleanupResult, Policy
from apps.tables import trash
from apps.tables.names import TableName
from apps.tables.undo import AFTER_UNDO, undo
from config.beat import TICK
from tests.installation import eventually
from tests.retention.conftest import run_policy
from tests.retention.test_console import shown

DAILY = "delete rows from runs older than 90 days daily"


def tick(policy, days):
    """What beat and a worker do for this policy, so many days from now."""
    jobs.due(timezone.now() + timedelta(days=days))
    for run in Run.objects.filter(job=policy.job_key):
        jobs.perform(run.pk)
    return [run.result for run in policy.runs.order_by("pk")]


def test_the_history_tells_nothing_to_do_from_failed(runs, run, add, console):
    policy = add(DAILY)
    assert tick(policy, 0) == []
    assert tick(policy, 1) == tick(policy, 1) == [CleanupResult.DELETED]
    assert policy.runs.get().background_run.job == policy.job_key
    Run.objects.update(finished_at=None)  # As if the worker had died just after the run.
    tick(policy, 2)
    tick(policy, 2)
    trash.drop_table(TableName("crm", "runs"), by=OPERATOR)

    assert tick(policy, 3) == [CleanupResult.DELETED, CleanupResult.NOTHING, CleanupResult.FAILED]
    admin = console("admin")
    assert "is in the trash" in admin.get(reverse("store:notices")).text
    assert "is in the trash" in admin.get(policy.get_absolute_url()).text


def test_a_scheduled_run_over_the_cap_waits_for_an_admin(runs, run, add, drain_queue):
    policy = add("delete runs older than 10 days daily")
    assert tick(policy, 1) == [CleanupResult.HELD]
    request = Request.objects.inbox().get()
    assert request.title == "Delete 89 of the 100 rows of crm.runs"

    workflow.approve_request(request.pk, by=OPERATOR)
    drain_queue()

    assert run("SELECT count(*) FROM crm.runs") == [(11,)]


def test_an_approval_does_not_cover_more_rows_than_were_shown(runs, run, add, drain_queue):
    tick(add("delete runs older than 10 days daily"), 1)
    run("UPDATE crm.runs SET day = '2000-01-01'")

    workflow.approve_request(Request.objects.inbox().get().pk, by=OPERATOR)
    drain_queue()

    assert Request.objects.inbox().get().title == "Delete 100 of the 100 rows of crm.runs"


def test_an_undone_policy_stays_paused_even_if_the_undo_died_before_saying_so(
    runs, add, monkeypatch
):
    policy = add(DAILY)
    tick(policy, 1)
    monkeypatch.setattr(AFTER_UNDO, "paths", [])
    undo(policy.runs.get().change, by=OPERATOR)

    assert tick(policy, 2) == tick(policy, 3) == [CleanupResult.DELETED]
    actions.resume_policy(policy.pk, by=OPERATOR)
    assert tick(policy, 4) == [CleanupResult.DELETED, CleanupResult.DELETED]


def test_the_agents_policy_waits_for_approval(runs, cli, agent_sql):
    asked = cli.run("--as", "agent", "cleanup", "add", DAILY, "--wait", 0)
    assert (asked["id"], asked["cron"]) == (None, "0 3 * * *")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        agent_sql.execute("SET ROLE NONE; INSERT INTO public.retention_policy DEFAULT VALUES")
    workflow.check(asked["request"])
    assert not Policy.objects.exists()

    workflow.approve_request(asked["request"], by=OPERATOR)

    with pytest.raises(NotAllowed, match="The agent may not run a policy"):
        run_policy(Policy.objects.get(), by=AGENT)


def test_staff_add_run_and_pause_a_policy_in_the_console(runs, run, console, drain_queue):
    form = {"table": "crm.runs", "amount": 10, "unit": "days", "timezone": "UTC", "max_share": 50}
    form |= {"schedule": "every 5 hours", "keeps_undo": "on"}
    admin, member, add = console("admin"), console("member"), reverse("retention:add")
    assert "evenly" in admin.post(add, form).text
    form["schedule"] = "on the 1st"
    assert "89 of the 100 rows" in member.post(add, form, follow=True).text
    assert not Policy.objects.exists()
    assert "Delete 89 rows now" in admin.post(add, form, follow=True).text
    policy = Policy.objects.get()

    for client, left in ((member, 100), (admin, 11)):
        client.post(reverse("retention:run", args=[policy.pk]), shown(client, policy))
        drain_queue()
        assert run("SELECT count(*) FROM crm.runs") == [(left,)]
    switch = reverse("retention:switch", args=[policy.pk])
    member.post(switch)
    assert member.post(switch, {"on": ""}).status_code == 403
    assert "paused" in member.get(reverse("retention:index")).text


def test_the_real_worker_is_killed_in_mid_run_and_the_run_resumes(stack):
    def sql(statement):
        done = stack.psql("bulkhead_agent", "console_db", statement)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def tick_now():
        """Beat's own next tick may be a minute away."""
        with Celery(broker=stack.home.broker_url, fixups=[], set_as_current=False) as beat:
            beat.send_task(TICK)

    # Until the test lets go, a trigger holds up the batch that reaches row 2,000.
    sql("""
        CREATE SCHEMA sweep; CREATE TABLE sweep.gate (); INSERT INTO sweep.gate DEFAULT VALUES;
        CREATE TABLE sweep.runs AS
            SELECT n, current_date - (n <= 3000)::int * 100 AS day FROM generate_series(1, 7000) n;
        CREATE FUNCTION sweep.wait() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN
            WHILE EXISTS (TABLE sweep.gate) LOOP PERFORM pg_sleep(0.1); END LOOP; RETURN OLD; END';
        CREATE TRIGGER wait BEFORE DELETE ON sweep.runs FOR EACH ROW WHEN (OLD.n = 2000)
            EXECUTE FUNCTION sweep.wait()
    """)
    policy = stack.run("cleanup", "add", "delete sweep.runs older than 90 days daily")["id"]
    with stack.superuser("console_db") as owner:
        # As if the stack had been down since before last night's slot.
        owner.execute("UPDATE public.retention_policy SET created_at = now() - interval '3 days'")
        tick_now()
        eventually(lambda: int(sql("SELECT count(*) FROM sweep.runs")) < 7000)

        os.killpg(stack.pid("worker"), signal.SIGKILL)
        sql("DELETE FROM sweep.gate")
        tick_now()

        finished = "SELECT attempts FROM public.console_run WHERE job = %s AND state = 'done'"
        assert eventually(lambda: owner.execute(finished, [f"cleanup:{policy}"]).fetchall()) == [
            (2,)
        ]
    (run,) = stack.run("cleanup", "history", policy)["runs"]
    assert run["deleted"] == {"sweep.runs": 3000}
    assert stack.run("undo", run["change"])["restored"] == 3000
