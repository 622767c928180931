import json
import subprocess
import sys
from importlib import import_module

import pytest
import typer

from apps.harness import cli


def every_command():
    for module, names in cli.MODULES.items():
        app = import_module(f"apps.harness.commands.{module}").app
        commands = typer.main.get_group(app).commands
        assert set(commands) == set(names)
        for name, command in commands.items():
            yield from (f"{name} {inner}".strip() for inner in getattr(command, "commands", [""]))


def test_each_commands_help_has_an_example(agent):
    for name in every_command():
        assert f"Example:\n    bulkhead pi {name}" in agent.run(f"{name} --help").out


def test_a_file_that_cannot_be_opened_gives_one_message(agent):
    (agent.folder / "models.json").mkdir()
    assert agent.refused("model list").count("\n") == 1


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["-m", "apps.harness.turns.host"], {"typer", "tempfile"}),
        ([f"{sys.prefix}/bin/bulkhead", "pi", "usage"], set()),
        ([f"{sys.prefix}/bin/bulkhead", "pi", "doctor", "--offline"], set()),
    ],
)
def test_the_quick_paths_import_nothing_heavy(arguments, unwanted):
    command = [sys.executable, "-X", "importtime", *arguments]
    done = subprocess.run(command, input="", capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "apps.harness.home" in imported
    assert imported.isdisjoint({"django", "httpx", "pydantic", "rich", *unwanted})


@pytest.mark.parametrize(
    "line", ["autopilot on", "budget 5", "persona alfred", "memory on", "profile use daily --yes"]
)
def test_a_feature_that_needs_the_extension_says_so_until_it_is_installed(agent, acme, line):
    agent.do("profile set daily acme/small")
    assert "bulkhead pi install" in agent.run(line).err
    agent.do("install")
    assert agent.run(line).err == ""


def test_json_is_utf_8_in_any_locale(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    command = [f"{sys.prefix}/bin/bulkhead", "pi", "profile", "set", "café", "a/b", "--json"]
    assert json.loads(subprocess.run(command, capture_output=True).stdout)["name"] == "café"
