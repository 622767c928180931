import json
import os
import threading
import time

import pytest

from apps.core.errors import Refusal
from apps.harness.files import lock_folders, transaction
from apps.harness.files.edits import ConfigEdit

WILD = """\ufeff{
  // Our gateway. The old key was "apiKey": "previous-secret-1"
  "future": {"kept": 1.0},
  "providers": {
    "acme": {
      "baseUrl": "https://user:url-secret@llm.example.com/v1?key=query-secret",
      "api": "openai-completions",
      "apiKey": "literal-secret",
      "headers": {"Authorization": "Bearer header-secret", "X-Odd": "odd-secret", "X-Key": "$KEY"},
      "models": [{"id": "small"},],
    },
  },
}
"""
LOGIN = {"type": "oauth", "access": "access-secret", "refresh": "refresh-secret", "expires": 1}


def test_an_edit_touches_only_what_it_changes(agent):
    agent.write("models.json", WILD)
    agent.do("model add acme large --context-window 9000")
    added = '{"id": "small"}, {"id": "large", "contextWindow": 9000},'
    assert agent.text("models.json") == WILD.replace('{"id": "small"},', added)


def test_a_diff_shows_no_secret(agent):
    agent.write("models.json", WILD)
    agent.write("auth.json", {"acme": LOGIN, "openai": {"type": "api_key", "key": "other-secret"}})
    result = agent.run("provider remove acme --yes")
    assert "-secret" not in result.out + result.err
    for shown in (
        '-      "apiKey": "********",',
        '"X-Key": "$KEY"',
        '"refresh": "********"',
        "Our gateway",
    ):
        assert shown in result.out


def test_a_new_key_shows_as_a_change_although_both_are_masked(agent, acme):
    diff = agent.do("key set acme", stdin="sk-newer-secret\n")["diff"]
    assert '-      "apiKey": "********",\n+      "apiKey": "********",' in diff


def test_without_a_terminal_or_yes_the_diff_is_shown_and_nothing_written(agent, acme):
    assert "--yes" in agent.refused("model add acme large")
    before = agent.snapshot()
    assert '+          "id": "large"' in agent.run("model add acme large --dry-run").out
    assert agent.snapshot() == before


def test_no_change_means_no_write_and_no_backup(agent, acme):
    before = (agent.folder / "settings.json").stat()
    assert agent.run("default acme small").out == "Nothing to change.\n"
    assert (agent.folder / "settings.json").stat().st_ctime_ns == before.st_ctime_ns
    assert not agent.state.exists()


def test_a_symlink_stays_one_and_its_target_keeps_mode_and_owner(agent, acme, tmp_path):
    target = (agent.folder / "settings.json").replace(tmp_path / "dotfiles.json")
    (agent.folder / "settings.json").symlink_to("../dotfiles.json")
    target.chmod(0o640)
    owner = 4321 if os.geteuid() == 0 else os.geteuid()
    os.chown(target, owner, -1)
    agent.do("default --thinking high")
    assert (agent.folder / "settings.json").is_symlink()
    assert json.loads(target.read_text())["defaultThinkingLevel"] == "high"
    assert (agent.mode("settings.json"), target.stat().st_uid) == (0o640, owner)


@pytest.mark.parametrize(
    ("name", "text", "command"),
    [
        ("models.json", '{\n  "providers": {\n    "a": sk-oops\n}}', "model add openai x"),
        ("settings.json", '{\n  "theme": "dark",\n}', "default openai x"),
        ("auth.json", "{\n\n// mine\n}", "key set openai --env KEY"),
    ],
)
def test_a_file_that_does_not_parse_is_never_replaced(agent, name, text, command):
    agent.write(name, text)
    message = agent.refused(f"{command} --yes")
    assert f"{name}, line 3" in message
    assert "sk-oops" not in message


def test_a_file_that_changed_since_the_diff_is_not_overwritten(agent, acme):
    agent.write("auth.json", {"anthropic": LOGIN})
    plan = ConfigEdit()
    plan.auth["openai"] = {"type": "api_key", "key": "k"}
    plan.settings["theme"] = "light"
    changes = plan.changes()
    agent.write("auth.json", {"anthropic": LOGIN | {"refresh": "rotated"}})
    before = agent.snapshot()
    with pytest.raises(Refusal, match="changed after it was read"):
        transaction.apply(changes, "test")
    assert agent.snapshot() == before


def test_no_lock_is_held_while_the_user_decides(agent, acme, monkeypatch):
    held = []
    monkeypatch.setattr(
        "apps.core.terminal.confirm",
        lambda *_, **__: held.append(list(agent.folder.glob("*.lock"))),
    )
    agent.do("default --thinking high")
    assert held == [[]]


def test_a_write_waits_for_pis_lock(agent, acme):
    (lock := agent.folder / "settings.json.lock").mkdir()

    def finish_as_pi():
        agent.write("settings.json", {"theme": "light"})
        lock.rmdir()

    threading.Timer(0.15, finish_as_pi).start()
    agent.do("default --thinking high")
    assert agent.read("settings.json") == {"theme": "light", "defaultThinkingLevel": "high"}


@pytest.mark.parametrize(("name", "stale"), [("settings.json", 10), ("auth.json", 30)])
def test_a_lock_is_respected_until_it_is_stale(agent, tmp_path, monkeypatch, name, stale):
    monkeypatch.setattr(lock_folders, "PATIENCE_SECONDS", 0.2)
    (tmp_path / name).write_text("{}")
    (agent.folder / name).symlink_to(tmp_path / name)
    lock = (tmp_path if name == "auth.json" else agent.folder) / f"{name}.lock"
    lock.mkdir()
    os.utime(lock, (0, time.time() - stale + 5))
    assert str(lock) in agent.refused("default openai x --yes")
    os.utime(lock, (0, time.time() - stale - 1))
    assert agent.do("default openai x")["changed"]
    assert not lock.exists()


def test_an_edit_that_pi_would_reject_is_refused(agent, acme):
    assert "pi would reject" in agent.refused("model set acme small --name '' --yes")
    assert "pi would reject" in agent.refused(
        "model set acme small --input-price inf --output-price 1 --yes"
    )


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("auth.json", ""),
        ("settings.json", ""),
        ("settings.json", '{"packages": null, "defaultModel": null, "enabledModels": null}'),
    ],
)
def test_an_empty_file_or_a_null_that_pi_accepts_is_no_fault(agent, name, content):
    agent.write(name, content)
    assert agent.do("doctor --offline")["findings"] == []
    agent.do("key set openai", stdin="sk-new")
    agent.do("package add npm:x")
    assert agent.read("auth.json")["openai"]["key"] == "sk-new"
    assert agent.read("settings.json")["packages"] == ["npm:x"]
    for backup in agent.do("backup list")["backups"]:
        agent.do(f"backup restore {backup['id']}")
    assert agent.text(name) == content
