"""A page's file, as people save and type it."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.core.errors import Refusal
from apps.publishing import page_source
from apps.publishing.page_source import PageSource
from apps.site.pages import PageCopy
from tests.publishing.conftest import folder

CLEAN = "---\ntitle: Café sales\nslug: sales\ncomments: true\n---\nHello *there*.\n"


def sheet(text, name="page.md"):
    [only] = page_source.outline(PageSource(texts={name: text})).pages
    return only


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\n  \n" + CLEAN,
        CLEAN.replace("---\n", "--- \t\n\n"),
        CLEAN.replace(": ", ":\t"),
        CLEAN.replace(": ", ":\xa0"),
        CLEAN.replace("title", "Title").replace("true", "Yes"),
        CLEAN.replace("slug: sales", "slug: '/sales/'  # short\nauthor: Ana\ntags: [a, b]"),
        CLEAN.replace("true\n---", "true\n..."),
        CLEAN.replace("Café sales", "'Café sales' #short"),
        CLEAN.replace("slug:", "notes: |\n  To do\n  ...\nslug:"),
        CLEAN.rstrip(),
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(text, tmp_path):
    (path := tmp_path / "page.md").write_bytes(text.encode())
    [read] = page_source.outline(page_source.read(path)).pages
    assert (read.title, read.slug, read.settings.comments) == ("Café sales", "sales", True)
    assert read.description == "Hello there."


@pytest.mark.parametrize("title", ["2024", "1.10", "No", "null", "C# sales"])
def test_a_title_stays_as_it_was_typed(title):
    assert sheet(f"---\ntitle: {title}\n---\n").title == title


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("---\ntitle: A\nHello", "does not end"),
        ("title: A\nslug: a\n\n# A", "would be shown as text"),
        ("\u2014\ntitle: A\n\u2014\n# A", "would be shown as text"),
        ("+++\ntitle = 'A'\n+++\n# A", "would be shown as text"),
        ("---\nslug: a\ntitle: Sales: 2024\n---", "not valid YAML on line 3"),
        ("---\ntitle:A\n---", "no settings"),
        ("---\ntitle: Our #1 market\n---", "in quotes"),
        ("---\ntitle: [Draft]\n---", "in quotes"),
        ("---\ntitle: !Urgent news\n---", "in quotes"),
        ('---\ntitle: "C:\\U12345678"\n---', "not valid YAML"),
        ('---\ntitle: "\\0"\n---', "no character of text"),
        ("---\ntitle: A\ntitle: B\n---", "twice"),
        ("---\ntitle: A\ncoments: true\n---", "Did you mean `comments`"),
        ("---\ntitle: A\ncomments: maybe\n---", "comments: Input should be a valid boolean"),
        ("---\ntitle: A\nrefresh: daily\n---", "page schedule"),
        ("---\ntitle: A\ndraft: true\n---", "marks it as a draft"),
        ("---\ntitle: A\nslug: ../a\n---", "cannot be a slug"),
        ("---\ntitle: A\nslug: static\n---", "keeps /static/"),
        ("---\ntitle: " + "[" * 600 + "\n---", "not valid YAML"),
        ("", "no title"),
        ("# A\0", "NUL"),
        ("a" * 1_000_001, "more than 1,000,000 characters"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_is_named_with_its_file(text, message):
    with pytest.raises(Refusal, match=rf"^page\.md.*{message}"):
        sheet(text)


def test_without_front_matter_the_heading_and_the_name_serve():
    read = sheet("# Q3 *results*", "Año 2024.v2.md")
    assert (read.title, read.slug) == ("Q3 results", "ano-2024-v2")
    assert sheet("# Q3 results", "README.md").slug == "q3-results"


def test_a_file_that_cannot_be_read_is_refused(tmp_path):
    with pytest.raises(Refusal, match=r"gone\.md cannot be read"):
        page_source.read(tmp_path / "gone.md")
    (tmp_path / "old.md").write_bytes(CLEAN.encode("cp1252"))
    with pytest.raises(Refusal, match=r"Line 2 of .*old\.md is not UTF-8"):
        page_source.read(tmp_path / "old.md")


def test_a_folder_gives_its_markdown_and_follows_no_link(tmp_path):
    for name in ("a.md", "b/c.MD", "b/d.txt", ".git/e.md", "private/f.md"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("# Hello")
    assert list(page_source.read(tmp_path, exclude=["private"]).texts) == ["a.md", "b/c.MD"]
    (tmp_path / "g.md").symlink_to(tmp_path / "b/d.txt")
    with pytest.raises(Refusal, match=r"g\.md is a symbolic link"):
        page_source.read(tmp_path)


def test_a_folder_becomes_pages_with_navigation_and_links_that_work():
    texts = {
        "README": "---\nslug: manual\n---\n# Manual\n[Go](Set%20up/linux.md#install) [x](wip.md)",
        "faq": "---\ntitle: Questions\nslug: help\norder: 1\n---\n[Home](README.md)",
        "Set up/linux": "# Linux\n## Install\n[Help](../faq.md)",
        "wip": "---\ndraft: true\n---\n# Secret plan",
    }
    outline = page_source.outline(folder(**texts))
    assert [(item.depth, item.title, item.slug) for item in outline.navigation] == [
        (0, "Manual", "manual"),
        (0, "Questions", "manual/help"),
        (0, "Set up", None),
        (1, "Linux", "manual/set-up/linux"),
    ]
    links = [
        child.attrs["href"]
        for each in outline.pages
        for token in each.tokens
        for child in token.children or ()
        if "href" in child.attrs
    ]
    assert links == ["set-up/linux/#install", "../", "../../help/"]
    assert outline.notes == [
        "wip.md is marked as a draft, and is left out.",
        "README.md links to wip.md: not in the documentation.",
    ]


def test_two_files_cannot_share_a_slug():
    with pytest.raises(Refusal, match="would both be guide/a-b"):
        page_source.outline(folder(**{"a b": "# One", "A-B": "# Two"}))


def test_the_index_names_the_folder_and_a_readme_beside_it_does_not():
    texts = {
        "index": "---\nslug: manual\n---\n# Manual",
        "README": "---\nslug: about\n---\n# About",
    }
    assert [each.slug for each in page_source.outline(folder(**texts)).pages] == [
        "manual",
        "manual/about",
    ]


def test_a_long_first_paragraph_with_no_spaces_still_describes_the_page():
    assert sheet("# A\n\n" + "売上" * 200).description == "売上" * 99 + "売…"


NAME_PIECES = ["a", "A", "index", "README", "/", ".", "..", " ", "_", "é", "日", "static", ".md"]
TEXTS = ["", "# A", "[x](a.md) [y](/)", "---\nslug: a\n---\n# A", "---\nslug: /\ndraft: no\n---\n#"]
names = st.lists(st.sampled_from(NAME_PIECES), max_size=5).map("".join)


@settings(max_examples=300)
@given(
    st.dictionaries(names, st.sampled_from(TEXTS), min_size=1, max_size=3),
    st.none() | st.just("guide") | names,
)
def test_any_manuscript_is_refused_or_gives_pages_that_the_site_can_take(texts, folder_name):
    """The agent writes its request by hand, so the names need not be those of real files."""
    try:
        outline = page_source.outline(PageSource(texts=texts, folder=folder_name))
    except Refusal:
        return
    copies = [PageCopy(slug=each.slug, title=each.title, body="") for each in outline.pages]
    assert len({copy.slug for copy in copies}) == len(copies)
    assert all(f"{copy.slug}/".startswith(f"{outline.slug}/") for copy in copies)
