import pytest
from hypothesis import given
from hypothesis import strategies as st

from apps.core.errors import Refusal
from apps.documents import markdown
from apps.publishing import rendering

LIMIT = 20_000
#: Each leaves a tag open, in one of the ways that a browser allows.
OPEN = [
    "<b title={0}>",
    "<B\ttitle='>{0}'>",
    '<font title="</font>{0}">',
    "<i/title={0}>",
    "<u title={0}><!-- </u> -->",
    '<s title={0}><span title="</s>"></span>',
    "<em title={0}><textarea></em></textarea>",
]


@pytest.fixture(autouse=True)
def low_limit(monkeypatch):
    monkeypatch.setattr(rendering, "MAX_REPEATED", LIMIT)


@given(st.lists(st.sampled_from(OPEN), min_size=1, max_size=2), st.integers(1, 80))
def test_html_that_is_let_through_does_not_swell_in_the_sanitiser(kinds, count):
    tags = (kinds[at % len(kinds)].format(f"{at:x>40}") for at in range(count))
    tokens = markdown.parse("".join(f"<p>{tag}x</p>" for tag in tags))
    try:
        rendering.check_raw_html(tokens)
    except Refusal:
        return
    assert len(markdown.render_tokens(tokens)) < LIMIT


@given(st.lists(st.sampled_from(["<b>a</b>", "<A href='>'><i>a</i></a>", "<br>", "\n\n", "a < b"])))
def test_tags_that_are_closed_count_for_nothing(pieces):
    rendering.check_raw_html(markdown.parse("".join(pieces) * 20))
