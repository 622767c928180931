import pytest

from apps.console.approvals import workflow
from apps.core.actions import agreed
from apps.core.errors import NotAllowed, Refusal
from apps.publishing import actions, diffs, rendering
from apps.publishing.models import Publication
from apps.publishing.page_requests import ROLLBACK, RollbackSource
from apps.site.models import LivePage
from tests.publishing.conftest import (
    ADMIN,
    MEMBER,
    folder,
    label,
    manuscript,
    publish,
    report,
    site,
)


def roll_back(revision=None):
    workflow.ask_and_approve(ROLLBACK, RollbackSource(slug="news", revision=revision), by=ADMIN)


def test_a_rollback_brings_back_the_very_page_even_once_its_table_has_gone(crm):
    publish(report())
    first = site()
    with pytest.raises(Refusal, match="needs an earlier one"):
        roll_back()
    publish("Nothing to report")
    crm("ALTER TABLE crm.customers RENAME TO gone")
    roll_back()
    assert site() == first
    history = Publication.objects.get().revisions.values_list("number", "cause")
    assert list(history) == [(3, "rollback"), (2, "approval"), (1, "approval")]
    with pytest.raises(Refusal, match="no revision 9"):
        roll_back(9)


def test_a_rollback_does_not_bring_back_what_is_confidential_now(crm):
    publish(report())
    publish("Withdrawn")
    label("crm.customers.country", "confidential")
    with pytest.raises(Refusal, match=r"crm\.customers\.country is confidential"):
        roll_back(1)


def test_an_admin_can_unpublish_and_undo_that(db):
    publish("Hello")
    with pytest.raises(NotAllowed):
        actions.unpublish_page("news", by=MEMBER, confirm=agreed)
    actions.unpublish_page("news", by=ADMIN, confirm=agreed)
    assert site() == {}
    with pytest.raises(Refusal, match="news is unpublished"):
        actions.unpublish_page("news", by=ADMIN, confirm=agreed)
    roll_back()
    assert site() == {"news": "<p>Hello</p>\n"}


def test_a_folder_changes_as_one_and_keeps_its_slugs(db):
    publish(folder(index="# Guide", old="# Old"))
    with pytest.raises(Refusal, match="guide/old is published as part of guide"):
        publish(manuscript("Mine", "guide/old"))
    with pytest.raises(Refusal, match="a page of the folder guide"):
        actions.unpublish_page("guide/old", by=ADMIN, confirm=agreed)
    assert "guide/old is taken down" in publish(folder(index="# Guide", new="# New")).message
    assert set(site()) == {"guide", "guide/new"}
    assert [item["title"] for item in LivePage.objects.first().navigation] == ["Guide", "New"]
    publish(manuscript("Mine", "guide/old"))
    actions.unpublish_page("guide", by=ADMIN, confirm=agreed)
    assert set(site()) == {"guide/old"}


def test_the_diff_shows_every_kind_of_change(db, subtests):
    def changes(old, new):
        old, new = (rendering.render(manuscript(f"Intro\n\n{body}")) for body in (old, new))
        return [line for each in diffs.between(old, new) for line in each.lines if line[0] in "+-"]

    def total(number, options=""):
        return report(f"select 'Peru' as land, {number} as total", options)

    many = "```\n" + "".join(f"line {number}\n" for number in range(4000))
    for old, new, expected in (
        ("Same", "Same", []),
        (
            total(1000, "chart=bar"),
            total(3000, "chart=bar"),
            ["-Peru | 1,000", "+Peru | 3,000", "-Peru,1000", "+Peru,3000"],
        ),
        (total(10.001), total(10.002), ["-Peru,10.001", "+Peru,10.002"]),
        (
            "[a](https://a.test)",
            "[a](https://b.test)",
            ["-[https://a.test] a", "+[https://b.test] a"],
        ),
        ("a", "*a*", ["-<p>a</p>", "+<p><em>a</em></p>"]),
        (many, many.replace("line 7\n", "line seven\n"), ["-line 7", "+line seven"]),
    ):
        with subtests.test(new[:40]):
            assert changes(old, new) == expected


def test_a_change_in_the_words_does_not_hide_one_in_a_download(db):
    old, new = (
        rendering.render(manuscript(f"{words}\n\n{report(f'select {number} as n')}"))
        for words, number in (("One", 10.001), ("Two", 10.002))
    )
    assert [each.name for each in diffs.between(old, new)] == ["news", "news/news-1.csv"]
