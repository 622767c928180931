"""Keeping a call below its connector's address, and to its patterns."""

import posixpath
import re
import unicodedata
from urllib.parse import parse_qsl, quote, unquote, urlencode

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from apps.system.api.connectors import Connector
from apps.system.api.protocol import SystemRefusal
from apps.system.proxy import paths
from tests.strategies import made_of

SEGMENTS = st.lists(st.sampled_from(["a", "b", "ab", "é"]), max_size=3)
TRICKY = made_of(
    "/", "a", ".", "%2e", "%2f", "%25", "2e", "2f", ";", "\\", "%EF%BC%8E", "%20", "%C2%B2"
)


def is_allowed(path, *patterns):
    try:
        paths.check(path, "", patterns)
    except SystemRefusal:
        return False
    return True


def test_no_spelling_of_a_path_leaves_the_base():
    for path in [
        r"/..",
        r"/a/../b",
        r"/a/./b",
        r"/%2e%2e/b",
        r"/%252e%252e/b",
        r"/a/..%2fb",
        r"/a/..;/b",
        r"/..%20/b",
        r"/a\..\b",
        r"/%5cb",
        r"//host/b",
        r"/http://host/",
        r"/%2f/host",
        r"/%EF%BC%8E%EF%BC%8E/b",
        r"/%c0%ae%c0%ae/b",
        r"/%u002e/",
        r"/a%00",
        r"/a%0d%0aHost:x",
        r"/a#b",
        r"/%2525252525252e",
    ]:
        with pytest.raises(SystemRefusal):
            paths.check(path, "", ["/**"])


def test_ordinary_paths_pass():
    for path in ("", "/", "/a/", "/.well-known/x", "/a..b/v1...v2", "/g%2Fp", "/100%25", "/%C3%A9"):
        paths.check(path, "next=https://example.com/../a", ["/**"])


@pytest.mark.parametrize(
    ("pattern", "allowed", "refused"),
    [
        ("/users/*", ["/users/7", "/users/7/"], ["/users", "/users/7/keys", "/users/7%2Fkeys"]),
        ("/pub/**", ["/pub", "/pub/a/b", "/pub/a%2Fb"], ["/public", "/pub%2Fa", "/PUB"]),
        ("/a b", ["/a%20b"], ["/a"]),
    ],
)
def test_patterns_match_whole_segments(pattern, allowed, refused):
    for path in allowed:
        paths.check(path, "", [pattern])
    for path in refused:
        with pytest.raises(SystemRefusal, match="allows only"):
            paths.check(path, "", [pattern])


@settings(max_examples=300)
@given(TRICKY, TRICKY)
@example("%252e%252e", "")
def test_no_server_reads_a_path_that_passed_as_one_outside_the_pattern(first, second):
    path = f"/pub/{first}/{second}"
    if is_allowed(path, "/pub/**"):
        for _ in range(4):
            lenient = re.sub(";[^/]*", "", unicodedata.normalize("NFKC", path).replace("\\", "/"))
            assert f"{posixpath.normpath(lenient)}/".startswith("/pub/")
            path = unquote(path)


@given(SEGMENTS, st.lists(st.sampled_from(["a", "é", "*"]), max_size=3), st.booleans())
def test_a_pattern_matches_as_a_regular_expression_would(segments, wanted, is_open):
    pattern = "".join(f"/{part}" for part in wanted)
    expression = pattern.replace("*", "[^/]+") + "(/.*)?" * is_open
    path = "".join(f"/{part}" for part in segments)
    expected = bool(re.fullmatch(expression, path))
    assert is_allowed(quote(path), pattern + "/**" * is_open or "/") == expected


@given(TRICKY)
@example("group%2Fproject")
def test_a_plain_path_matches_the_pattern_that_spells_it(segment):
    path = f"/projects/{segment}x"
    assert (
        is_allowed(path, path) == is_allowed(f"{path}/y", f"{path}/**") == is_allowed(path, "/**")
    )


def test_an_encoded_slash_or_star_in_a_pattern_allows_nothing_more():
    assert not is_allowed("/group/project", "/group%2Fproject")
    with pytest.raises(ValidationError, match="whole segment"):
        Connector(name="a", secret="a", url="https://example.com", paths=["/%2A"])


@given(st.lists(st.tuples(st.sampled_from(["key", "KEY", "k y", "keys", "a"]), st.text("a&= %"))))
def test_a_parameter_is_dropped_in_any_case_and_the_rest_stay(pairs):
    rest = "&".join(paths.without(urlencode(pairs).replace("k", "%6b"), "Key"))
    assert parse_qsl(rest, keep_blank_values=True) == [p for p in pairs if p[0].lower() != "key"]
