"""The interface that publishing calls."""

from urllib.parse import quote, urljoin

import pytest
from django.urls import resolve
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.core.errors import Refusal
from apps.site import pages, slugs, views
from apps.site.models import LivePage, PageFile


def copy(**fields):
    return pages.PageCopy(**{"slug": "revenue", "title": "Revenue", "body": "<p>1</p>"} | fields)


def test_a_late_or_repeated_copy_changes_nothing(db):
    assert pages.put(copy(body="second"), 2)
    assert not pages.put(copy(body="first"), 1)
    assert not pages.put(copy(body="again"), 2)
    assert not pages.remove("revenue", 1)
    assert LivePage.objects.get().body == "second"


def test_a_late_copy_does_not_bring_back_a_removed_page(db):
    pages.put(copy(files={"a.csv": "x"}), 1)
    assert pages.remove("revenue", 3)
    assert not pages.put(copy(), 2)
    assert not LivePage.objects.exists()
    assert not PageFile.objects.exists()


def test_a_new_copy_takes_the_old_downloads_away(db):
    pages.put(copy(files={"old.csv": "x"}), 1)
    pages.put(copy(files={"new.csv": "y"}), 2)
    assert list(PageFile.objects.values_list("name", flat=True)) == ["new.csv"]


def test_a_preview_counts_no_view_and_publishes_nothing(db):
    preview = pages.preview(copy(comments=True))
    assert "<p>1</p>" in preview
    assert "-/view" not in preview
    assert not LivePage.objects.exists()


def test_a_preview_links_to_the_previews_beside_it(db):
    folder = [pages.NavigationItem(title=slug, slug=slug) for slug in ("book", "book/first")]
    preview = pages.preview(copy(slug="book/first", navigation=folder))
    assert 'rel="prev" href="../../book/"' in preview


@pytest.mark.parametrize(
    "slug", ["", "Revenue", "a b", "a/", "/a", "a//b", "../a", "a.csv", "-/view", "~ab", "a\n", "é"]
)
def test_a_slug_that_would_not_survive_in_an_address_is_refused(slug):
    with pytest.raises(Refusal, match="cannot be a slug"):
        copy(slug=slug)


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"slug": "static/site"}, "keeps /static/ for itself"),
        ({"slug": "a" * 201}, "200 characters"),
        ({"files": {"../a.csv": ""}}, "name of a download"),
        ({"body": "a\0b"}, "NUL"),
    ],
)
def test_a_copy_that_could_not_be_served_is_refused(fields, complaint):
    with pytest.raises(Refusal, match=complaint):
        copy(**fields)


SLUG_PIECES = [
    "a",
    "b0",
    "a/b",
    "/",
    "-",
    "_",
    ".",
    "~",
    "A",
    "%",
    "\n",
    "static",
    ".csv",
    "-/view",
]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(SLUG_PIECES), max_size=4).map("".join))
def test_a_slug_is_refused_or_is_an_address_that_leads_to_its_page_and_files(slug):
    try:
        path = f"/{slugs.validate_slug(slug)}/"
    except Refusal:
        return
    assert urljoin("http://localhost", quote(path)) == f"http://localhost{path}"
    page, file = (resolve(path + name, "config.urls.site") for name in ("", "a-1.csv"))
    assert (page.func, page.kwargs) == (views.page, {"slug": slug})
    assert (file.func, file.kwargs) == (views.download, {"slug": slug, "name": "a-1.csv"})
