"""The agent can ask, and nothing more, whatever SQL it sends."""

from datetime import timedelta

import psycopg
import pytest
from django.utils import timezone
from django_q.models import OrmQ

from apps.console.approvals import workflow
from apps.console.approvals.models import Request

BLUE = '{"colour": "blue"}'
FORBIDDEN = [
    *(
        f"INSERT INTO public.approvals_request (kind, source, {column}) VALUES ('a', 'b', DEFAULT)"
        for column in (field.column for field in Request._meta.fields)
        if column not in ("kind", "source")
    ),
    *(
        f"UPDATE public.approvals_request SET {field.column} = DEFAULT"
        for field in Request._meta.fields
    ),
    "DELETE FROM public.approvals_request",
    "TRUNCATE public.approvals_request",
    "SELECT details FROM public.approvals_request",
    "SELECT source FROM public.approvals_request",
    "SELECT to_jsonb(r) FROM public.approvals_request r",
    "SELECT id FROM public.approvals_request FOR UPDATE",
    "INSERT INTO public.django_q_ormq (key, payload) VALUES ('bulkhead', '')",
]


def test_the_agents_role_can_set_and_read_nothing_that_decides(agent_sql):
    agent_sql.execute("SET ROLE NONE")
    for statement in FORBIDDEN:
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            agent_sql.execute(statement)


def test_the_console_picks_a_request_up_once_and_hashes_it(painting, agent_asks, drain_queue):
    agent_asks("paint", BLUE)
    workflow.pick_up()
    workflow.pick_up()
    assert drain_queue() == 1
    asked = Request.objects.get()
    assert (asked.state, asked.asked_by, asked.title) == ("waiting", "agent", "Paint it blue")
    assert asked.digest == asked.compute_digest()


def test_a_lost_task_is_sent_again(painting, agent_asks, drain_queue):
    agent_asks("paint", BLUE)
    workflow.pick_up()
    OrmQ.objects.all().delete()
    Request.objects.update(picked_up_at=timezone.now() - timedelta(minutes=1))
    workflow.pick_up()
    drain_queue()
    assert Request.objects.get().state == "waiting"


@pytest.mark.parametrize(
    ("kind", "source", "message"),
    [
        ("paint", '{"colour": "tartan"}', "no tartan paint"),
        ("paint", "not json", "not a valid paint request"),
        ("paint", "[" * 100_000, "not a valid paint request"),
        ("paint", '{"colour": "bug"}', "unexpected KeyError"),
        ("plaster", BLUE, "no kind of request 'plaster'"),
    ],
    ids=range(5),
)
def test_a_bad_request_is_refused_with_its_cause(painting, agent_asks, kind, source, message):
    workflow.check(agent_asks(kind, source))
    refused = Request.objects.get()
    assert refused.state == "refused"
    assert message in refused.message
    assert "customer's secret" not in refused.message


def test_requests_checked_out_of_order_leave_the_newest_waiting(painting, agent_asks):
    older, newer = agent_asks("paint", BLUE), agent_asks("paint", '{"colour": "red"}')
    workflow.check(newer)
    workflow.check(older)
    assert dict(Request.objects.values_list("pk", "state")) == {older: "void", newer: "waiting"}


def test_a_request_that_keeps_killing_its_worker_is_given_up(painting, agent_asks):
    number = agent_asks("paint", BLUE)
    Request.objects.update(attempts=workflow.MAX_ATTEMPTS)
    workflow.check(number)
    assert "worker died" in Request.objects.get(state="refused").message


def test_the_agent_cannot_bury_the_inbox(painting, agent_asks):
    Request.objects.bulk_create(Request(state="waiting") for _ in range(workflow.MAX_WAITING))
    workflow.check(agent_asks("paint", BLUE))
    assert "Let an admin decide" in Request.objects.get(state="refused").message


def test_the_agents_commands_list_requests_and_decide_none(painting, agent_asks, cli):
    number = agent_asks("paint", BLUE)
    workflow.check(number)
    for verb in ("approve", "reject"):
        assert "agent may not" in cli.refusal("--as", "agent", verb, number)
    cli.run("reject", number, "--reason", "Too cold")
    shown = cli.run("--as", "agent", "requests", "show", number)
    assert (shown["state"], shown["reason"]) == ("rejected", "Too cold")
    assert "details" not in shown
    assert cli.run("--as", "agent", "requests", "list") == {"requests": []}
