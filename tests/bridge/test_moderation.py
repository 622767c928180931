import pytest
from django.urls import reverse

from apps.bridge import comments
from apps.bridge.models import Comment, CommentStatus
from apps.core.actors import OPERATOR, Actor, StaffRole
from apps.core.errors import NotAllowed, NotFound, Refusal
from apps.core.surfaces import Database
from apps.site import actions, pages
from tests.bridge.outages import down
from tests.forms import agree

MEMBER = Actor("mia", StaffRole.MEMBER)


@pytest.fixture
def revenue(db):
    pages.put(pages.PageCopy(slug="revenue", title="Revenue", body="", comments=True), 1)


def queued(*bodies, **fields):
    return [Comment.objects.create(slug="revenue", body=body, **fields).pk for body in bodies]


def statuses():
    return list(Comment.objects.order_by("id").values_list("status", flat=True))


def decide(client, action, ids, status="pending"):
    sent = {"action": action, "index": 0, "_selected_action": ids}
    return client.post(reverse("bridge:comments", query={"status": status}), sent, follow=True)


def test_a_member_decides_in_bulk_and_can_take_it_back(console):
    ids, member = queued("One", "Two", "Three"), console("member")
    assert "Approved 2 comments." in decide(member, "approve", ids[:2]).text
    assert Comment.objects.get(pk=ids[0]).decided_by == "the-member"
    decide(member, "reject", ids[:1], "approved")
    assert statuses() == ["rejected", "approved", "pending"]
    assert comments.decide_comments(ids[:2], CommentStatus.APPROVED, by=MEMBER) == 1


@pytest.mark.parametrize(("meanwhile", "action"), [("rejected", "approve"), ("approved", "reject")])
def test_an_old_list_does_not_overturn_a_colleagues_decision(console, meanwhile, action):
    ids = queued("One", "Two")
    comments.decide_comments(ids[:1], meanwhile, by=MEMBER)
    assert f"mia has {meanwhile} 1 comment" in decide(console("member"), action, ids).text
    assert statuses() == [meanwhile, "pending"]


def test_rejecting_all_asks_and_spares_what_the_search_missed_and_what_came_later(console):
    *_, last, _ = queued("Cheap watches", "A question", "CHEAP pills", "cheap, and later")
    member = console("member")
    question = member.post(reverse("bridge:reject_all"), {"search": "cheap", "up_to": last})
    assert "Reject 2 comments" in question.text
    assert set(statuses()) == {"pending"}
    agree(member, question)
    assert statuses() == ["rejected", "pending", "rejected", "pending"]


def test_a_long_queue_comes_in_pages_that_keep_the_search(console):
    queued(*["Cheap watches"] * 101)
    queued("A question")
    member = console("member")
    page = member.get(reverse("bridge:comments"), {"search": " cheap\0"}).text
    assert "Page 1 of 2" in page
    assert "Reject all 101" in page
    # A page that a decision has emptied gives way to the last one.
    last = member.get(reverse("bridge:comments"), {"search": "cheap", "page": 3}).text
    assert (last.count("Cheap watches"), "Page 2 of 2" in last) == (1, True)
    assert 'href="?search=cheap&amp;page=1">Previous' in last
    assert 'href="?search=cheap&amp;status=approved"' in last


def test_deciding_with_nothing_or_nonsense_ticked_says_so(console):
    queued("One")
    member = console("member")
    assert "No items have been changed" in decide(member, "approve", []).text
    assert "not rows of this list" in decide(member, "approve", ["x"]).text
    assert statuses() == ["pending"]


def test_a_viewer_neither_decides_nor_sees_addresses(console):
    ids, viewer = queued("One", email="z@example.com"), console("viewer")
    assert "z@example.com" in console("member").get(reverse("bridge:comments")).text
    assert "z@example.com" not in viewer.get(reverse("bridge:comments")).text
    refused = decide(viewer, "approve", ids)
    assert refused.status_code == 403
    assert statuses() == ["pending"]


def test_an_unknown_id_is_named(db):
    with pytest.raises(NotFound, match=f"no comment {10**20}"):
        comments.decide_comments([*queued("One"), 10**20], CommentStatus.APPROVED, by=MEMBER)


def test_what_staff_write_waits_for_an_admin(revenue, console):
    console("member").post(reverse("bridge:write"), {"page": "revenue", "body": "Fixed, thanks."})
    assert Comment.objects.values_list("queued_by", "status").get() == ("the-member", "pending")
    with pytest.raises(NotAllowed, match="that staff wrote"):
        comments.decide_comments([Comment.objects.get().pk], CommentStatus.APPROVED, by=MEMBER)
    assert (
        comments.decide_comments([Comment.objects.get().pk], CommentStatus.APPROVED, by=OPERATOR)
        == 1
    )


@pytest.mark.parametrize(
    ("slug", "body", "complaint"),
    [("missing", "Hello", "no live page"), ("revenue", " ", "Write a comment first")],
)
def test_staff_are_told_why_a_comment_cannot_be_queued(revenue, slug, body, complaint):
    with pytest.raises(Refusal, match=complaint):
        actions.add_comment(slug, body, by=MEMBER)


def test_the_operator_moderates_from_the_command_line_and_the_agent_only_reads(cli):
    [entry] = queued("Hello", email="z@example.com")
    [listed] = cli.run("--as", "agent", "comment", "list")["comments"]
    assert (listed["id"], listed["body"]) == (entry, "Hello")
    assert "agent may not" in cli.refusal("--as", "agent", "comment", "approve", entry)
    assert cli.run("comment", "approve", entry) == {"changed": 1}
    assert statuses() == ["approved"]


def test_the_console_works_while_the_bridge_is_down(console):
    member = console("member")
    with down(Database.BRIDGE):
        assert member.get("/").status_code == 200
        assert "console_site_db, does not answer" in member.get(reverse("bridge:comments")).text
