"""How keys are written in pi's files, and how they are kept off the screen."""

import json
from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from apps.core.errors import Refusal
from apps.harness.files import credentials, json_edit, jsonc
from tests.harness.strategies import joined, scattered
from tests.strategies import made_of

ENV = {"K": "v$K", "K1": "!w", "EMPTY": ""}
WRITTEN = made_of(*"$$${}!K1 é\n", "$K", "${K}", "EMPTY", "Bearer ")
#: Every secret holds this.
MARK = "hush"
SECRETS = joined(["", "!cat ", "$$", "a b ", '"'], [f"{MARK}-1"], ["", "\\", "é", "/", '", "'])
URLS = joined(
    ["https://", "git:ssh://"],
    [f"ana:{MARK}@h/", f"{MARK}@h/", f"ana:a@{MARK}@h/", f"h?key={MARK}", f"h/?a=b&api.key={MARK}"],
)


@settings(max_examples=300)
@given(WRITTEN)
def test_a_key_expands_as_in_pi(oracle, written):
    try:
        ours = credentials.resolve(written, ENV)
    except Refusal:
        ours = None

    assert ours == oracle("key", written, ENV)


@given(WRITTEN)
def test_pi_sends_a_stored_key_as_it_was_typed_unless_it_only_names_a_variable(oracle, typed):
    with suppress(Refusal):
        stored = credentials.for_secret(typed)

        assert not credentials.is_command(stored)
        assert (
            stored == typed if credentials.is_reference(typed) else oracle("key", stored) == typed
        )


@settings(max_examples=50)
@given(SECRETS, URLS, st.sampled_from(["/", "\\/"]), st.data())
def test_a_masked_file_keeps_its_lines_and_loses_only_its_secrets(secret, url, slash, data):
    headers = {"Authorization": secret, "X-Odd": secret, "X-Key": "$KEY", "Accept": "a/b"}
    value = {"providers": {"a": {"apiKey": secret, "baseUrl": url, "headers": headers}}, "n": 1}
    text = scattered(value, data.draw).replace("://", f":{slash}{slash}")
    text += f'\n// "apiKey": "old-{MARK}", {url}\r\n'

    masked = credentials.mask_file("models.json", text)

    assert MARK not in masked
    assert masked.count("\n") == text.count("\n")
    headers |= dict.fromkeys(("Authorization", "X-Odd"), credentials.MASK)
    value["providers"]["a"] |= {"apiKey": credentials.MASK, "baseUrl": credentials.mask_url(url)}
    assert json_edit.same(jsonc.loads(masked, "test", comments=True), value)


@given(SECRETS, made_of(*' "\n:=/', "key", "Bearer ", "error", most=4), st.booleans())
def test_an_error_that_repeats_a_header_loses_it(secret, around, as_json):
    echo = json.dumps(secret) if as_json else secret

    assert MARK not in credentials.redact(around + echo + around, [f"Bearer {secret}"])
