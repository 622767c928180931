"""The checks that need no server. No address here is ever connected to."""

import base64
import html
import json
from ipaddress import ip_address
from urllib.parse import quote, quote_plus

import pytest
from pydantic import ValidationError

from apps.core.errors import Refusal
from apps.system import values
from apps.system.api import addresses
from apps.system.api.connectors import Connector
from apps.system.api.secrets import SecretType
from apps.system.api.wire import Declined
from apps.system.keys.ring import Ring
from apps.system.proxy import paths, rates
from apps.system.proxy.scrubbing import Scrubber

SECRET = "Zk9/x+Q <é&'\"\\>=w7Lm"


def objections(address):
    return [bool(addresses.objection(ip_address(address), allow_private=x)) for x in (False, True)]


def test_private_addresses_take_permission():
    for address in [
        "127.0.0.1",
        "10.1.2.3",
        "172.16.0.1",
        "192.168.1.1",
        "100.64.0.1",
        "::1",
        "fc00::1",
        "fec0::1",
        "::127.0.0.1",
        "::ffff:127.0.0.1",
        "64:ff9b::10.0.0.1",
        "2002:a00:1::",
    ]:
        assert objections(address) == [True, False], address


def test_link_local_and_special_addresses_are_always_refused():
    for address in [
        "169.254.1.1",
        "::ffff:169.254.1.1",
        "fe80::1",
        "fd00:ec2::254",
        "0.0.0.0",
        "224.0.0.1",
    ]:
        assert objections(address) == [True, True], address


def test_public_addresses_pass():
    for address in ("93.184.216.34", "2606:2800:220:1::1", "64:ff9b::93.184.216.34"):
        assert objections(address) == [False, False], address


@pytest.mark.parametrize(
    ("rules", "fault"),
    [
        ({"url": "api.example.com"}, "whole address"),
        ({"url": "file:///etc/passwd"}, "whole address"),
        ({"url": "https://ana:hunter22@example.com"}, "goes in a secret"),
        ({"url": "https://example.com/?key=1"}, "goes in a secret"),
        ({"url": "http://example.com"}, "in the clear"),
        ({"url": "https://127.0.0.1"}, "--allow-private"),
        ({"surfaces": ["site"]}, "surfaces"),
        ({"methods": ["TRACE"]}, "methods"),
        ({"paths": ["/a/**/b"]}, "whole segment"),
        ({"name": "../x"}, "letters"),
    ],
)
def test_a_wrong_connector_is_refused(rules, fault):
    with pytest.raises(ValidationError, match=fault) as caught:
        Connector(**{"name": "a", "url": "https://example.com", "secret": "a"} | rules)
    assert "hunter22" not in str(caught.value)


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
        with pytest.raises(Declined):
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
        with pytest.raises(Declined, match="allows only"):
            paths.check(path, "", [pattern])


ECHOES = [
    SECRET,
    SECRET.lower(),
    quote(SECRET),
    quote_plus(SECRET),
    quote(quote(SECRET, safe="")),
    json.dumps(SECRET)[1:-1],
    json.dumps(SECRET, ensure_ascii=False)[1:-1].replace("/", "\\/").replace("<", "\\u003C"),
    json.dumps(json.dumps(SECRET)[1:-1])[1:-1],
    html.escape(SECRET),
    repr(SECRET.encode())[2:-1],
    SECRET.encode().hex(),
]


@pytest.mark.parametrize("echo", ECHOES)
def test_an_echo_is_removed_wherever_a_stream_breaks(echo):
    scrubber, data = Scrubber([SECRET]), f"before {echo} after".encode()
    for cut in range(len(data)):
        first, held = scrubber.split(data[:cut])
        second, held = scrubber.split(held + data[cut:])
        assert first + second + held == b"before [redacted] after"


def test_a_secret_inside_base64_or_utf16_is_removed():
    scrubber = Scrubber([SECRET])
    for encode in (base64.b64encode, base64.urlsafe_b64encode):
        for lead in ("", "a", "ab"):
            cleaned = scrubber.clean(encode(f"{lead}{SECRET}!".encode()))
            assert len(cleaned.replace(b"[redacted]", b"")) <= 8
    for encoding in ("utf-16-le", "utf-16-be"):
        assert scrubber.clean(f"<{SECRET}>".encode(encoding)).decode(encoding) == "<[redacted]>"


def test_a_stream_holds_back_no_whole_line_and_little_else():
    scrubber = Scrubber([SECRET])
    assert scrubber.split(b"data: Zk9\n\n") == (b"data: Zk9\n\n", b"")
    assert len(scrubber.split(b"x" * 100_000)[1]) < 1000


def test_the_rate_limit_slides_and_says_how_long_to_wait():
    window = rates.Window()
    window.admit(2, 0)
    window.admit(2, 20)
    with pytest.raises(Declined) as caught:
        window.admit(2, 45)
    assert caught.value.retry_after == 15
    window.admit(2, 60)


def test_a_sealed_value_opens_only_unchanged_and_under_its_own_name():
    ring = Ring().with_new_key()
    key, sealed = ring.seal("a", SECRET)
    assert ring.with_new_key().unseal("a", key, sealed) == SECRET
    assert ring.seal("a", SECRET)[1] != sealed
    for name, value in (("b", sealed), ("a", sealed[:-1]), ("a", b"")):
        with pytest.raises(Declined, match="altered"):
            ring.unseal(name, key, value)


def test_a_value_is_the_same_however_it_was_pasted():
    for typed in ("abc123def\n", "\ufeffabc123def\r\n", "  abc123def ", "Bearer abc123def"):
        assert values.normalise(SecretType.BEARER, typed) == "abc123def"
    assert values.normalise(SecretType.BASIC, "ana:pass wörd \n") == "ana:pass wörd "


@pytest.mark.parametrize(
    ("type", "typed", "fault"),
    [
        ("bearer", "\n", "empty"),
        ("bearer", "hunter22\nsecond", "line break"),
        ("header", "hunter22\u200b", "invisible"),
        ("header", "hunter22é", "ASCII"),
        ("basic", "hunter22", "USER:PASSWORD"),
        ("oauth2", "hunter22", "is JSON"),
        ("oauth2", '{"client_secret": "hunter22"}', "token_url"),
    ],
)
def test_a_wrong_value_is_refused_without_being_repeated(type, typed, fault):
    with pytest.raises(Refusal, match=fault) as caught:
        values.normalise(SecretType(type), typed)
    assert "hunter22" not in str(caught.value)
