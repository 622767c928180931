import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.core.errors import Refusal
from apps.documents import front_matter

names = st.sampled_from(["title", "no", "a_b", "null"])
values = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=30)
#: What YAML gives a meaning to, and a few words.
PIECES = [
    *"-:#&*!|>'\"[]{},?%@ \t\n\xa0\x85\ufeff",
    *("---", "...", "\r\n", "\n  ", ": ", "\na: ", "\nb: ", "word", "!!int "),
    *('"\\0"', '"\\ud800"', '"\\U12345678"', '"\\UFFFFFFFF"', '"\\x"'),
]


@given(
    st.dictionaries(names, values, min_size=1, max_size=4),
    st.sampled_from([None, "'", '"', ">", "|"]),
    st.sampled_from(["\n", "\r\n", "\r"]),
    st.sampled_from(["", "\ufeff", "\n \n"]),
)
def test_what_a_yaml_library_writes_is_read_back(written, style, line_end, start):
    head = f"{start}---\n{yaml.safe_dump(written, default_style=style)}---\n"
    read, body = front_matter.split(f"{head}Body\n---\n".replace("\n", line_end))
    assert {name: read.get(name, prose=True) for name in read} == {
        name: " ".join(value.split()) for name, value in written.items()
    }
    assert body == "\n" * head.count("\n") + "Body\n---\n"


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES), max_size=6).map("".join))
def test_any_value_is_refused_or_is_one_line_that_can_be_stored(value):
    try:
        read = front_matter.split(f"---\na: {value}\n---\n")[0].get("a", prose=True)
    except Refusal:
        return
    assert read == " ".join(read.encode().decode().replace("\0", "").split())


@pytest.mark.parametrize("value", ["Our #1 market", "#1", "!Urgent news", "&co sales"])
def test_prose_of_which_yaml_would_drop_a_word_is_refused(value):
    read, _ = front_matter.split(f"---\ntitle: {value}\n---\n")
    with pytest.raises(Refusal, match="in quotes"):
        read.get("title", prose=True)


def test_settings_that_nobody_asks_for_may_be_anything():
    read, _ = front_matter.split("---\nTitle: A\ntags: [a, b]\ntags: {}\n[x]: y\n---\n")
    assert (list(read), read.get("title"), read.get("slug")) == (["title", "tags"], "A", "")
