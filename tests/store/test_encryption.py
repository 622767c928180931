from base64 import b64decode
from contextlib import closing, suppress

import pytest
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from django.conf import settings
from hypothesis import given
from hypothesis import strategies as st

from apps.store import Address, Unavailable, Unreadable, installation, open_store
from apps.store.backends.encrypted import Keyring
from apps.store.provider import open_backend
from tests.store.conftest import write_key

OLD, NEW = bytes(32), bytes(range(32))


def encrypt_all(url, key_file):
    with closing(open_backend(Address(url))) as backend:
        return Keyring.read(key_file).encrypt_all(backend)


@given(st.text(), st.text())
def test_envelope_is_plain_aes_gcm_that_a_later_keyring_opens(key, value):
    stored = Keyring([OLD]).seal(key, value)

    raw = b64decode(stored.removeprefix("bulkhead:aes-gcm:1:"), validate=True)
    assert AESGCM(OLD).decrypt(raw[:12], raw[12:], key.encode()) == value.encode()
    assert Keyring([NEW, OLD]).unseal(key, stored) == value
    assert Keyring([OLD]).seal(key, value) != stored


@given(st.text(max_size=4), st.integers(0, 80), st.integers(0, 80), st.text("Aa9+=é\n", max_size=4))
def test_damaged_envelope_never_gives_another_value(value, start, length, patch):
    stored = (keyring := Keyring([NEW, OLD])).seal("k", value)

    with suppress(Unreadable):
        assert keyring.unseal("k", stored[:start] + patch + stored[start + length :]) == value
    with pytest.raises(Unreadable):
        keyring.unseal(f"k{patch}.", stored)


@pytest.mark.parametrize("backend", ["sqlite", "postgresql", "s3"])
def test_backend_never_sees_the_value(new_url, key_file, backend):
    url = new_url(backend)
    with open_store(url, key_file=key_file) as store, open_store(url) as raw:
        store.set_many({"a": "salary 😀", "b": "salary 😀"})
        assert store.compare_and_set("a", "salary 😀", "salary 2")
        assert dict(store.items()) == {"a": "salary 2", "b": "salary 😀"}
        assert "salary" not in raw.get("a") + raw.get("b")


def test_moved_cut_plain_or_foreign_value_is_unreadable(new_url, key_file, tmp_path):
    url = new_url("sqlite")
    with open_store(url, key_file=write_key(tmp_path / "other")) as other:
        other.set("foreign", "v")
    with open_store(url, key_file=key_file) as store, open_store(url) as raw:
        store.set("a", "v")
        raw.set_many({"moved": raw.get("a"), "cut": raw.get("a")[:-4], "plain": "v"})
        errors = []
        assert list(store.items(skip=errors.append)) == [("a", "v")]
        assert [error.key for error in errors] == ["cut", "foreign", "moved", "plain"]
        with pytest.raises(Unreadable, match="store encrypt"):
            store.get("plain")


def test_key_is_replaced_by_putting_a_new_one_first(new_url, key_file, tmp_path):
    url, both, new = new_url("sqlite"), write_key(tmp_path / "both", key_file), tmp_path / "new"
    with open_store(url, key_file=key_file) as store, open_store(url) as raw:
        raw.set("a plain one", "1")
        store.set("old", "2")
        with pytest.raises(Unreadable, match="another key"):
            encrypt_all(url, write_key(new))
        assert raw.get("a plain one") == "1"
    assert [encrypt_all(url, both), encrypt_all(url, both)] == [2, 0]
    new.write_text(both.read_text().split()[0])
    with open_store(url, key_file=new) as store:
        assert dict(store.items()) == {"a plain one": "1", "old": "2"}


def test_key_file_must_be_private_and_hold_a_key(key_file):
    key_file.write_text("correct horse")
    with pytest.raises(Unavailable, match="32 bytes in Base64"):
        open_store("memory://", key_file=key_file)
    key_file.chmod(0o644)
    with pytest.raises(Unavailable, match="chmod 600"):
        open_store("memory://", key_file=key_file)


def test_installations_key_covers_every_namespace(platform, configure, key_file):
    values = {"sessions:a": "1", "audit:a": "2", "config:a": "3"}
    platform.set_many(values)
    configure(store={"key_file": str(key_file)})
    with closing(installation.at_rest(settings.HOME.config.store)) as backend:
        assert Keyring.read(key_file).encrypt_all(backend) == 3
    assert dict(installation.current().items()) == values
    assert all(value.startswith("bulkhead:aes-gcm:") for _, value in platform.items())
