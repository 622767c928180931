"""What the harness writes, reads and believes, held against pi itself."""

import json
import subprocess

import pytest

from apps.harness.files import schema, validation
from apps.harness.setup import builtin
from tests.harness import real_pi
from tests.programs import need


def test_pi_lists_our_models_and_sends_our_key_as_it_was_typed(agent, provider):
    agent.write("models.json", '\ufeff{\n  // mine\n  "providers": {},\n}\n')
    agent.do(f"provider add acme --url {provider.url} --key-stdin", stdin="sk-a$HOME$!b")
    agent.do("model discover acme")
    agent.do("model add acme large --context-window 64000 --input-price 1 --output-price 2")
    agent.do("default acme large")
    listed = [line.split()[:3] for line in real_pi.run("--list-models").splitlines()[1:]]
    assert listed == [["acme", "large", "64K"], ["acme", "small", "128K"]]
    assert "I am large." in real_pi.run("-p", "hello")
    assert provider.requests[-1].headers["authorization"] == "Bearer sk-a$HOME$!b"


def test_pi_accepts_a_file_that_it_rejected_once_the_doctor_has_fixed_it(agent, acme):
    models = agent.read("models.json")
    cost = {"input": 1, "output": 2, "cacheRead": 0.1}
    models["providers"]["acme"]["models"] = [{"id": "small", "cost": cost}, {"id": ""}]
    agent.write("models.json", models)
    assert "Invalid models.json" in real_pi.run("--list-models")
    agent.do("doctor --offline --fix")
    assert real_pi.run("--list-models").splitlines()[1].split()[:2] == ["acme", "small"]


def test_totals_match_the_sessions_and_forks_that_pi_made(agent, acme):
    agent.do("model set acme small --input-price 3 --output-price 15 --cache-read-price 0.5")
    agent.write(
        "settings.json", agent.read("settings.json") | {"compaction": {"keepRecentTokens": 1}}
    )
    with real_pi.Session() as pi:
        pi.prompt("one")
        pi.prompt("two")
        parent = pi.call("get_session_stats")
        pi.call("clone")
        pi.prompt("three")
        pi.call("compact")
        pi.call("fork", entryId=pi.call("get_fork_messages")["messages"][1]["entryId"])
        pi.prompt("two again")
    found, calls = agent.do("usage"), len(acme.requests)
    assert (found["files"], found["broken_lines"]) == (3, 0)
    assert calls > 4
    counts = [found["totals"][key] for key in ("input", "output", "cache_read")]
    assert counts == [1000 * calls, 50 * calls, 200 * calls]
    assert found["totals"]["cost"] == pytest.approx(0.00385 * calls)
    [ours] = [session for session in found["sessions"] if session["session"] == parent["sessionId"]]
    assert (ours["input"], ours["cost"]) == (
        parent["tokens"]["input"],
        pytest.approx(parent["cost"]),
    )


def test_the_table_of_built_in_providers_agrees_with_pi():
    need("pi")
    module = real_pi.PACKAGE / "node_modules/@earendil-works/pi-ai/dist/providers/all.js"
    script = f"""
        const {{ builtinProviders }} = await import({json.dumps(module.as_uri())});
        const ways = (p) => p.getModels().map((model) => [model.api, model.baseUrl]);
        const entries = builtinProviders().map((p) => [p.id, ways(p)]);
        console.log(JSON.stringify(Object.fromEntries(entries)));
    """
    theirs = json.loads(subprocess.check_output(["node", "--input-type=module", "-e", script]))
    assert builtin.PROVIDERS.keys() ^ theirs.keys() <= {"google-ai-ultra"}
    for name, ours in builtin.PROVIDERS.items():
        assert not ours.api or [ours.api, ours.base_url] in theirs[name]
    assert {api for ways in theirs.values() for api, _ in ways} == set(builtin.APIS)
    assert len(builtin.known_models("anthropic")) == len(theirs["anthropic"])


def examples(node, definitions):
    """(value, valid) for each place in a JSON Schema, with all around that place valid."""
    node = definitions[node["$ref"].rpartition("/")[2]] if "$ref" in node else node
    if "anyOf" in node:
        for option in node["anyOf"]:
            yield from (pair for pair in examples(option, definitions) if pair[1])
    elif "enum" in node or "const" in node:
        yield from ((choice, True) for choice in node.get("enum") or [node["const"]])
    elif node.get("type") == "array":
        yield from (([value], valid) for value, valid in examples(node["items"], definitions))
    elif node.get("type") == "object":
        members = node.get("properties") or {"any": node["patternProperties"]["^.*$"]}
        least = {
            key: next(examples(members[key], definitions))[0] for key in node.get("required", ())
        }
        yield least, True
        yield from (({k: v for k, v in least.items() if k != key}, False) for key in least)
        for key, member in members.items():
            yield from ((least | {key: value}, ok) for value, ok in examples(member, definitions))
    elif node:
        yield {"string": "x", "boolean": True, "null": None}.get(node["type"], 1), True
    if "minLength" in node or "minimum" in node or "exclusiveMinimum" in node:
        yield ("" if "minLength" in node else 0), False
    if node:
        yield [[[]]], False


def test_our_idea_of_models_json_agrees_with_the_schema_that_pi_ships():
    need("pi")
    theirs = json.loads((real_pi.PACKAGE / "schemas/models.schema.json").read_text())
    cases = list(examples(theirs, theirs["$defs"]))
    assert len(cases) > 800
    ours = schema.TYPES[schema.MODELS]
    assert [value for value, valid in cases if validation.fits(value, ours) != valid] == []


def test_pi_starts_with_our_default_despite_its_other_settings(agent, acme):
    agent.do("model add acme large --reasoning")
    others = {"enabledModels": ["acme/sm*:low"], "modelThinkingLevels": {"acme/large": "minimal"}}
    agent.write("settings.json", others | {"defaultProvider": "acme", "defaultModel": "large"})
    [finding] = agent.do("doctor --offline")["findings"]
    assert "enabledModels" in finding["message"]
    agent.do("default acme small")
    assert agent.read("settings.json")["enabledModels"] == ["acme/sm*:low"]
    agent.do("default acme large --thinking high")
    with real_pi.Session() as pi:
        state = pi.call("get_state")
    assert (state["model"]["id"], state["thinkingLevel"]) == ("large", "high")
