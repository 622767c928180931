import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from apps.store import Unstorable
from apps.store.credentials import redact, refuse_credentials
from apps.store.records import SessionId
from tests.store.test_records import Talk

#: Stands in the secret part of every credential.
SECRET = "Z9Z9Z9Z9"
# In pieces, so that no scanner takes this file for a leak.
CREDENTIALS = [
    "-----BEGIN RSA " + f"PRIVATE KEY-----\n{SECRET}\n-----END",
    "AKIA" + SECRET * 2,
    "bh_" + SECRET * 6,
    "ghp_" + SECRET * 5,
    "github_pat_" + SECRET * 5,
    "glpat-" + SECRET * 3,
    "xoxb-" + SECRET * 3,
    "sk-" + "ant-api03-" + SECRET * 4,
    "sk-" + "0a" * 16 + SECRET,
    "sk_" + "live_" + SECRET * 2,
    "AIza" + SECRET * 4 + "abc",
    ".".join(["eyJ" + SECRET * 2] * 3),
    "Bearer " + SECRET * 3,
    f"postgresql://ana:{SECRET}@",
]
#: What a program prints before a value, its colours included.
BEFORE = ["", " ", "=", '"', "é", "\n", "\t", "\f", "\0", "\x1b[m", "\x1b[1m", "\x1b[0;32m"]
FRAGMENTS = ["x", "A", "1", "-", "_", "\\", "n", "@", ":", "://", "://a:", "AKIA", "Bearer "]


def as_record(text):
    return Talk(id=SessionId("ses_1"), text=text).to_json()


@pytest.mark.parametrize("credential", CREDENTIALS)
def test_credential_is_refused_without_being_repeated_or_else_redacted(credential):
    for before in BEFORE:
        text = f"line {before}{credential} end"
        with pytest.raises(Unstorable, match="keeps no secrets") as refusal:
            as_record(text)
        assert SECRET not in str(refusal.value) + redact(text)
        assert redact(text).startswith(f"line {before}")


@settings(max_examples=300)
@given(st.lists(st.sampled_from(CREDENTIALS + BEFORE + FRAGMENTS), max_size=6), st.integers(0, 60))
@example([CREDENTIALS[1], CREDENTIALS[-2]], 0)
@example([CREDENTIALS[1], "x"], 20)
@example(["://a:", "://b:c@", "x@"], 0)
def test_redacted_text_can_be_stored_wherever_it_is_cut(pieces, length):
    redacted = redact("".join(pieces))

    for text in (redacted, redacted[:length]):
        assert Talk.parse("sessions:ses_1", as_record(text)).text == redact(text) == text


@pytest.mark.parametrize(
    "text",
    [
        "sk-2024-annual-report-by-region-and-product",
        "task-" + "A1" * 20,
        "http://localhost:8000?to=ana@example.org",
        "Bearer bonds are unregistered",
        "a" * 64,
    ],
)
def test_ordinary_text_is_no_credential(text):
    refuse_credentials(text)
    assert redact(text) == text
