from dataclasses import replace
from datetime import timedelta

from django.utils import timezone

from apps.console.approvals import workflow
from apps.console.approvals.models import Request
from apps.core.actors import AGENT, OPERATOR
from apps.workspace import briefing, news
from apps.workspace.models import App


def request(subject, state="waiting", days_ago=None, **more):
    decided_at = None if days_ago is None else timezone.now() - timedelta(days_ago)
    facts = {"subject": subject, "title": subject, "state": state, "decided_at": decided_at}
    return Request.objects.create(kind="app", **facts, **more)


def test_the_agent_is_told_once_of_its_own_setbacks_and_of_nothing_that_it_knows(workspace):
    request("approved", "approved", 0)
    request("somebody else's", "rejected", 0, asked_by="max")
    request("long ago", "rejected", 8)
    request("answered at once", "refused", 0)
    request("replaced by itself", "void", 0)
    request("replaced by itself")
    gone = request("gone", "void", 2, message="Ana took the app down.")
    failed = request("broken", "waiting", 1, message="ImportError")
    App.objects.create(name="desk", request=gone, fault="It did not start.")

    told = news.take(AGENT, lambda request: "one")

    assert told == [
        f"Your request {failed.pk} (broken) failed. ImportError",
        f"Your request {gone.pk} (gone) was withdrawn. Ana took the app down.",
        "The app desk is not running. It did not start.",
    ]
    assert (news.take(AGENT, lambda request: "one"), news.take(AGENT, lambda request: "two")) == (
        [],
        told,
    )
    assert all(f"- {text}" in briefing.read_briefing(by=AGENT) for text in told)


def test_a_named_agent_is_told_only_of_its_own_setbacks(workspace):
    App.objects.create(name="desk", request=request("other", "rejected", 0), fault="It broke.")
    own = request("own", "rejected", 0, asked_by="ana-claude", decided_by="max", reason="No.")
    by = replace(AGENT, name="ana-claude")

    assert news.take(by, lambda request: by.name) == [
        f"Your request {own.pk} (own) was rejected by max. No."
    ]
    assert "(other)" not in briefing.read_briefing(by=by)
    assert "(own)" not in briefing.read_briefing(by=AGENT)


def test_a_shell_hears_of_a_rejection_on_its_next_command_and_a_job_does_not(cli):
    workflow.reject_request(request("desk").pk, "Too many fields.", by=OPERATOR)
    assert cli.attempt("--as", "agent", "app", "list", BULKHEAD_UNATTENDED="1").stderr == ""
    result = cli.attempt(
        "agent", "run", "--", "sh", "-c", "bulkhead app list --json; cat AGENTS.md"
    )
    told = "(desk) was rejected by operator. Too many fields."
    assert result.stdout.startswith('{"apps": []}')
    assert (result.stderr.count(told), result.stdout.count(told)) == (1, 1)
