"""Each test first shows that nginx holds the page, or it would pass with no cache at all."""

import secrets
import time

import pytest

from apps.core.actions import agreed
from apps.core.actors import OPERATOR
from apps.site import actions, pages
from apps.site.models import Site, SiteMode
from tests.installation import eventually


@pytest.fixture
def cached(publish, visitor):
    """`cached()` returns the slug of a page that nginx is serving from its cache."""

    def attempt():
        slug = publish(body="First")
        path = f"{Site.current().root}{slug}/"
        visitor.get(path)
        publish(slug, body="Second")
        # A query must not get round the cache either.
        return "First" in visitor.get(path, params={"from": secrets.token_hex()}).text and slug

    return lambda: eventually(attempt)


def test_the_wait_for_a_change_is_well_under_two_seconds(monkeypatch):
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    for now in (1000.0, 1000.5, 1000.999):
        monkeypatch.setattr(time, "time", lambda now=now: now)
        pages.wait_until_visible()
        assert 1001 < now + waits[-1] < 1001.1


def test_a_new_revision_replaces_the_cached_one(cached, visitor):
    slug = cached()
    pages.wait_until_visible()
    assert "Second" in visitor.get(f"/{slug}/").text


def test_an_unpublished_page_leaves_the_cache(cached, visitor):
    slug = cached()
    pages.remove(slug, time.time_ns())
    pages.wait_until_visible()
    assert visitor.get(f"/{slug}/").status_code == 404


@pytest.mark.parametrize("mode", [SiteMode.OFF, SiteMode.LINK])
def test_closing_the_site_empties_the_cache(cached, visitor, mode):
    slug = cached()
    actions.set_site_mode(mode, by=OPERATOR, confirm=agreed)
    pages.wait_until_visible()
    assert visitor.get(f"/{slug}/").status_code == 404


def test_a_replaced_link_leaves_the_cache(cached, visitor):
    link = actions.set_site_mode(SiteMode.LINK, by=OPERATOR, confirm=agreed).root
    slug = cached()
    actions.renew_share_link(by=OPERATOR, confirm=agreed)
    pages.wait_until_visible()
    assert visitor.get(f"{link}{slug}/").status_code == 404


def test_a_cached_share_link_page_is_not_served_without_the_link(cached, visitor, served):
    link = actions.set_site_mode(SiteMode.LINK, by=OPERATOR, confirm=agreed).root
    slug = cached()
    without = [f"/{slug}/", f"/~/{slug}/", f"{link[:-2]}/{slug}/", f"/{slug}/?{link}"]
    with served.visitor() as stranger:
        for path in without:
            assert visitor.get(f"{link}{slug}/").status_code == 200
            # Nor can someone who has the link leave the page under an address that lacks it.
            visitor.get(f"{link}%2e%2e/{slug}/")
            visitor.get(path, headers={"Referer": f"{served.url}{link}"})
            assert stranger.get(path).status_code == 404


def test_a_browser_asks_again_and_gets_a_304_until_the_page_changes(publish, visitor):
    slug = publish()
    headers = visitor.get(f"/{slug}/").headers
    assert headers["Cache-Control"] == "no-cache"
    known = {"If-None-Match": headers["ETag"]}
    assert visitor.get(f"/{slug}/", headers=known).status_code == 304
    publish(slug, body="Changed")
    pages.wait_until_visible()
    assert visitor.get(f"/{slug}/", headers=known).status_code == 200
