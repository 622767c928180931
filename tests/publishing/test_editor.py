"""Two people, one page: nothing is overwritten, withdrawn or lost unseen."""

import io
import re

import pytest

from apps.console.approvals import workflow
from apps.console.approvals.models import Request
from apps.core.actions import agreed
from apps.core.errors import NotAllowed, Outdated
from apps.publishing import actions, drafts, refreshes
from apps.publishing.models import Draft
from apps.publishing.page_requests import RollbackSource
from apps.publishing.page_source import PageSource
from tests.publishing.conftest import (
    ADMIN,
    MEMBER,
    confirmed,
    fields,
    folder,
    label,
    manuscript,
    publish,
    report,
    site,
    submit,
)

EDIT = "/pages/edit/news/"


def text(body, slug="news"):
    return manuscript(body, slug).text


def save(client, url, form, body, slug="news"):
    return client.post(url, form | {"text": text(body, slug), "save": ""})


def save_as(by, body):
    seen = drafts.open_editor("news", by=by).seen
    return drafts.save_draft(text(body), "news", seen, by=by)


def states():
    return list(
        Request.objects.exclude(state="approved").order_by("pk").values_list("state", flat=True)
    )


@pytest.mark.parametrize(
    ("colleague", "heading"),
    [
        (publish, "Published"),
        (lambda body: save_as(ADMIN, body), "Saved as a draft by ana"),
        (submit, "Submitted by max"),
    ],
)
def test_an_editor_opened_earlier_is_shown_what_it_would_overwrite(console, colleague, heading):
    publish("Old")
    member = console("member")
    form = fields(member.get(EDIT))
    colleague("Theirs")
    refused = save(member, EDIT, form, "Mine")
    for shown in (f"<summary>{heading}<", "-Old</del>", "+Theirs</ins>", "Mine</textarea>"):
        assert shown in refused.text
    assert not Draft.objects.filter(text=text("Mine")).exists()
    assert save(member, EDIT, fields(refused), "Both").status_code == 302
    assert Draft.objects.get().text == text("Both")


def test_a_draft_that_is_older_than_the_published_text_is_stale_too(db):
    publish("Old")
    save_as(MEMBER, "Mine")
    publish("Theirs")
    with pytest.raises(Outdated) as refused:
        save_as(MEMBER, "Mine again")
    [change] = refused.value.facts["changes"]
    assert change["lines"][-2:] == ["-Old", "+Theirs"]


def test_an_old_reviews_edit_link_does_not_hide_the_request_that_replaced_it(db):
    old, _ = submit("First"), submit("Second")
    seen = drafts.open_editor("news", old.pk, by=ADMIN).seen
    with pytest.raises(Outdated) as refused:
        drafts.save_draft(text("Mine"), "news", seen, by=ADMIN)
    assert refused.value.facts["changes"][0]["lines"][-1] == "+Second"


@pytest.mark.parametrize(
    "meanwhile",
    [lambda: publish("Theirs"), lambda: drafts.discard_draft("news", by=ADMIN, confirm=agreed)],
)
def test_a_text_that_waits_for_a_worker_is_not_submitted_over_what_happened_since(
    console, drain_queue, meanwhile
):
    publish("Old")
    member = console("member")
    run = member.post(EDIT, fields(member.get(EDIT)) | {"text": text("Mine")}).url
    meanwhile()
    drain_queue()
    assert states() == []
    assert re.search("published meanwhile|is gone", member.get(run, follow=True).text)


def test_a_refresh_does_not_make_an_editor_stale(crm):
    label("crm.customers.country", "public")
    publish(report())
    seen = drafts.open_editor("news", by=MEMBER).seen
    crm("UPDATE crm.customers SET country = 'Chad'")
    assert "revision 2" in refreshes.refresh_page("news", by=ADMIN).message
    assert drafts.save_draft(text("Mine"), "news", seen, by=MEMBER).text == text("Mine")


def test_a_colleagues_draft_is_not_shown_to_someone_for_whom_it_is_masked(crm):
    label("crm.customers.phone", "restricted")
    publish("Old")
    seen = drafts.open_editor("news", by=MEMBER).seen
    save_as(ADMIN, "Call (91) 555 22 82")
    with pytest.raises(NotAllowed, match="masked for you") as refused:
        drafts.save_draft(text("Mine"), "news", seen, by=MEMBER)
    assert not refused.value.facts


def test_neither_a_new_page_nor_a_changed_slug_takes_over_another(console):
    publish("Old")
    publish(manuscript("Live", "live"))
    publish(folder(index="# Guide", setup="# Setup"))
    submit("Waiting", "asked")
    drafts.save_draft(text("Drafted", "drafted"), by=ADMIN)
    member = console("member")
    for url in ("/pages/new/", EDIT):
        form = fields(member.get(url))
        for slug in ("live", "guide/setup", "asked", "drafted"):
            refused = save(member, url, form, "Mine", slug).text
            assert f"Another page has the slug {slug}." in refused
            assert "Mine</textarea>" in refused
    assert (states(), Draft.objects.get().edited_by) == (["waiting"], "ana")
    assert save(member, EDIT, form, "Mine", "free").url == "/pages/edit/free/"
    assert "free is a new page, and news stays as it was" in member.get("/pages/").text


def test_a_refusal_keeps_the_text_of_a_loaded_file(console):
    refused = console("member").post("/pages/new/", {"file": io.BytesIO(b"From a file")}).text
    assert "no title" in refused
    assert "From a file</textarea>" in refused


def test_saving_a_draft_leaves_the_request_waiting_and_says_so(console):
    member, asked = console("member"), submit("From the inbox")
    form = fields(member.get(f"{EDIT}?request={asked.pk}"))
    assert "From the inbox" in form["text"]
    assert "Saving a draft leaves it" in member.get(save(member, EDIT, form, "Mine").url).text
    workflow.approve_request(asked.pk, by=ADMIN)
    assert ("From the inbox" in site()["news"], Draft.objects.get().text) == (True, text("Mine"))


def test_discarding_asks_first_and_withdraws_only_the_drafts_own_request(console):
    member, url = console("member"), "/pages/discard/news/"
    publish("Old")
    submit("From a file")
    save_as(MEMBER, "First")
    asked = member.post(url).context
    save_as(MEMBER, "Second")
    assert "Nothing was done" in member.post(url, {"confirmed": asked["digest"]}).text
    confirmed(member, url)
    assert (states(), Draft.objects.exists()) == (["waiting"], False)

    drafts.submit_draft(save_as(ADMIN, "A colleague's").text, "news", by=ADMIN)
    save_as(MEMBER, "An experiment")
    confirmed(member, url)
    assert states() == ["void", "waiting"]

    own = drafts.submit_draft(save_as(MEMBER, "Third").text, "news", by=MEMBER)
    assert f"Request {own.pk}, from max, is withdrawn" in member.post(url).text
    confirmed(member, url)
    assert states() == ["void"] * 3


def test_unpublishing_asks_first_and_withdraws_what_would_bring_the_page_back(console):
    publish("One")
    publish("Two")
    admin, url, edit = console("admin"), "/pages/unpublish/news/", submit("Three")
    submit("Unrelated", "other")
    digest = admin.post(url).context["digest"]
    actions.request_rollback(RollbackSource(slug="news"), by=MEMBER)
    again = admin.post(url, {"confirmed": digest}).text
    assert "Nothing was done" in again
    assert f"Request {edit.pk}, from max, is withdrawn" in again
    assert list(site()) == ["news"]
    confirmed(admin, url)
    assert (site(), states()) == ({}, ["void", "waiting", "void"])


def test_a_refresh_and_an_edit_wait_side_by_side(crm):
    publish(report())
    edit = submit("Rewritten")
    crm("UPDATE crm.customers SET country = 'Chad'")
    workflow.approve_request(refreshes.refresh_page("news", by=MEMBER).request.pk, by=ADMIN)
    workflow.approve_request(edit.pk, by=ADMIN)
    assert "Rewritten" in site()["news"]


def test_a_page_whose_title_makes_no_slug_can_be_edited_under_the_one_it_has(console):
    publish(PageSource(texts={"a.md": "# 売上"}, slug="sales"))
    member = console("member")
    form = fields(member.get("/pages/edit/sales/"))
    member.post("/pages/edit/sales/", form | {"text": "# 売上\n\nMore", "save": ""})
    assert Draft.objects.get().slug == "sales"
