"""The extension, inside the real pi."""

import sys

import pytest

from apps.harness.setup.packages import EXTENSION
from tests.harness import real_pi
from tests.harness.sessions import spend

BULKHEAD_CONTEXT = "You are the agent of a Bulkhead installation."


@pytest.fixture
def chain(agent, acme, second):
    """acme/small and then spare/large, with acme failing."""
    agent.write("settings.json", {"retry": {"baseDelayMs": 1}})
    agent.do(f"provider add spare --url {second.url}")
    agent.do(
        "model add spare large --reasoning --input-price 900 --output-price 0 --cache-read-price 0"
    )
    agent.do("install")
    agent.do("profile set daily acme/small nowhere/none spare/large:low")
    agent.do("profile use daily")
    acme.fail()


def model_of(pi):
    state = pi.call("get_state")
    return state["model"]["id"], state["thinkingLevel"]


def test_pi_moves_to_the_second_provider_with_the_packs_context_and_shows_the_budget(
    agent, chain, acme, second
):
    agent.do("autopilot on")
    agent.do("budget 1")
    with real_pi.Session() as pi:
        pi.prompt("Import this CSV, please")
        assert pi.call("get_last_assistant_text")["text"] == "I am large."
        assert model_of(pi) == ("large", "low")
        pi.await_notice("Budget warning")
        pi.prompt("Why does it crash?")
        pi.await_notice("Budget reached")
    assert len(acme.requests) == 2
    first, later = (request.instructions for request in second.requests)
    assert BULKHEAD_CONTEXT in first
    assert "chasing a fault" in later
    assert BULKHEAD_CONTEXT not in later
    assert pi.notices == [
        "acme/small failed twice in a row, so pi now uses spare/large. /fallback-back returns.",
        "Budget warning: pi has spent $0.90 of $1.00 today (90%).",
        "Budget reached: pi has spent $1.80 of $1.00 today (180%).",
    ]
    assert agent.do("fallback status")["previous"] == {"provider": "acme", "model": "small"}


def test_one_command_goes_back_from_inside_pi_or_from_outside(agent, chain, acme):
    with real_pi.Session() as pi:
        pi.prompt("one")
        pi.call("prompt", message="/fallback-back")
        assert model_of(pi)[0] == "small"
        pi.prompt("two")
        assert model_of(pi)[0] == "large"
        acme.interfere = lambda request: None
        agent.do("fallback back")
        pi.prompt("three")
        assert pi.call("get_last_assistant_text")["text"] == "I am small."
    assert agent.do("fallback status")["failures"] == {}


def test_failures_add_up_across_runs_and_print_mode_shows_the_notices(agent, chain, acme):
    acme.fail(401)
    assert ["I am" in real_pi.run("-p", "hello") for _ in range(2)] == [False, False]
    agent.do("budget 1")
    output = real_pi.run("-p", "hello")
    assert "I am large." in output
    assert "Budget warning" in output
    assert len(acme.requests) == 2


def test_a_new_conversation_gets_memory_persona_skills_and_thinking(agent, acme):
    for line in ("install", "memory on", "persona alfred", "pack enable debugging"):
        agent.do(line)
    agent.do("model set acme small --reasoning")
    agent.do("autopilot on --routing context+thinking")
    with real_pi.Session() as pi:
        pi.prompt("Hello")
        pi.prompt("Remember this: invoices are in euros")
        pi.call("new_session")
        pi.prompt("There is a bug")
        assert model_of(pi) == ("small", "high")
        assert "reproduce" in [command["name"] for command in pi.call("get_commands")["commands"]]
    _, before, after = (request.instructions for request in acme.requests)
    assert "invoices are in euros" not in before
    for expected in ("- invoices are in euros", "Answer as Alfred", "bisect-regression"):
        assert expected in after


@pytest.mark.parametrize("script", [None, "echo not json; exec cat >/dev/null", "exec sleep 30"])
def test_the_turn_goes_on_when_bulkhead_is_missing_broken_or_slow(agent, acme, script):
    agent.do("install")
    if script:
        agent.write("python", f"#!/bin/sh\n{script}\n", 0o755)
    agent.write("alfred-pi/extension.json", {"python": str(agent.folder / "python")})
    output = real_pi.run("-p", "hello")
    assert "I am small." in output
    assert output.count("pi goes on without it") == 1


def test_pis_own_install_works_and_no_module_of_the_project_is_imported(
    agent, acme, project, monkeypatch
):
    (project / "apps").mkdir()
    (project / "apps" / "__init__.py").write_text("raise SystemExit")
    monkeypatch.setenv("PATH", f"{sys.prefix}/bin", prepend=":")
    real_pi.run("install", EXTENSION)
    agent.do("budget 1")
    spend(agent, 5)
    assert "Budget reached" in real_pi.run("-p", "hello")
    agent.do("install")
    assert len(agent.do("package list")["packages"]) == 1
    agent.do("uninstall")
    assert agent.do("package list")["packages"] == []
