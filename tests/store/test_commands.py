import pytest
from django.core.management import call_command

from apps.store import Unavailable, open_store
from tests.installation import Installation
from tests.store.test_retention import aged


def test_value_is_set_read_listed_counted_and_deleted(cli, platform):
    cli.run("--as", "agent", "store", "set", "exec:é", "--stdin", stdin="a\r\n😀")
    assert cli.attempt("store", "get", "exec:é", text=False).stdout == "a\r\n😀".encode()
    assert cli.run("store", "list", "exec:") == {"keys": ["exec:é"]}
    counted = {"namespace": "exec:", "keys": 1, "bytes": 7, "backend": "console_db"}
    assert counted | {"kept": "30 days"} in cli.run("store", "stats")["namespaces"]
    assert cli.run("store", "delete", "exec:é")["deleted"]
    assert platform.list() == []


def test_trail_is_not_deleted_unasked_and_the_agent_does_not_sweep(cli, platform):
    platform.set_many({"audit:old": aged(400), "audit:damaged": "{"})
    assert "--yes" in cli.refusal("store", "delete", "audit:old")
    assert "Only an admin" in cli.refusal("--as", "agent", "store", "sweep")
    dry = cli.attempt("store", "sweep", "--dry-run")
    assert "Would delete 1 expired record" in dry.stdout
    assert "audit:damaged cannot be read" in dry.stderr
    assert platform.has("audit:old")
    cli.run("store", "sweep")
    assert platform.list() == ["audit:damaged"]


@pytest.mark.filterwarnings("ignore:In Typer:DeprecationWarning")
def test_store_alone_is_copied_and_encrypted_with_no_installation(tmp_path, key_file, capsys):
    old, new = (f"sqlite:///{tmp_path}/{name}.db" for name in ("old", "new"))
    with pytest.raises(Unavailable, match="No such file"):
        call_command("store", "copy", old, new)
    assert [file.name for file in tmp_path.iterdir()] == ["key"]
    with open_store(old) as store:
        store.set("a", "1")

    assert Installation(tmp_path / "none").run("store", "copy", old, new)["keys"] == 1
    call_command("store", "encrypt", "--url", new, "--key-file", str(key_file))

    assert capsys.readouterr().out == "Values encrypted: 1.\n"
    with open_store(new, key_file=key_file) as store:
        assert store.get("a") == "1"
