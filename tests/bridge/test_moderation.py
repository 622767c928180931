import pytest
from django.urls import reverse

from apps.bridge import moderation
from apps.bridge.models import Entry, Status
from apps.core.actors import OPERATOR, Actor, StaffRole
from apps.core.errors import NotAllowed, NotFound, Refusal
from apps.core.surfaces import Database
from apps.site import pages, replies
from tests.bridge.outages import down

MEMBER = Actor("mia", StaffRole.MEMBER)


@pytest.fixture
def revenue(db):
    pages.put(pages.PageCopy(slug="revenue", title="Revenue", body="", comments=True), 1)


def queued(*bodies, **fields):
    return [Entry.objects.create(slug="revenue", body=body, **fields).pk for body in bodies]


def statuses():
    return list(Entry.objects.order_by("id").values_list("status", flat=True))


def test_a_member_decides_in_bulk(console):
    ids = queued("One", "Two", "Three")
    sent = {"ids": ids[:2], "decision": "approved"}
    page = console("member").post(reverse("bridge:decide"), sent, follow=True).text
    assert "Approved 2 comments." in page
    assert statuses() == ["approved", "approved", "pending"]
    assert Entry.objects.get(pk=ids[0]).decided_by == "the-member"


def test_a_decision_can_be_taken_back(db):
    entries = moderation.by_ids(queued("One", status=Status.REJECTED))
    assert moderation.decide(entries, Status.APPROVED, by=MEMBER) == 1
    assert moderation.decide(entries, Status.APPROVED, by=MEMBER) == 0


def test_rejecting_all_spares_what_the_search_missed_and_what_came_later(console):
    *_, last, _ = queued("Cheap watches", "A question", "CHEAP pills", "cheap, and later")
    sent = {"search": "cheap", "reject_up_to": last}
    console("member").post(reverse("bridge:decide"), sent)
    assert statuses() == ["rejected", "pending", "rejected", "pending"]


def test_a_long_queue_comes_in_pages_that_keep_the_search(console):
    queued(*["Cheap watches"] * 101)
    page = console("member").get(reverse("bridge:comments"), {"search": "cheap"}).text
    assert "Page 1 of 2" in page
    assert 'href="?search=cheap&amp;page=2">Next' in page


def test_deciding_with_nothing_ticked_says_so(console):
    queued("One")
    page = console("member").post(reverse("bridge:decide"), {"decision": "approved"}, follow=True)
    assert "Nothing was changed" in page.text
    assert statuses() == ["pending"]


def test_a_viewer_neither_decides_nor_sees_addresses(console):
    ids, viewer = queued("One", email="z@example.com"), console("viewer")
    assert "z@example.com" in console("member").get(reverse("bridge:comments")).text
    assert "z@example.com" not in viewer.get(reverse("bridge:comments")).text
    refused = viewer.post(reverse("bridge:decide"), {"ids": ids, "decision": "approved"})
    assert refused.status_code == 403
    assert statuses() == ["pending"]


def test_an_unknown_id_is_named(db):
    with pytest.raises(NotFound, match=f"no comment {10**20}"):
        moderation.by_ids([*queued("One"), 10**20])


def test_what_staff_write_waits_for_an_admin(revenue, console):
    console("member").post(reverse("bridge:write"), {"page": "revenue", "body": "Fixed, thanks."})
    assert Entry.objects.values_list("queued_by", "status").get() == ("the-member", "pending")
    with pytest.raises(NotAllowed, match="that staff wrote"):
        moderation.decide(Entry.objects.all(), Status.APPROVED, by=MEMBER)
    assert moderation.decide(Entry.objects.all(), Status.APPROVED, by=OPERATOR) == 1


@pytest.mark.parametrize(
    ("slug", "body", "complaint"),
    [("missing", "Hello", "no live page"), ("revenue", " ", "Write a comment first")],
)
def test_staff_are_told_why_a_comment_cannot_be_queued(revenue, slug, body, complaint):
    with pytest.raises(Refusal, match=complaint):
        replies.queue(slug, body, by=MEMBER)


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
