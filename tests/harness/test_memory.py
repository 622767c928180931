import pytest

from apps.harness.turns import memory
from apps.harness.turns.host import Conversation


def say(text, cwd):
    return [
        n["text"] for n in Conversation().answer("input", {"text": text, "cwd": cwd})["notices"]
    ]


def given(cwd):
    return (
        Conversation().answer("prompt", {"text": "", "cwd": cwd})["sections"].get("project_memory")
    )


@pytest.mark.parametrize("policy", [None, "{", '{"allow": "true"}', '{"allow": 1}', "[]"])
def test_memory_is_off_unless_the_policy_plainly_allows_it(agent, project, policy):
    notes = agent.write("../project/.alfred-pi/memory.md", "- old\n")
    if policy:
        agent.write("../project/.alfred-pi/memory-policy.json", policy)
    assert "memory is off" in say("remember this: new", project)[0]
    assert (given(project), notes.read_text()) == (None, "- old\n")


def test_notes_are_appended_and_given_anywhere_in_the_repository(agent, project):
    (project / ".git").mkdir()
    (inner := project / "src").mkdir()
    agent.do("memory on")
    agent.write("../project/.alfred-pi/memory.md", "By hand")
    say(" Remember this:  two\nlines", inner)
    assert say("do you remember this: thing?", inner) == []
    assert given(inner).endswith("By hand\n- two\n  lines")
    (inner / ".git").mkdir()
    assert given(inner) is None
    assert agent.do("memory clear")["notes"] == ""


def test_memory_follows_no_symlink_and_has_a_limit(agent, project):
    agent.do("memory on")
    assert "Shorten" in say("remember this: " + "x" * memory.MAX_CHARACTERS, project)[0]
    (project / ".alfred-pi/memory.md").symlink_to(secret := agent.write("auth.json", "{}"))
    assert "symlink" in say("remember this: x", project)[0]
    assert (given(project), secret.read_text()) == (None, "{}")


def test_the_persona_is_none_until_it_is_switched(agent):
    assert agent.do("persona") == {"persona": "none"}
    agent.do("persona alfred")
    assert agent.read("alfred-pi/persona.json") == {"persona": "alfred"}
    assert "'alfred'" in agent.refused("persona pirate")


def test_an_installations_agent_is_left_to_its_own_memory(agent, project, monkeypatch):
    monkeypatch.setenv("BULKHEAD_AS", "agent")
    assert say("remember this: new", project) == []
