import psycopg
import pytest

from apps.console.approvals import checks, workflow
from apps.console.approvals.models import Check, Request
from apps.console.tokens import actions as tokens
from apps.console.tokens.authentication import actor_named
from apps.core.actors import AGENT, OPERATOR
from apps.core.errors import NotAllowed, Overloaded, Refusal
from apps.store import installation
from apps.store.notifications import NOTICES
from tests.approvals.conftest import ADMIN, MEMBER, Colour

PINK = Colour(colour="pink")


@pytest.mark.parametrize("by", [AGENT, ADMIN])
def test_a_check_tells_what_a_request_would_and_leaves_the_inbox_alone(painting, by):
    waiting = workflow.ask(painting, Colour(colour="blue"), by=MEMBER)
    notices = list(installation.current().keys(NOTICES))

    verdict = checks.run(painting, PINK, by=by)
    with pytest.raises(Refusal, match="no tartan paint"):
        checks.run(painting, Colour(colour="tartan"), by=by)

    assert (verdict.ok, verdict.title, verdict.findings) == (
        False,
        "Paint it pink",
        ["Pink is loud."],
    )
    assert list(Request.objects.values_list("pk", "state")) == [(waiting.pk, "waiting")]
    assert list(installation.current().keys(NOTICES)) == notices
    assert not Check.objects.exclude(source="")


def test_a_fault_in_a_check_quotes_nothing(painting):
    with pytest.raises(Refusal, match=r"^An unexpected KeyError stopped the check\.$"):
        checks.run(painting, Colour(colour="bug"), by=AGENT)


def test_each_agent_has_sixty_checks_an_hour_and_a_member_none(painting):
    Check.objects.bulk_create(Check(asked_by=AGENT.name, is_picked_up=True) for _ in range(59))
    checks.run(painting, PINK, by=AGENT)
    with pytest.raises(Overloaded, match="its 60 checks"):
        checks.run(painting, PINK, by=AGENT)
    with pytest.raises(NotAllowed):
        checks.run(painting, PINK, by=MEMBER)

    tokens.create_token("scribe", agent=True, by=OPERATOR)
    checks.run(painting, PINK, by=actor_named("scribe", as_agent=True))
    spent = Check.objects.filter(asked_by=AGENT.name)
    spent.update(asked_at=spent[0].asked_at - checks.KEPT)
    checks.run(painting, PINK, by=AGENT)
    checks.pick_up()
    assert Check.objects.count() == 2


@pytest.mark.parametrize(
    "statement",
    [
        "INSERT INTO public.approvals_check (kind, source, asked_by) VALUES ('a', 'b', 'c')",
        "UPDATE public.approvals_check SET answer = NULL",
        "DELETE FROM public.approvals_check",
        "SELECT source FROM public.approvals_check",
        "SELECT bulkhead.file_check('a', 'b', 'c')",
    ],
)
def test_the_agents_sql_cannot_get_round_the_count(agent_sql, statement):
    agent_sql.execute("SET ROLE NONE")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        agent_sql.execute(statement)
