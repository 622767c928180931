"""A page does not seem more private, or more public, than it is."""

import pytest

from apps.core.actions import agreed
from apps.core.errors import Refusal
from apps.publishing import page_source
from apps.publishing.actions import list_pages
from apps.publishing.page_source import PageSource
from apps.site import actions
from apps.site.models import SiteMode
from tests.publishing.conftest import ADMIN, folder, publish

WISHES = """
private: true | Private: YES | unlisted: true | password: hunter2 | password: 1234 | hidden: 1
secret: on | protected: true | isPrivate: true | is_private: true | password-protected: true
login_required: true | requiresAuth: true | members_only: true | internal: true | privat: ja
privte: true | pasword: abc | visibility: private | visibility: team | access: staff | access: link
access: false | audience: internal | audience: [hr, finance] | allowed_users: [ana] | roles: admin
visible_to: managers | classification: Confidential | noindex: true | no_index: true | index: false
robots: noindex, nofollow | robots: none | robots: false | public: false | publish: no
listed: false | status: draft | status: Private | status: in review | sitemap: false
sitemap: {exclude: true} | sitemap: {disable: true} | search: {exclude: true} | search_exclude: true
hide_from_search: true | eleventyExcludeFromCollections: true | params: {private: true}
seo: {robots: {index: false}} | access: {groups: [hr]} | _build: {list: never} | meta: {draft: true}
head: [{name: robots, content: noindex}] | tags: [sales, private] | publishDate: 2999-01-01
embargo: 2030-01-01 | dg-publish: false | do_not_publish: true | mot_de_passe: abc
"""
HARMLESS = """
private: false | private: | unlisted: no | password: "" | hidden: null | public: true | index: 3
visibility: public | access: public | audience: Everyone | robots: index, follow | noindex: false
status: published | status: final | sitemap: true | sitemap: {priority: 0.5} | hide_toc: true
hide: [navigation, toc] | cover: {hidden: true} | internal_id: 7 | author: Ana | roles: []
tags: [security, passwords] | description: Our private beta is noindex | access: {public: true}
publishDate: 2020-01-01 | type: post | layout: page | date: 2020-01-01 | image: none | toc: false
"""


def settings(listed):
    return [each.strip() for line in listed.strip().splitlines() for each in line.split("|")]


def page(setting):
    return f"---\ntitle: A\n{setting}\n---\nWords"


def outline(setting):
    return page_source.outline(PageSource(texts={"page.md": page(setting)}))


@pytest.mark.parametrize("setting", settings(WISHES))
def test_a_wish_for_privacy_is_refused_with_the_way_out(setting):
    with pytest.raises(Refusal, match=r"asks for privacy.*draft: true") as refused:
        outline(setting)
    assert "hunter2" not in str(refused.value)


@pytest.mark.parametrize("setting", settings(HARMLESS))
def test_a_setting_that_asks_for_no_privacy_is_passed_over(setting):
    assert outline(setting).slug == "page"


def test_one_private_file_refuses_its_folder_unless_it_is_left_out():
    with pytest.raises(Refusal, match=r"^pay\.md: `private`"):
        page_source.outline(folder(index="# Guide", pay=page("private: true")))
    kept = page_source.outline(folder(index="# Guide", pay=page("private: true\ndraft: true")))
    assert [sheet.slug for sheet in kept.pages] == ["guide"]


def test_a_wish_outside_front_matter_is_not_published_as_text():
    with pytest.raises(Refusal, match="would be shown as text"):
        page_source.outline(PageSource(texts={"page.md": "password: hunter2\n\n# A"}))


def test_aliases_that_repeat_without_end_are_refused():
    with pytest.raises(Refusal, match="nested too deeply"):
        outline("a: &a [*a, *a]")


def test_nothing_is_called_live_while_the_site_is_off(cli, console):
    admin = console("admin")
    actions.set_site_mode(SiteMode.OFF, by=ADMIN, confirm=agreed)
    message = publish("Hello").message
    assert "The site is off" in message
    assert cli.site_url not in message + str(list_pages(by=ADMIN))
    addresses = ["/pages/", "/pages/show/news/", "/pages/revision/1/news/"]
    for text in (admin.get(address).text for address in addresses):
        assert ("Site is off" in text, ">Live<" in text) == (True, False)
        assert f"{cli.site_url}/news/" not in text
    actions.set_site_mode(SiteMode.OPEN, by=ADMIN, confirm=agreed)
    assert all(">Live<" in admin.get(address).text for address in addresses)
