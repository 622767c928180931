import unicodedata

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from apps.bridge import comments
from apps.bridge.forms import CommentForm
from apps.bridge.models import Comment

DISTURBING = {"RLO", "LRO", "RLE", "LRE", "PDF", "RLI", "LRI", "FSI", "PDI"}
typed = st.text(
    st.characters(codec="utf-8") | st.characters(categories=["Cc", "Cf", "Cs", "Zs"]), max_size=90
)


@settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(typed, typed, st.sampled_from(["", " z@example.com", "z@ñ.example", "z\0@example.com"]))
def test_a_comment_is_refused_or_stored_with_its_words_and_nothing_disturbing(
    db, body, author, email
):
    form = CommentForm({"body": body, "author": author, "email": email})
    if not form.is_valid():
        return
    comments.submit("a", **form.comment, key=Comment.objects.count())
    stored = Comment.objects.latest("id")
    for sent, kept in ((body, stored.body), (author, stored.author)):
        assert list(filter(str.isalnum, kept)) == list(filter(str.isalnum, sent))
        assert {each for each in kept if unicodedata.category(each) == "Cc"} <= {"\n", "\t"}
        assert DISTURBING.isdisjoint(map(unicodedata.bidirectional, kept))
