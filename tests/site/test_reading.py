import re
import time
from xml.etree import ElementTree

import pytest
from django.conf import settings

from apps.site import pages

HANDBOOK = [
    pages.NavigationItem(title="Welcome", slug="book"),
    pages.NavigationItem(title="Guides"),
    pages.NavigationItem(title="First steps", slug="book/first", depth=1),
    pages.NavigationItem(title="Glossary", slug="book/glossary"),
]


@pytest.fixture
def handbook(publish):
    for item in HANDBOOK:
        if item.slug:
            publish(item.slug, title=item.title, navigation=HANDBOOK)


def test_a_page_holds_its_body_byte_for_byte(publish, visitor):
    body = '<p>Größe &amp; {{ site.share_key }} {% now "Y" %}\r\n日本語</p>'
    response = visitor.get(f"/{publish(body=body)}/")
    assert response.headers["Content-Type"] == "text/html; charset=utf-8"
    assert body.encode() in response.content


def test_a_page_has_one_main_heading(publish, uncached):
    for body in ("<p>Text</p>", '<h1 id="own">Own</h1>'):
        assert uncached.get(f"/{publish(body=body)}/").text.count("<h1") == 1


def test_a_page_has_a_social_card(publish, visitor):
    slug = publish(title='Fish & "chips"', description="<b>Sold</b>")
    card = dict(
        re.findall(r'"(og:\w+|twitter:card)" content="(.*?)"', visitor.get(f"/{slug}/").text)
    )
    assert card == {
        "og:title": "Fish &amp; &quot;chips&quot;",
        "og:description": "&lt;b&gt;Sold&lt;/b&gt;",
        "og:site_name": "Reports",
        "og:type": "article",
        "og:url": f"{settings.SITE_URL}/{slug}/",
        "twitter:card": "summary",
    }


def test_an_address_typed_without_its_slash_finds_the_page(publish, visitor):
    slug = publish()
    assert visitor.get(f"/{slug}", follow_redirects=True).url.path == f"/{slug}/"


def test_a_download_is_saved_and_not_shown(publish, visitor):
    slug = publish(files={"sales.csv": "land,n\r\nÖsterreich,2\r\n"})
    response = visitor.get(f"/{slug}/sales.csv")
    assert response.content == "land,n\r\nÖsterreich,2\r\n".encode()
    assert response.headers["Content-Type"] == "text/csv; charset=utf-8"
    assert response.headers["Content-Disposition"] == 'attachment; filename="sales.csv"'
    assert visitor.get(f"/{slug}/other.csv").status_code == 404


def test_the_index_lists_the_newest_first_and_a_folder_once(handbook, publish, uncached):
    publish("revenue")
    assert re.findall('<h2><a href="(.*?)"', uncached.get("/").text) == ["/revenue/", "/book/"]


def test_an_empty_site_says_so(uncached):
    assert "Nothing is published yet" in uncached.get("/").text


def test_navigation_leaves_out_what_was_unpublished(handbook, uncached):
    assert 'rel="next" href="/book/first/"' in uncached.get("/book/").text
    pages.remove("book/first", time.time_ns())
    page = uncached.get("/book/").text
    assert 'rel="next" href="/book/glossary/"' in page
    assert "First steps" not in page
    assert "Guides" not in page


def test_robots_are_led_to_a_sitemap_of_every_page(handbook, uncached):
    assert f"Sitemap: {settings.SITE_URL}/sitemap.xml" in uncached.get("/robots.txt").text
    sitemap = ElementTree.fromstring(uncached.get("/sitemap.xml").content)
    paths = [each.text.removeprefix(settings.SITE_URL) for each in sitemap.findall(".//{*}loc")]
    assert paths == ["/", "/book/", "/book/first/", "/book/glossary/"]


@pytest.mark.parametrize("path", ["/missing/", "/<script>", "/%ff%fe/", "/login/", "/a%0d%0ab/"])
def test_an_unknown_address_gets_the_sites_own_404(visitor, path):
    response = visitor.get(path)
    assert response.status_code == 404
    assert "See all pages" in response.text
    assert "<script" not in response.text


def test_the_consoles_static_files_are_not_on_the_site(visitor):
    assert visitor.get("/static/site/site.css").status_code == 200
    assert visitor.get("/static/console/console.css").status_code == 404


def test_every_kind_of_answer_has_the_strict_policy(publish, visitor):
    answers = [
        visitor.get(f"/{publish()}/"),
        visitor.get("/missing/"),
        visitor.get("/static/site/icon.svg"),
        visitor.post("/-/comment", content="x" * 70_000),
    ]
    assert [answer.status_code for answer in answers] == [200, 404, 200, 413]
    for answer in answers:
        policy = dict(re.findall(r"([\w-]+) ([^;]+)", answer.headers["Content-Security-Policy"]))
        assert policy["default-src"] == policy["frame-ancestors"] == "'none'"
        assert set(policy.values()) == {"'none'", "'self'"}
        assert answer.headers["X-Content-Type-Options"] == "nosniff"
