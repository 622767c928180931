"""No argument decides who a command runs as."""

import os
import sys

import pytest
from django.conf import settings

from apps.core import identity
from apps.core.surfaces import Account
from apps.harness import cli as pi
from config import cli as entry
from config import commands, dispatch
from tests.installation import Installation

ENDINGS = [[], ["-h"], ["help"], ["--help"], ["x", "-h"], ["--", "x", "--help"], ["--as", "root"]]


@pytest.fixture
def started_as(db, monkeypatch):
    """`started_as(arguments)` is the account and the settings that a command's code meets."""
    seen = {}

    def start(arguments):
        seen["settings"] = os.environ.get("DJANGO_SETTINGS_MODULE")

    monkeypatch.setattr(identity, "become", lambda home, account: seen.update(account=account))
    monkeypatch.setattr(dispatch, "dispatch", start)
    monkeypatch.setattr(pi, "main", start)
    monkeypatch.setattr(entry.os, "environ", dict(os.environ))
    monkeypatch.setattr(sys, "argv", ["bulkhead"])
    monkeypatch.setattr("apps.stack.runtime.hand_over_if_closed", lambda home, arguments: None)

    def run(arguments):
        seen.clear()
        os.environ["DJANGO_SETTINGS_MODULE"] = "config.settings.agent"
        try:
            entry.run(arguments)
        except entry.NotAllowed:
            return "refused"
        return seen.get("account"), seen["settings"]

    return run


def test_every_command_of_the_agent_drops_its_privileges_first(started_as):
    as_agent = (Account.AGENT, "config.settings.agent")
    for command in commands.walk(commands.top_level()):
        words = list(command.words)
        prefixes = [["--as", "agent"], ["--as=agent", "help"]]
        prefixes += [[], ["help"]] if words[0] in entry.AGENT_COMMANDS else []
        outcomes = {started_as([*start, *words, *end]) for start in prefixes for end in ENDINGS}
        assert outcomes in ({as_agent}, {"refused"}), words


@pytest.mark.parametrize("word", ["-h", "--help", "help"])
def test_a_help_word_among_a_programs_arguments_is_the_programs(cli, word):
    result = cli.attempt("agent", "run", "--", "sh", "-c", 'echo "$(id -un) $1"', "x", word)
    assert result.stdout == f"{settings.HOME.user(Account.AGENT).pw_name} {word}\n"


def test_help_runs_no_program(cli):
    result = cli.attempt("help", "agent", "run", "--", "sh", "-c", "echo it ran")
    assert "Usage" in result.stdout
    assert "it ran" not in result.stdout


def test_without_an_installation_there_is_only_help(tmp_path):
    nowhere = Installation(tmp_path / "none")
    assert "Usage" in nowhere.attempt("agent", "run", "--help").stdout
    assert "no installation" in nowhere.refusal("agent", "run", "--", "id", "--help")
    assert "no installation" in nowhere.refusal("agent", "run", "id", "--help")
