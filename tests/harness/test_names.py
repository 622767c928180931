"""Addresses, models and packages, as people type them."""

import os
from contextlib import suppress
from unittest import mock
from urllib.parse import urlsplit

import httpx
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from apps.core.errors import Refusal
from apps.harness import audit, home
from apps.harness.files.validation import THINKING_LEVELS
from apps.harness.setup import addresses, builtin, packages, profiles
from tests.harness.real_pi import ORACLE_HOME
from tests.harness.strategies import joined
from tests.strategies import made_of

SITES = joined(
    ["https://", "http://", "HTTP://", "ftp://", "http:/", ""],
    [
        "a.example",
        "A.Example",
        "v1",
        "responses",
        "127.0.0.1",
        "[::1]",
        "[::1",
        "u:p@a",
        "a\\@b",
        "",
    ],
    ["", "", ":80", ":8080", ":0", ":", ":x", ":70000"],
)
PATHS = made_of(
    "/", "/v1", "/messages", "/responses", "/chat/completions", "/x", "#@b", " ", most=3
)
SOURCES = (
    joined(["npm:", "npm: "], ["a", "@s/a"], ["", "@1.0.0", "@>=1 <2", " "])
    | joined(
        ["git:", "git:https://", "https://", "http://u:p@", "ssh://git@", "git:ssh://git@"],
        ["github.com", "git.example.com", "localhost"],
        ["/a/b", "/a/b.git"],
        ["", "@v1", "@feature/x"],
    )
    | joined(["https://Git.", "https://", "ssh://git@"], ["example.com"], [":22/a/b/c"])
    | joined(["git:git@"], ["github.com", "git.example.com"], [":a/b"], ["", ".git", ".git@v1"])
    | joined(["", " ", "./", "../", "~/", "~", "/", "file:///"], ["a", "a b", "a%20b", "a@1/"])
)


@settings(max_examples=300)
@given(SITES, PATHS)
def test_an_origin_is_where_the_request_would_go(site, path):
    if origin := addresses.origin(site + path):
        ours, theirs = urlsplit(origin), httpx.URL(site + path)

        port = {"http": 80, "https": 443}[theirs.scheme] if theirs.port is None else theirs.port
        assert (ours.scheme, ours.hostname, ours.port) == (theirs.scheme, theirs.host, port)
        assert addresses.is_loopback(site + path) == (theirs.host in ("127.0.0.1", "::1"))


@given(SITES, PATHS, st.sampled_from(builtin.STYLES))
@example("http://v1", "", builtin.ANTHROPIC)
@example("http://a", "/v1/v1", builtin.ANTHROPIC)
def test_correcting_an_address_only_shortens_its_path_and_does_so_once(site, path, api):
    with suppress(Refusal):
        url = addresses.require(site + path)

        right = addresses.corrected(url, api)

        assert url.startswith(right)
        assert addresses.origin(right) == addresses.origin(url)
        assert addresses.corrected(right, api) == right


@given(made_of("a", "/", ":", "b.1", "32b", "high", ":off", "é", most=6))
def test_a_step_is_read_back_as_it_was_written_or_refused(text):
    provider, _, model = text.partition("/")
    if not provider or model in ("", *(f":{level}" for level in THINKING_LEVELS)):
        with pytest.raises(Refusal, match="PROVIDER/MODEL"):
            profiles.read_step(text)
    else:
        step = profiles.read_step(text)
        assert (profiles.written(step), step["provider"]) == (text, provider)
        assert ("thinkingLevel" in step) == text.endswith((":high", ":off"))


@settings(max_examples=200)
@given(SOURCES)
def test_a_package_is_the_same_one_as_for_pi(oracle, source):
    with mock.patch.dict(os.environ, HOME=ORACLE_HOME):
        ours = packages.identity(source)

    assert ours == oracle("source", source, str(home.agent_dir()))


@settings(max_examples=300)
@given(
    joined(
        ["a", "a", "@s/a", "u/r", ".", "-a", "a.tgz", "a.tar-gz", "git:a", "~/a"], ["", "@", "@"]
    ),
    made_of(*"1.^*|/: ", "1.0.0", ">=1", "latest", "file:", ".tgz", ".TAR", ".tar.gz", most=3),
)
@example("a.tgz@", "1")
def test_only_what_npm_takes_from_a_registry_is_handed_to_it(oracle, name, version):
    if audit.is_in_registry(name + version):
        assert oracle("spec", name + version) in ("version", "range", "tag", None)


@pytest.mark.parametrize("spec", ["a", "@s/a.js", "a@1.0.0-rc.1+b", "@s/a@>=1 <2 || ^3", "a@next"])
def test_the_usual_specs_are_in_a_registry(spec):
    assert audit.is_in_registry(spec)
