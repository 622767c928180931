import pytest
from django.conf import settings
from django.urls import reverse

from apps.core.actions import agreed
from apps.core.actors import AGENT, OPERATOR, Actor, StaffRole
from apps.core.errors import NotAllowed, Refusal
from apps.site import actions
from apps.site.models import Site, SiteMode
from apps.store import installation, switches
from tests.forms import agree


def set_mode(mode):
    """Returns the path of the site's front page."""
    return actions.set_site_mode(mode, by=OPERATOR, confirm=agreed).root


@pytest.mark.parametrize("mode", [SiteMode.OFF, SiteMode.LINK])
def test_a_stranger_learns_nothing_of_a_closed_site(publish, uncached, mode):
    publish("revenue", files={"a.csv": "x"})
    actions.rename_site("Acme", by=OPERATOR)
    set_mode(mode)
    paths = ["/", "/revenue/", "/revenue", "/revenue/a.csv", "/sitemap.xml", "/missing/"]
    answers = [uncached.get(path) for path in (*paths, f"/~{'0' * 32}/revenue/")]
    answers.append(uncached.post("/-/comment", data={"page": "revenue", "body": "Hello"}))
    [(status, text)] = {(answer.status_code, answer.text) for answer in answers}
    assert status == 404
    assert "Acme" not in text
    assert Site.current().share_key not in text
    assert uncached.get("/robots.txt").text.split() == ["User-agent:", "*", "Disallow:", "/"]


def test_the_share_link_opens_everything_but_not_to_search_engines(publish, visitor):
    slug = publish(files={"a.csv": "x"})
    link = set_mode(SiteMode.LINK)
    assert f'href="{link}{slug}/"' in visitor.get(link).text
    assert visitor.get(f"{link}{slug}/a.csv").text == "x"
    assert visitor.get(f"{link}sitemap.xml").status_code == 404
    headers = visitor.get(f"{link}{slug}/").headers
    assert "noindex" in headers["X-Robots-Tag"]
    assert "private" in headers["Cache-Control"]
    assert headers["Referrer-Policy"] == "same-origin"
    sent = visitor.post(f"{link}-/comment", data={"page": slug, "body": "Hello"})
    assert sent.headers["Location"] == f"{link}{slug}/#comment:sent"


def test_a_link_between_pages_keeps_the_share_link(publish, visitor):
    slug, link = publish(), set_mode(SiteMode.LINK)
    followed = visitor.get(f"/{slug}/", headers={"Referer": f"http://localhost{link}other/"})
    assert followed.headers["Location"] == f"{link}{slug}/"
    for referrer in ("", f"http://localhost/~{'0' * 32}/"):
        assert visitor.get(f"/{slug}/", headers={"Referer": referrer}).status_code == 404


def test_the_share_link_does_not_open_a_site_that_is_off(publish, uncached):
    slug, link = publish(), set_mode(SiteMode.LINK)
    set_mode(SiteMode.OFF)
    assert uncached.get(f"{link}{slug}/").status_code == 404


def test_a_leaked_link_can_be_replaced_while_the_site_is_off(uncached):
    leaked = set_mode(SiteMode.LINK)
    set_mode(SiteMode.OFF)
    actions.renew_share_link(by=OPERATOR, confirm=agreed)
    link = set_mode(SiteMode.LINK)
    assert (uncached.get(leaked).status_code, uncached.get(link).status_code) == (404, 200)


def test_a_share_link_leads_to_its_page_once_the_site_is_open(publish, uncached):
    slug, link = publish(), set_mode(SiteMode.LINK)
    set_mode(SiteMode.OPEN)
    assert uncached.get(f"{link}{slug}/").headers["Location"] == f"/{slug}/"
    assert uncached.get(f"{link}/example.com").status_code == 404
    assert uncached.get(f"{link}%5Cexample.com").headers["Location"] == "/%5Cexample.com"


@pytest.mark.parametrize(
    "by", [AGENT, Actor("mia", StaffRole.MEMBER), Actor("vic", StaffRole.VIEWER)]
)
def test_only_an_admin_changes_access(db, by):
    with pytest.raises(NotAllowed):
        actions.set_site_mode(SiteMode.OFF, by=by, confirm=agreed)
    with pytest.raises(NotAllowed):
        actions.renew_share_link(by=by, confirm=agreed)
    with pytest.raises(NotAllowed):
        actions.rename_site("Mine", by=by)
    assert not Site.objects.exists()


@pytest.mark.parametrize("name", [" ", "x" * 81, "a\0b"])
def test_a_name_that_cannot_be_shown_is_refused(db, name):
    with pytest.raises(Refusal, match="1 to 80 printable"):
        actions.rename_site(name, by=OPERATOR)


def test_the_console_lets_an_admin_change_the_mode_and_a_member_look(console):
    admin, member = console("admin"), console("member")
    assert member.post(reverse("site:mode"), {"mode": "off"}).status_code == 403
    assert admin.post(reverse("site:mode"), {"mode": "public"}).status_code == 400
    admin.post(reverse("site:mode"), {"mode": "link"})
    page = member.get(reverse("site:access")).text
    assert f"/~{Site.current().share_key}/" in page
    assert "Last changed by the-admin" in page
    assert "Change mode" not in page


def test_opening_the_site_and_replacing_its_link_ask_first(console, publish):
    admin, link = console("admin"), set_mode(SiteMode.LINK)
    question = admin.post(reverse("site:link"))
    assert Site.current().root == link
    agree(admin, question)
    assert Site.current().root != link

    question = admin.post(reverse("site:mode"), {"mode": "open"})
    publish()
    question = agree(admin, question)
    assert "things changed" in question.text
    assert "with its 1 page," in question.text
    assert Site.current().mode == SiteMode.LINK
    agree(admin, question)
    assert Site.current().mode == SiteMode.OPEN


def test_the_command_prints_the_share_link_and_refuses_the_agent(cli):
    shown = cli.run("site", "mode", "link")
    assert shown["url"] == f"{settings.SITE_URL}/~{Site.current().share_key}/"
    assert "Only an admin or owner" in cli.refusal("--as", "agent", "site", "mode", "open")
    assert Site.current().mode == SiteMode.LINK


def test_a_rollback_brings_back_the_mode_but_not_a_replaced_link(db):
    store, leaked = installation.current(), set_mode(SiteMode.LINK)
    shared = next(switches.history(store)).id
    set_mode(SiteMode.OFF)
    actions.renew_share_link(by=OPERATOR, confirm=agreed)
    switches.roll_back_switches(shared, confirm=agreed, by=OPERATOR)
    assert Site.current().mode == SiteMode.LINK
    assert Site.current().root != leaked
