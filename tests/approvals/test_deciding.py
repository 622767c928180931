from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connections

from apps.console.approvals import workflow
from apps.console.approvals.models import Request
from apps.core.actors import AGENT, Actor, StaffRole
from apps.core.errors import NotAllowed, NotFound, Refusal
from apps.store import installation, notifications
from tests.approvals.conftest import ADMIN, MEMBER, Colour


@pytest.fixture
def ask(painting):
    return lambda colour, **more: workflow.ask(painting, Colour(colour=colour, **more), by=MEMBER)


def state(request):
    return Request.objects.get(pk=request.pk).state


def test_approval_carries_the_request_out_and_records_who_did(painting, ask):
    asked = ask("blue")
    assert painting.painted == []
    workflow.approve_request(asked.pk, by=ADMIN, digest=asked.digest)
    kept = Request.objects.get()
    assert painting.painted == ["blue"]
    assert (kept.state, kept.asked_by, kept.decided_by) == ("approved", "max", "ana")


@pytest.mark.parametrize("by", [MEMBER, AGENT, Actor("vi", StaffRole.VIEWER)])
def test_nobody_below_an_admin_approves(painting, ask, by):
    with pytest.raises(NotAllowed):
        workflow.approve_request(ask("blue").pk, by=by)
    with pytest.raises(NotAllowed):
        workflow.ask_and_approve(painting, Colour(colour="red"), by=by)
    assert painting.painted == []


def test_two_admins_at_once_carry_it_out_once(painting, ask):
    number = ask("blue").pk

    def approve(_):
        try:
            return workflow.approve_request(number, by=ADMIN).message
        except Refusal as refusal:
            return str(refusal)
        finally:
            connections.close_all()

    with ThreadPoolExecutor(4) as pool:
        assert sum("already approved" in said for said in pool.map(approve, range(4))) == 3
    assert painting.painted == ["blue"]


def test_a_newer_request_on_the_same_subject_voids_the_older(ask):
    first, other, second = ask("blue"), ask("green", wall="south"), ask("red")
    assert [state(first), state(other), state(second)] == ["void", "waiting", "waiting"]
    with pytest.raises(Refusal, match=f"Request {second.pk} replaced it"):
        workflow.approve_request(first.pk, by=ADMIN)


def test_approval_is_bound_to_what_was_shown(painting, ask):
    asked = ask("blue")
    with pytest.raises(Refusal, match="not what you were shown"):
        workflow.approve_request(asked.pk, by=ADMIN, digest="0" * 64)
    Request.objects.update(details={"colour": "black"})
    with pytest.raises(Refusal, match="altered"):
        workflow.approve_request(asked.pk, by=ADMIN)
    assert painting.painted == []


def test_findings_block_until_an_admin_gives_a_reason(ask):
    asked = ask("pink")
    with pytest.raises(Refusal, match="Pink is loud"):
        workflow.approve_request(asked.pk, by=ADMIN, override="  ")
    workflow.approve_request(asked.pk, by=ADMIN, override="It is a nursery")
    assert Request.objects.get().reason == "It is a nursery"


def test_a_request_that_fails_to_apply_still_waits(ask):
    asked = ask("gold")
    with pytest.raises(Refusal, match="ran out"):
        workflow.approve_request(asked.pk, by=ADMIN)
    assert state(asked) == "waiting"


@pytest.mark.parametrize("colour", ["tartan", "pink", "gold"])
def test_an_admins_refused_request_leaves_no_trace_and_voids_nothing(painting, ask, colour):
    waiting = ask("blue")
    with pytest.raises(Refusal):
        workflow.ask_and_approve(painting, Colour(colour=colour), by=ADMIN)
    assert list(Request.objects.values_list("pk", "state")) == [(waiting.pk, "waiting")]


def test_a_held_request_can_be_approved_only_after_its_obstacle_has_gone(painting, ask):
    painting.wet = True
    asked = ask("blue")
    with pytest.raises(Refusal, match="The wall is wet"):
        workflow.approve_request(asked.pk, by=ADMIN)
    assert workflow.check_request(asked.pk, by=ADMIN).state == "held"
    painting.wet = False
    assert workflow.check_request(asked.pk, by=ADMIN).state == "waiting"


def test_a_member_may_withdraw_only_their_own_request(ask):
    asked = ask("blue")
    with pytest.raises(NotAllowed):
        workflow.reject_request(asked.pk, by=Actor("mia", StaffRole.MEMBER))
    workflow.reject_request(asked.pk, by=MEMBER)
    with pytest.raises(Refusal, match="already rejected by max"):
        workflow.approve_request(asked.pk, by=ADMIN)


@pytest.mark.parametrize("number", [0, 10**30])
def test_an_unknown_number_is_refused(db, number):
    with pytest.raises(NotFound):
        workflow.approve_request(number, by=ADMIN)


def told(person):
    found = notifications.notices(installation.current(), person)
    return [(each.title, each.body) for each in found if each.to]


def test_only_the_asker_is_told_of_a_rejection(ask):
    workflow.reject_request(ask("blue").pk, "Too cold", by=ADMIN)
    workflow.reject_request(ask("red").pk, by=MEMBER)
    assert told(MEMBER) == [("Rejected: Paint it blue", "ana rejected it. Too cold")]
    assert told(ADMIN) == told(Actor("mia", StaffRole.MEMBER)) == []


def test_the_asker_is_told_why_a_request_was_withdrawn_unless_they_replaced_it(ask):
    ask("blue")
    asked, other = ask("red"), ask("green", wall="south")
    assert workflow.withdraw("wall:north", "ana pulled the wall down.", by=ADMIN) == 1
    assert (state(asked), state(other)) == ("void", "waiting")
    assert told(MEMBER) == [("Withdrawn: Paint it red", "ana pulled the wall down.")]


@pytest.mark.parametrize("may_know", [True, False])
def test_the_asker_is_told_of_a_failure_and_as_much_of_why_as_the_kind_allows(
    painting, ask, may_know
):
    if may_know:
        painting.describe_failure = str
    asked = ask("gold")
    with pytest.raises(Refusal):
        workflow.approve_request(asked.pk, by=ADMIN)
    [(title, body)] = told(MEMBER)
    assert (title, "ran out" in body) == ("Failed: Paint it gold", may_know)
    [kept] = Request.objects.setbacks(MEMBER)
    assert (kept.has_failed, kept.message) == (True, body)
