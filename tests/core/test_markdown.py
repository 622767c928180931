import re
from html.parser import HTMLParser

from hypothesis import given, settings
from hypothesis import strategies as st

from apps.documents import markdown

MARKUP = [
    *("<script>", "</script>", "<style>", "<svg>", "<math>", "<iframe>", "<form>", "<!--", "-->"),
    *(
        "<a ",
        "<img ",
        "<p ",
        ">",
        '"',
        "onclick=x ",
        "style=x ",
        "href=javascript:x ",
        "src=data:x ",
    ),
    *("[a](javascript:x)", "[a](java&#115;cript:x)", "\n\n", "`", "a|b\n:-|-:\n", "text"),
]


class Tags(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.found = []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.found.append((tag, dict(attrs)))


@settings(max_examples=300)
@given(st.lists(st.sampled_from(MARKUP), max_size=12).map("".join))
def test_nothing_that_runs_or_styles_comes_through(source):
    for tag, attributes in Tags(markdown.render(source)).found:
        assert tag not in {"script", "style", "svg", "math", "iframe", "form"}
        assert {"onclick", "style"}.isdisjoint(attributes)
        for address in (attributes.get("href"), attributes.get("src")):
            assert not (address or "").startswith(("javascript:", "data:"))


@given(
    st.lists(st.sampled_from(["Step", "step!", "Step 1", "step-1", "Step-1-1", "?"]), max_size=8)
)
def test_every_heading_has_an_anchor_of_its_own(headings):
    html = markdown.render("".join(f"## {heading}\n" for heading in headings))
    assert len(set(re.findall(r'<h2 id="(.*?)"', html))) == len(headings)
