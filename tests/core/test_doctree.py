import posixpath
import re
from html import unescape
from urllib.parse import quote, unquote, urljoin

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.core.errors import Refusal
from apps.documents import doctree


def addresses(tree, source):
    page = next(page for page in tree.pages if page.source == source)
    return re.findall(r'(?:href|src)="([^"]*)"', page.html)


def test_title_comes_from_front_matter_then_heading_then_name():
    tree = doctree.build(
        {"a.md": "---\ntitle: 1.10\n---\n# No", "b.md": "# The `b` *page*", "02-my_notes.md": "x"}
    )
    assert [page.title for page in tree.pages] == ["My notes", "1.10", "The b page"]


def test_a_file_saved_on_windows_reads_the_same():
    [page] = doctree.build({"a.md": "\ufeff---\r\ntitle: Hello\r\n---\r\ntext\r\n"}).pages
    assert (page.title, page.html) == ("Hello", "<p>text</p>\n")


def test_pages_are_ordered_by_order_then_front_page_links_then_number():
    sources = dict.fromkeys(["step10.md", "step2.md", "zebra.md", "guide/a.md"], "")
    sources |= {"README.md": "[z](zebra.md) [g](guide/a.md)", "y.md": "---\norder: 1\n---\n"}
    paths = [page.path for page in doctree.build(sources).pages]
    assert paths == ["index", "y", "zebra", "guide/a", "step2", "step10"]


def test_navigation_nests_folders_under_their_front_pages():
    tree = doctree.build({"guide/README.md": "# Guide", "guide/a.md": "# A", "how-to/b.md": "# B"})
    guide, how_to = tree.navigation
    assert (guide.title, guide.page.path, guide.children[0].title) == ("Guide", "guide/index", "A")
    assert (how_to.title, how_to.page, how_to.children[0].title) == ("How to", None, "B")


def test_readme_stays_a_page_of_its_own_beside_an_index():
    tree = doctree.build({"README.md": "", "index.md": ""})
    assert {p.source: p.path for p in tree.pages} == {"index.md": "index", "README.md": "README"}


@pytest.mark.parametrize(
    ("link", "address"),
    [
        ("[x](../README.md)", "../index.html"),
        ("[x](..)", "../index.html"),
        ("[x](/api/)", "../api/index.html"),
        ("[x](../api/README.md#Rate-limits)", "../api/index.html#rate-limits"),
        ("[x](<dos años.md>)", "dos%20an%CC%83os.html"),
        ("[x][r]\n\n[r]: ../api", "../api/index.html"),
        ("# Top\n[x](#top)", "#top"),
        ("![x](../img/a%20b.png)", "../img/a%20b.png"),
        ("<a href='../README.md'>x</a>", "../index.html"),
        ("<a data-href=x href=../README.md>x</a>", "../index.html"),
        ("[x](https://example.com/a.md)", "https://example.com/a.md"),
    ],
)
def test_links_lead_to_the_built_pages(link, address):
    sources = {"README.md": "", "api/README.md": "## Rate limits", "guide/dos an\u0303os.md": ""}
    tree = doctree.build(sources | {"guide/a.md": link}, assets=["img/a b.png"])
    assert (addresses(tree, "guide/a.md"), tree.broken_links) == ([address], [])


def test_the_caller_chooses_the_addresses():
    tree = doctree.build({"a.md": "[b](b.md)", "b.md": ""}, address=lambda _, to: f"/docs/{to}/")
    assert addresses(tree, "a.md") == ["/docs/b/"]


def test_code_is_not_rewritten():
    [page] = doctree.build({"a.md": '`[a](a.md)`\n\n    <a href="a.md">'}).pages
    assert page.html.count("a.md") == 2


def test_excluded_pages_and_assets_are_left_out_and_unlinked():
    sources = dict.fromkeys(["x/Auditoria/r.md", "drafts/d.md", ".git/h.md"], "")
    sources["a.md"] = "[report](x/Auditoria/r.md) ![](auditoria/p.png) ![](ok.png)"
    assets = ["auditoria/p.png", "ok.png", "unused.png"]
    tree = doctree.build(sources, assets=assets, exclude=["drafts/"])
    assert [page.source for page in tree.pages] == ["a.md"]
    assert addresses(tree, "a.md") == ["ok.png"]
    assert tree.assets == {"ok.png"}
    assert [link.target for link in tree.broken_links] == ["x/Auditoria/r.md", "auditoria/p.png"]


def test_a_link_to_a_hand_written_anchor_leads_to_its_section():
    target = '# A\n\ntext <a name="in"></a>\n\n<a id="old"></a>\n\n## New name'
    tree = doctree.build({"a.md": "[x](b.md#in) [y](b.md#old)", "b.md": target})
    assert (addresses(tree, "a.md"), tree.broken_links) == (["b.html#a", "b.html#new-name"], [])


def test_a_link_to_a_missing_heading_is_reported():
    tree = doctree.build({"a.md": "[x](b.md#gone)", "b.md": "# Here"})
    assert tree.broken_links == [doctree.BrokenLink("a.md", "b.md#gone", "no such heading")]


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        ({"a.md": "", "a.markdown": ""}, "the same page"),
        ({"a.md": "---\ntitle: a: b\n---\n"}, "a.md: The front matter"),
        ({"a.md": "---\norder: first\n---\n"}, "must be a number"),
        ({"a.md": "---\norder: nan\n---\n"}, "must be a number"),
    ],
)
def test_unclear_sources_are_refused(sources, message):
    with pytest.raises(Refusal, match=message):
        doctree.build(sources)


@pytest.mark.parametrize("text", ["---\n\nNote: a: b\n\n---\n", "---\nNote\n\n---\n", "---\nNote"])
def test_a_page_may_begin_with_a_rule(text):
    [page] = doctree.build({"a.md": text}).pages
    assert page.html.startswith("<hr>\n<p>Note")


segments = st.sampled_from(
    ["a", "B", "index", "README", "2", "10", "a b", "a.b", "a%20b", "a#b", "a?b", "a:b", "a&b", "ñ"]
)
file_names = st.lists(segments, min_size=1, max_size=3).map(lambda path: "/".join(path) + ".md")


@given(
    st.lists(file_names, min_size=1, max_size=6, unique=True),
    st.sampled_from(["[x]({})", '<a href="{}">x</a>', "<a href={}>x</a>"]),
    st.data(),
)
def test_every_file_is_one_page_and_a_link_to_it_leads_there(names, link, data):
    """Where an address leads is urllib's to say."""
    origin, target = data.draw(st.tuples(*[st.sampled_from(names)] * 2))
    written = quote(posixpath.relpath(f"/{target}", posixpath.dirname(f"/{origin}")))
    tree = doctree.build(dict.fromkeys(names, "") | {origin: link.format(written)})
    assert sorted(page.source for page in tree.pages) == sorted(names)
    served = {page.source: f"http://localhost/docs/{page.path}.html" for page in tree.pages}
    [address] = addresses(tree, origin)
    assert unquote(urljoin(quote(served[origin], ":/"), unescape(address))) == served[target]


@settings(max_examples=200)
@given(
    st.lists(
        st.sampled_from(
            ["/", "..", ".", "#", "?", "%", "%2e", "%00", "a", "a.md", "secret", ".html"]
        ),
        max_size=6,
    ).map("".join)
)
def test_no_link_leads_to_what_is_not_in_the_tree(written):
    sources = {"a.md": "", "a/index.md": f'<a href="{written}">x</a>', "secret/index.md": ""}
    found = addresses(doctree.build(sources, exclude=["secret"]), "a/index.md")
    pages = {address.partition("#")[0] for address in found if not address.startswith("//")}
    assert pages <= {"", "index.html", "../a.html"}
