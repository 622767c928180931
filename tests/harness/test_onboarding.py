import os
import pty
import select
import subprocess
import sys

from tests.harness import real_pi


def progress(agent):
    return agent.read("alfred-pi/onboarding.json")


def test_onboarding_leads_from_nothing_to_a_model_that_pi_runs(agent, provider):
    provider.heard_roles = {"system"}
    agent.do(f"onboard --preset ollama --url {provider.url} --autopilot --budget 5")
    assert (progress(agent)["done"], progress(agent)["status"]) == (True, "completed")
    assert agent.read("models.json")["providers"]["ollama"]["compat"] == {
        "supportsDeveloperRole": False
    }
    assert (agent.do("budget")["cap"], agent.do("doctor")["findings"]) == (5, [])
    assert "I am small." in real_pi.run("-p", "a bug")
    assert "chasing a fault" in provider.requests[-1].instructions
    before = agent.snapshot()
    assert (agent.do("onboard")["status"], agent.snapshot()) == ("completed", before)


def test_a_failed_probe_blocks_with_its_reason_and_onboarding_resumes(agent, provider):
    provider.fail(401, "sk-wrong-key is not a key")
    line = f"onboard --preset anthropic --url {provider.origin} --model m --key-stdin --yes"
    assert agent.run(line, stdin="sk-wrong-key").code == 1
    saved = progress(agent)
    assert (saved["status"], saved["completedSteps"]) == ("blocked", ["route", "preset"])
    assert "HTTP 401" in saved["blockedReason"]
    assert not any(b"wrong-key" in content for content, _ in agent.snapshot().values())
    assert [path.name for path in agent.folder.iterdir()] == ["alfred-pi"]
    provider.interfere = lambda request: None
    assert agent.do("onboard --key-stdin", stdin="sk-right")["status"] == "completed"
    assert agent.read("auth.json")["anthropic"]["key"] == "sk-right"
    assert "blockedReason" not in progress(agent)


def test_onboarding_can_be_put_off(agent, provider):
    assert agent.do("onboard --defer 'no key yet'")["reason"] == "no key yet"
    assert "pass --preset" in agent.run("onboard --route gateway").err
    assert agent.do("onboard --status")["status"] == "in_progress"
    assert agent.run(f"onboard --preset custom --url {provider.url} --keyless").code == 1
    assert progress(agent)["deferredReason"] == "The diff was not confirmed."
    assert "no preset" in agent.refused("onboard --preset nothing")


def test_at_a_terminal_it_asks_and_does_not_show_the_key(agent, provider):
    ours, theirs = pty.openpty()
    command = [f"{sys.prefix}/bin/bulkhead", "pi", "onboard"]
    process = subprocess.Popen(
        command, stdin=theirs, stdout=theirs, stderr=theirs, start_new_session=True
    )
    os.close(theirs)
    dialogue = {
        "Where does": "gateway",
        "Which one": "custom",
        "Base URL": provider.url,
        "Key: ": "sk-typed",
        "Model [small]": "",
        "Apply this change": "y",
        "context of a pack": "n",
        "Daily budget": "",
    }
    screen = ""
    with os.fdopen(ours, "r+b", buffering=0) as terminal:
        for question, answer in dialogue.items():
            while question not in screen:
                assert select.select([terminal], [], [], real_pi.PATIENCE)[0], screen
                screen += terminal.read(4096).decode()
            terminal.write(f"{answer}\n".encode())
        assert process.wait(real_pi.PATIENCE) == 0
    assert "sk-typed" not in screen
    assert agent.read("models.json")["providers"]["custom"]["apiKey"] == "sk-typed"
