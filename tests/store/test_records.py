import json
from datetime import timedelta

import pytest
from pydantic import BaseModel, SecretStr, ValidationError

from apps.store import Unreadable, Unstorable, open_store, taint
from apps.store.credentials import redact, refuse_credentials
from apps.store.ids import NoticeId, SessionId
from apps.store.records import Record, now

# In pieces, so that no scanner takes this file for a leak.
CREDENTIALS = [
    "-----BEGIN RSA " + "PRIVATE KEY-----\nMIIE\n",
    "AKIA" + "A1" * 8,
    "ghp_" + "a1" * 18,
    "sk-" + "ant-api03-" + "Ab3_" * 10,
    "sk-" + "0a" * 16,
    "sk_" + "live_" + "a1" * 12,
    "Bearer " + "a1" * 16,
    "postgresql://ana:hunter2@",
]


class Talk(Record):
    id: SessionId
    text: str = ""

    @property
    def key(self):
        return f"sessions:{self.id}"


@pytest.fixture
def memory():
    return open_store("memory://")


def test_record_is_json_with_an_iso_time_and_comes_back_equal(memory):
    talk = Talk(id=SessionId("ses_1"), text="a\0😀", at="2024-03-01T13:00:00+01:00").save(memory)
    stored = json.loads(memory.get("sessions:ses_1"))
    assert stored == {"at": "2024-03-01T12:00:00Z", "id": "ses_1", "text": "a\0😀"}
    loaded = Talk.load(memory, talk.key)
    assert (loaded, type(loaded.id)) == (talk, SessionId)


def test_update_returns_a_new_record_and_the_old_one_is_frozen(memory):
    talk = Talk(id=SessionId.new()).save(memory)
    updated = Talk.update(memory, talk.key, lambda old: old.changed(text="new"))
    assert (talk.text, updated.text, Talk.load(memory, talk.key)) == ("", "new", updated)
    with pytest.raises(ValidationError, match="frozen"):
        talk.text = "other"


def test_update_starts_again_when_another_writer_came_first(memory):
    talk = Talk(id=SessionId.new()).save(memory)

    def append(old):
        if not old.text:
            old.changed(text="theirs ").save(memory)
        return old.changed(text=old.text + "ours")

    assert Talk.update(memory, talk.key, append).text == "theirs ours"


@pytest.mark.parametrize(
    "change", [{"id": NoticeId.new()}, {"at": "2024-03-01T12:00"}, {"at": now() + timedelta(9)}]
)
def test_wrong_kind_of_id_or_an_impossible_time_is_refused(change):
    with pytest.raises(ValidationError):
        Talk(id=SessionId.new()).changed(**change)


def test_record_under_another_key_is_unreadable(memory):
    memory.set("sessions:ses_2", Talk(id=SessionId("ses_1")).to_json())
    with pytest.raises(Unreadable, match="another key"):
        Talk.load(memory, "sessions:ses_2")


def test_record_cannot_have_a_secret_field():
    class Login(BaseModel):
        password: SecretStr | None

    with pytest.raises(TypeError, match="logins is a secret"):

        class Leaky(Record):
            logins: list[Login]


@pytest.mark.parametrize("credential", CREDENTIALS)
def test_credential_is_refused_without_being_repeated_or_else_redacted(memory, credential):
    with pytest.raises(Unstorable, match="keeps no secrets") as refusal:
        Talk(id=SessionId.new(), text=f"line\n{credential}").save(memory)
    assert credential not in str(refusal.value)
    assert memory.list() == []
    assert redact(f"line {credential}").endswith("[redacted]")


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


def test_taint_only_rises(memory):
    session, seen = SessionId("ses_1"), []
    taint.mark(memory, SessionId("ses_10"), "restricted")
    for label in ("public", "confidential", "internal", "confidential", "restricted", "public"):
        taint.mark(memory, session, label)
        seen.append(taint.highest(memory, session))
    assert seen == ["public", *["confidential"] * 3, *["restricted"] * 2]
