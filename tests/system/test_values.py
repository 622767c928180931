"""A secret's value: read from what was pasted, sealed, and put in a call."""

import base64
import json
from urllib.parse import parse_qsl

import h11
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from apps.core.errors import Refusal
from apps.system.api import secrets
from apps.system.api.protocol import SystemRefusal
from apps.system.api.secrets import SecretType
from apps.system.master_key import KeyRing
from apps.system.proxy.credentials import Credential
from tests.strategies import made_of

SECRET = "Zk9/x+Q <é&w7Lm"
PASTED = made_of(
    "hunter22", "Bearer ", " ", ":", "\n", "\r\n", "\ufeff", "é", "&=+%", "\x7f", "\t", most=5
)


def test_a_sealed_value_opens_only_unchanged_and_under_its_own_name():
    ring = KeyRing().with_new_key()
    key, sealed = ring.seal("a", SECRET)
    assert ring.with_new_key().unseal("a", key, sealed) == SECRET
    assert ring.seal("a", SECRET)[1] != sealed
    for name, value in (("b", sealed), ("a", sealed[:-1]), ("a", b"")):
        with pytest.raises(SystemRefusal, match="altered"):
            ring.unseal(name, key, value)


def test_a_value_is_the_same_however_it_was_pasted():
    for typed in ("abc123def\n", "\ufeffabc123def\r\n", "  abc123def ", "Bearer abc123def"):
        assert secrets.normalise(SecretType.BEARER, typed) == "abc123def"
    assert secrets.normalise(SecretType.BASIC, "ana:pass wörd \n") == "ana:pass wörd "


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
        secrets.normalise(SecretType(type), typed)
    assert "hunter22" not in str(caught.value)


def as_received(type, value):
    """What an upstream reads from a call in which the caller sent a credential of its own."""
    query, sent = Credential(type, "Key", value).add_to("key=mine", [(b"key", b"mine")])
    if type is SecretType.QUERY:
        return [value for name, value in parse_qsl(query) if name.lower() == "key"]
    request = h11.Request(method="GET", target="/", headers=[("host", "api"), *sent])
    wanted = b"key" if type is SecretType.HEADER else b"authorization"
    found = [value.decode() for name, value in request.headers if name == wanted]
    if type is SecretType.BASIC:
        return [base64.b64decode(each.removeprefix("Basic ")).decode() for each in found]
    return [each.removeprefix("Bearer ") for each in found] if type is SecretType.BEARER else found


@pytest.mark.parametrize("type", [each for each in SecretType if each is not SecretType.OAUTH2])
@given(PASTED)
@example("ana:hunter22\n")
def test_any_value_is_refused_or_reaches_the_upstream_as_it_was_kept(type, typed):
    try:
        value, shown = secrets.normalise(type, typed), ""
    except Refusal as refusal:
        value, shown = None, str(refusal)
    assert "hunter22" not in shown
    if value is not None:
        assert value in typed
        assert as_received(type, value) == [value]
        assert Credential(type, "Key", value).scrubber.clean_text(value) == "[redacted]"


@given(
    st.fixed_dictionaries(
        {"token_url": st.sampled_from(["https://example.com/token", "https://a:hunter22@b", 7])},
        optional=dict.fromkeys(
            ["client_id", "client_secret", "refresh_token", "hunter22"],
            st.just("hunter22") | PASTED | st.none(),
        ),
    )
)
@example({"token_url": "https://example.com", "client_id": "me", "refresh_token": " hunter22\n"})
def test_any_oauth_client_is_refused_or_kept_in_a_form_that_reads_back(client):
    try:
        kept, shown = secrets.normalise(SecretType.OAUTH2, json.dumps(client)), ""
    except Refusal as refusal:
        kept, shown = None, str(refusal)
    assert "hunter22" not in shown
    if kept is not None:
        assert secrets.normalise(SecretType.OAUTH2, kept) == kept
        for name in ("client_secret", "refresh_token"):
            assert json.loads(kept)[name] == (client.get(name) and client[name].strip())
