import shutil

import pytest
from django.conf import settings

from apps.core.surfaces import Account
from apps.store import Unavailable, Unreadable, open_store
from tests.store.seaweed import BUCKET


def test_s3_store_keeps_to_its_prefix(s3):
    s3.client().put_object(Bucket=BUCKET, Key="team/my notes.txt", Body=b"theirs")
    s3.client().put_object(Bucket=BUCKET, Key="team/binary", Body=b"\xff")
    with open_store(s3.url("team")) as store, open_store(s3.url("team2")) as neighbour:
        neighbour.set("a", "theirs")
        with pytest.raises(Unreadable, match="not UTF-8"):
            store.get("binary")
        store.clear()
        assert (store.list(), neighbour.list()) == ([], ["a"])
    assert s3.client().head_object(Bucket=BUCKET, Key="team/my notes.txt")["ContentLength"] == 6


def test_s3_credential_comes_only_from_a_private_file(s3, tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "tests")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", s3.secret)
    file, right = tmp_path / "credentials", s3.credentials.read_text()
    for text, mode, reason in [
        (right, 0o640, "chmod 600"),
        (s3.secret, 0o600, r"needs a \[default\] section"),
        (right.replace(s3.secret, ""), 0o600, "aws_secret_access_key"),
        (right.replace(s3.secret, "wrong"), 0o600, "Check the store's URL and its credentials"),
    ]:
        file.write_text(text)
        file.chmod(mode)
        with pytest.raises(Unavailable, match=reason) as refusal:
            open_store(s3.url("a", credentials=file)).get("a")
        assert s3.secret not in str(refusal.value)


def test_s3_credential_and_endpoint_default_to_the_users_own_file(s3, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".aws").mkdir()
    text = f"\ufeff{s3.credentials.read_text()}endpoint_url = '{s3.endpoint}'  # ours\n"
    (tmp_path / ".aws/credentials").write_text(text, newline="\r\n")
    (tmp_path / ".aws/credentials").chmod(0o600)
    with open_store(f"s3://{BUCKET}/default") as store:
        # Opening sends nothing, and a request must never leave this machine.
        assert store._backend._client.meta.endpoint_url == s3.endpoint
        assert store._backend._once.meta.endpoint_url == s3.endpoint
        store.set("a", "1")
        assert store.get("a") == "1"


def test_missing_bucket_is_no_empty_store(s3):
    with open_store(s3.url("a", bucket="mistyped")) as store:
        for call in (store.get, store.list):
            with pytest.raises(Unavailable, match="mistyped"):
                call("a")


def test_installation_moves_to_s3_with_the_consoles_own_credential(cli, platform, configure, s3):
    home, user = settings.HOME, settings.HOME.user(Account.CONSOLE)
    shutil.chown(shutil.copy(s3.credentials, home.state(Account.CONSOLE) / "s3"), user.pw_uid)
    platform.set_many({"sessions:a": "moved", "audit:a": "stays"})
    url = s3.url("moved", credentials="s3")
    assert cli.run("store", "copy", "installation", url)["keys"] == 1
    platform.delete("sessions:a")
    configure(store={"url": url})
    assert cli.run("store", "get", "sessions:a")["value"] == "moved"
