import pytest

from apps.harness.turns.host import Conversation

A, B, C = ({"provider": "acme", "model": name} for name in "abc")


@pytest.fixture
def talk(agent, acme):
    for name in "abc":
        agent.do(f"model add acme {name}")
    agent.do("profile set daily acme/a acme/b acme/c")
    agent.do("profile use daily")
    return Conversation()


def results(talk, model, *oks):
    """The steps that the last of these results leads to."""
    return [talk.answer("result", {"model": model, "ok": ok}) for ok in oks][-1]["steps"]


def test_a_step_is_a_provider_a_model_and_perhaps_a_level(agent):
    agent.write("alfred-pi/profiles.json", {"profiles": [{"name": "p", "chain": [], "x": 1}]})
    agent.do("profile set p gateway/vendor/model:high ollama/qwen3:32b")
    chain = [
        {"provider": "gateway", "model": "vendor/model", "thinkingLevel": "high"},
        {"provider": "ollama", "model": "qwen3:32b"},
    ]
    assert agent.read("alfred-pi/profiles.json") == {
        "profiles": [{"name": "p", "chain": chain, "x": 1}]
    }
    assert "PROVIDER/MODEL" in agent.refused("profile set p ollama")
    assert "twice" in agent.refused("profile set p a/b a/b:low")


def test_use_takes_the_first_step_that_pi_could_run(agent, acme):
    agent.do("provider add unset --url https://x.example --key-env MISSING")
    agent.do("model add unset m")
    agent.do("profile set p gone/m unset/m anthropic/m acme/gone acme/small:high")
    agent.refused("profile use p")
    assert len([w for w in agent.do("profile use p")["warnings"] if w.startswith("Skipped")]) == 4
    expected = {"defaultProvider": "acme", "defaultModel": "small", "defaultThinkingLevel": "high"}
    assert agent.read("settings.json") == expected
    assert agent.do("profile list")["active"] == "p"
    agent.do("profile set none gone/m")
    assert "No step of none" in agent.refused("profile use none --yes")


def test_only_two_failures_in_a_row_switch(talk):
    assert results(talk, A, False, True, False) is None
    assert results(talk, A, False) == [B, C]


def test_a_step_that_has_failed_is_skipped_and_the_chain_does_not_wrap(talk):
    results(talk, B, False, False)
    assert results(talk, A, False, False) == [C]
    results(talk, A, True)
    assert results(talk, C, False, False) == []
    [notice] = talk.answer("switched", {"from": C})["notices"]
    assert "no usable step" in notice["text"]


def test_a_model_outside_the_active_profile_is_never_left(agent, talk):
    assert results(talk, {"provider": "acme", "model": "small"}, False, False) is None
    agent.do("profile remove daily")
    assert results(talk, A, False, False) is None


def test_a_model_that_the_user_picks_again_gets_a_fresh_start(talk, project):
    results(talk, A, False, False)
    talk.answer("switched", {"from": A, "to": B})
    talk.answer("selected", {"model": A})
    assert talk.answer("prompt", {"text": "", "cwd": project, "model": A})["steps"] is None


def test_back_returns_one_step(agent, talk, project):
    assert "none to go back to" in agent.refused("fallback back --yes")
    for left, taken in ((A, B), (B, C)):
        results(talk, left, False, False)
        talk.answer("switched", {"from": left, "to": taken})
    agent.do("fallback back")
    assert agent.do("default")["model"] == "b"
    assert talk.answer("prompt", {"text": "", "cwd": project, "model": C})["steps"] == [B]


def test_going_back_works_while_pi_has_no_model(agent):
    [notice] = Conversation().answer("switched", {"to": A, "back": True})["notices"]
    assert notice["text"].startswith("Back on")
