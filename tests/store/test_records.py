import json
import string
from datetime import timedelta
from unittest import mock

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, SecretStr, ValidationError

from apps.store import Unreadable, Unstorable, open_store, taint
from apps.store.records import NoticeId, Record, SessionId, now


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


def test_record_with_a_credential_is_not_saved(memory):
    with pytest.raises(Unstorable, match="keeps no secrets"):
        Talk(id=SessionId.new(), text="postgresql://ana:hunter2@db").save(memory)

    assert memory.list() == []


@given(
    st.sampled_from(["ses_", "ntc_", "ses", "SES_", "ses_" + "a" * 63]),
    st.text(st.sampled_from("aZ9_-:/\n é٣"), max_size=3),
)
def test_id_is_its_prefix_and_up_to_64_characters_that_cannot_end_a_key(start, ending):
    text, allowed = start + ending, set(string.ascii_letters + string.digits + "_-")

    if text.startswith("ses_") and 4 < len(text) <= 68 and set(text) <= allowed:
        assert SessionId(text) == text
    else:
        with pytest.raises(Unstorable, match="not a SessionId"):
            SessionId(text)


@given(st.lists(st.integers(0, 2**52), min_size=2, unique=True))
def test_later_ids_sort_first(microseconds):
    with mock.patch("time.time_ns", side_effect=[1000 * each for each in sorted(microseconds)]):
        ids = [SessionId.new() for _ in microseconds]

    assert ids == sorted(ids, reverse=True)


def test_taint_only_rises(memory):
    session, seen = SessionId("ses_1"), []
    taint.mark(memory, SessionId("ses_10"), "restricted")
    for label in ("public", "confidential", "internal", "confidential", "restricted", "public"):
        taint.mark(memory, session, label)
        seen.append(taint.highest(memory, session))
    assert seen == ["public", *["confidential"] * 3, *["restricted"] * 2]
