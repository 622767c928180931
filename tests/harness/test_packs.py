import json
import unicodedata
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from apps.harness.turns import autopilot, packs
from apps.harness.turns.host import Conversation


def make_pack(root, name, **manifest):
    folder = root / "packs" / name
    (folder / "skills" / f"{name}-skill").mkdir(parents=True)
    (folder / "prompts").mkdir()
    (folder / "domain.json").write_text(json.dumps({"id": name, **manifest}))
    (folder / "context.md").write_text(f"About {name}.")
    (folder / "skills" / f"{name}-skill" / "SKILL.md").touch()
    (folder / "prompts" / f"{name}.md").touch()
    return folder


def turn(talk, text, cwd):
    return talk.answer("prompt", {"text": text, "cwd": cwd})


def test_the_three_shipped_packs_are_whole(project):
    found, problems = packs.discover(project)
    assert (list(found), problems) == (["bulkhead", "debugging", "security-review"], [])
    for pack in found.values():
        assert pack.context()
        assert all(pack.resources().values())
        for skill in pack.resources()["skills"]:
            front_matter = next(yaml.safe_load_all((skill / "SKILL.md").read_text()))
            assert front_matter["name"] == skill.name


def test_a_pack_is_found_by_walking_up_and_linked_into_the_project(agent, project, monkeypatch):
    pack = make_pack(project, "shop")
    (project / ".git").mkdir()
    (project / "src").mkdir()
    monkeypatch.chdir(project / "src")
    agent.do("pack enable shop --project")
    assert (project / ".pi/skills/shop-skill").readlink() == pack / "skills/shop-skill"
    record = agent.read("alfred-pi/domains.json")["enabled"]["shop"]
    assert record["prompts"] == [{"name": "shop.md", "target": str(pack / "prompts/shop.md")}]
    assert (record["scope"], record["repoRoot"]) == ("project", str(project))
    (pack / "prompts/shop.md").rename(pack / "prompts/new.md")
    agent.do("pack enable shop --project")
    assert [path.name for path in (project / ".pi/prompts").iterdir()] == ["new.md"]


def test_disabling_removes_only_links_that_are_still_ours(agent, project):
    mine = agent.write("prompts/describe-table.md", "mine")
    assert agent.do("pack enable bulkhead")["kept"] == [str(mine)]
    moved = agent.folder / "skills/bulkhead-import"
    moved.unlink()
    moved.symlink_to(project)
    assert agent.do("pack disable bulkhead")["removed"] == [
        str(agent.folder / "skills/bulkhead-publish")
    ]
    assert (mine.read_text(), moved.readlink()) == ("mine", project)
    assert "not enabled" in agent.refused("pack disable bulkhead")


def test_a_pack_can_be_enabled_for_several_projects(agent, project, tmp_path, monkeypatch):
    agent.do("pack enable debugging --project")
    (other := tmp_path / "other").mkdir()
    monkeypatch.chdir(other)
    agent.do("pack enable debugging --project")
    agent.do("pack disable debugging")
    assert [(p / ".pi/prompts/reproduce.md").exists() for p in (project, other)] == [True, False]


@pytest.mark.parametrize(
    ("text", "pack", "reason"),
    [
        ("Deploy it", "ops", "triggers"),
        ("the C++   BUILD\nserver, then deploy", "native", "triggers"),
        ("revisio\u0301n", "ops", "triggers"),
        ("redeployment of previsión", None, None),
    ],
)
def test_triggers_are_whole_words(agent, project, text, pack, reason):
    make_pack(project, "ops", triggers=["deploy", "revisión"])
    make_pack(project, "native", triggers=["c++", "build server"])
    found = agent.do(f"autopilot explain '{text}'")
    assert (found["pack"], found["reason"]) == (pack, reason)


WORDS = st.lists(st.sampled_from(["ab", "a", "b", "é", "a_b", "ss"]), min_size=1, max_size=4)


@given(WORDS, WORDS.map(lambda words: words[:2]), st.sampled_from([" ", "\n\t", "\u00a0"]))
def test_a_trigger_is_a_run_of_the_prompts_words_however_they_are_typed(words, wanted, gap):
    pack = SimpleNamespace(id="a", triggers=[" ".join(wanted)], hints=[])
    prompt = unicodedata.normalize("NFD", f"({gap.join(words).upper()}?)")

    [found] = autopilot.rank(prompt, Path.cwd(), [pack])

    runs = [words[start : start + len(wanted)] for start in range(len(words))]
    assert bool(found.triggers) == (wanted in runs)


def test_autopilot_goes_by_triggers_then_hints_then_the_last_choice(agent, project):
    make_pack(project, "ops", triggers=["deploy"])
    make_pack(project, "infra", repoHints=["**/*.tf"])
    talk = Conversation()
    assert turn(talk, "deploy", project)["sections"] == {}
    agent.do("autopilot on")
    assert turn(talk, "hello", project)["sections"] == {}
    (hint := project / "main.tf").touch()
    assert turn(talk, "deploy", project)["sections"] == {"pack": "About ops."}
    assert turn(talk, "hello", project)["sections"] == {"pack": "About infra."}
    hint.unlink()
    assert turn(talk, "hello", project)["sections"] == {"pack": "About infra."}
    assert agent.run("autopilot explain hello").out.startswith("infra, by last choice.")


def test_a_thinking_level_is_set_only_when_asked_for_and_when_the_pack_changes(agent, project):
    talk = Conversation()
    agent.do("autopilot on")
    assert turn(talk, "a bug", project)["thinking"] is None
    agent.do("autopilot on --routing context+thinking")
    levels = [turn(talk, text, project)["thinking"] for text in ("a bug", "a bug", "a csv")]
    assert levels == ["high", None, "medium"]


def test_a_bad_pack_is_named_once_and_spoils_nothing_else(agent, project):
    make_pack(project, "bad", triggers="deploy")
    leaky = make_pack(project, "leaky", triggers=["leak"]) / "context.md"
    leaky.unlink()
    leaky.symlink_to(agent.write("auth.json", {}))
    agent.do("autopilot on")
    agent.do("persona alfred")
    talk = Conversation()
    reply = turn(talk, "leak", project)
    assert list(reply["sections"]) == ["persona"]
    assert [
        "must be a list" in n["text"] or "outside its pack" in n["text"] for n in reply["notices"]
    ] == [True, True]
    assert turn(talk, "leak", project)["notices"] == []
