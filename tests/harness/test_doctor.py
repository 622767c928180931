import json
import time

import pytest
from hypothesis import example, given

from apps.harness import doctor
from apps.harness.files import schema, validation
from apps.harness.files.edits import ConfigEdit
from tests.harness.strategies import damaged, on_files

GOOD = {
    "baseUrl": "https://llm.example.com/v1",
    "api": "openai-completions",
    "apiKey": "sk-1",
    "models": [{"id": "m"}],
}
PARTIAL_COST = {"input": 1, "output": 2, "cacheRead": 0.1}


def examine(agent, options="--offline"):
    result = agent.run(f"doctor --json {options}")
    report = json.loads(result.out)
    assert result.code == any(finding["level"] == "error" for finding in report["findings"])
    return report


def only_finding(agent, options="--offline"):
    [finding] = examine(agent, options)["findings"]
    return finding


def test_a_sound_setup_and_an_empty_one_have_no_findings(agent):
    assert examine(agent, "")["findings"] == []
    agent.write(
        "models.json", '\ufeff{"x": 1, // fine\n"providers": {"a": ' + json.dumps(GOOD) + ",},}"
    )
    assert examine(agent)["findings"] == []


@pytest.mark.parametrize(
    ("change", "level", "message", "fixable"),
    [
        ({"models": [{"id": "m"}, {"id": ""}]}, "error", "hides every custom provider", True),
        ({"models": [{"id": "m", "cost": PARTIAL_COST}]}, "error", "cacheWrite is missing", True),
        (
            {"models": [{"id": "m", "cost": PARTIAL_COST | {"cacheWrite": None}}]},
            "error",
            "a number",
            True,
        ),
        ({"models": [{"id": "m", "name": ""}]}, "error", "not empty", True),
        ({"models": [{"id": "m", "contextWindow": "8000"}]}, "error", "above 0", True),
        ({"models": [{"id": "m", "input": ["pdf"]}]}, "error", "one of text, image", False),
        ({"models": [{"id": "m"}, {"id": "m"}]}, "warning", "listed 2 times", False),
        ({"models": [{"id": "m:cloud"}]}, "warning", "_launch", True),
        ({"models": [{"id": "m", "baseUrl": "https://b.example"}]}, "warning", "origin", False),
        ({"api": "anthropic-messages"}, "error", "ends in /v1", True),
        ({"api": "openai"}, "warning", "only if an extension", False),
        ({"api": None}, "error", "no api", False),
        ({"baseUrl": "localhost:11434"}, "error", "not a web address", False),
        ({"baseUrl": "http://llm.example.com"}, "warning", "can read keys", False),
        ({"apiKey": "${MISSING}"}, "error", "$MISSING, which is not set", False),
        ({"headers": {"X-Team": "a-$MISSING"}}, "error", "$MISSING", False),
        ({"apiKey": "abc$hidden"}, "error", "write $$", False),
        ({"apiKey": "ACME_API_KEY"}, "error", "bare name", True),
        ({"apiKey": "!touch ran"}, "warning", "never runs it", False),
        ({"apiKey": None}, "warning", "pi hides it", False),
    ],
)
def test_each_fault_of_a_provider_is_found(agent, monkeypatch, change, level, message, fixable):
    monkeypatch.setenv("ACME_API_KEY", "k")
    entry = {key: value for key, value in (GOOD | change).items() if value is not None}
    agent.write("models.json", {"providers": {"a": entry}})
    finding = only_finding(agent)
    assert (finding["level"], finding["file"], finding["fixable"]) == (
        level,
        "models.json",
        fixable,
    )
    assert message in finding["message"]
    assert "hidden" not in finding["message"]
    if fixable:
        assert examine(agent, "--offline --fix --yes")["findings"] == []
        assert len(agent.do("backup list")["backups"]) == 1


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("models.json", "{\n/* x */}", "line 2"),
        ("models.json", "[]", "must be an object"),
        ("models.json", {"providers": {"a": {"models": 3}}}, "Line 4: providers.a.models"),
        ("settings.json", "{\n// x\n}", "only in models.json"),
        ("settings.json", {"defaultProvider": "gone", "defaultModel": "m"}, "does not exist"),
        ("settings.json", {"defaultProvider": "a", "defaultModel": "gone"}, "stale"),
        ("settings.json", {"defaultThinkingLevel": "extreme"}, "one of off"),
        ("settings.json", {"packages": ["./gone"]}, "is not there"),
        ("settings.json", '{"theme": "a", "theme": "b"}', "only the last"),
        ("auth.json", {"openai": "sk-bare"}, "api_key"),
        ("auth.json", {"openai": {"type": "oauth", "access": "a"}}, "OAuth login"),
        ("auth.json", {"a": {"type": "api_key", "key": "k"}}, "auth.json, which wins"),
        ("alfred-pi/budget.json", {"dailyMaxUsd": "five"}, "must be a number"),
    ],
)
def test_each_fault_of_a_file_is_found(agent, name, content, message):
    agent.write("models.json", {"providers": {"a": GOOD}})
    agent.write(name, content)
    assert message in examine(agent)["findings"][0]["message"]


MODEL = {"id": "m", "contextWindow": 9, "headers": {"A": "b"}, "cost": PARTIAL_COST}
FILES = {
    "models.json": {"providers": {"a": GOOD | {"models": [MODEL], "modelOverrides": {"m": {}}}}},
    "auth.json": {"enabled": {"type": "api_key", "key": "k", "env": {"A": "b"}}},
    "settings.json": {
        "defaultProvider": "a",
        "defaultModel": "m",
        "enabledModels": ["b"],
        "packages": ["./gone", {"source": "npm:a"}],
    },
}


@on_files(80)
@given(damaged(FILES))
@example(FILES | {"auth.json": {"enabled": None}})
@example(FILES | {"auth.json": {"openai": {"type": "api_key", "key": "\ud83d"}}})
@example(FILES | {"settings.json": {"packages": ["a\0b", "\ud83d"]}})
def test_whatever_is_wrong_is_a_finding_and_its_fix_adds_no_fault(agent, files):
    for name in FILES:
        agent.write(name, json.dumps(files.get(name, {})))
    plan = ConfigEdit()

    found = doctor.examine(plan)
    found.fix()

    sound = all(validation.fits(files.get(name, {}), schema.TYPES[name]) for name in FILES)
    assert sound or not found.ok
    assert all(change.diff() for change in plan.changes())


def test_a_file_that_links_to_itself_is_a_finding(agent):
    (agent.folder / "auth.json").symlink_to("auth.json")
    assert "auth.json can't be read" in examine(agent)["findings"][0]["message"]


def test_loose_permissions_are_tightened_only_after_confirmation(agent):
    agent.write("models.json", {"providers": {"a": GOOD}}, 0o644)
    agent.write("auth.json", {}, 0o664)
    assert {finding["file"] for finding in examine(agent)["findings"]} == {
        "models.json",
        "auth.json",
    }
    agent.refused("doctor --offline --fix")
    assert "old mode 0664\nnew mode 0600" in agent.do("doctor --offline --fix")["fix"]["diff"]
    assert (agent.mode("models.json"), agent.mode("auth.json")) == (0o600, 0o600)


@pytest.mark.parametrize(
    ("api", "header"),
    [
        ("openai-completions", {"authorization": "Bearer sk-acme-secret"}),
        ("openai-responses", {"authorization": "Bearer sk-acme-secret"}),
        ("anthropic-messages", {"x-api-key": "sk-acme-secret"}),
        ("google-generative-ai", {"x-goog-api-key": "sk-acme-secret"}),
    ],
)
def test_a_provider_is_probed_in_its_own_style(agent, acme, api, header):
    agent.do(f"provider set acme --api {api}")
    report = examine(agent, "")
    assert (report["findings"], report["probes"][0]["ok"]) == ([], True)
    assert header.items() <= acme.requests[0].headers.items()
    line = agent.read("alfred-pi/health.jsonl")
    assert line.keys() == {"at", "provider", "ok", "latencyMs", "error"}


@pytest.mark.parametrize(
    ("api", "level"), [("openai-completions", "warning"), ("openai-responses", "error")]
)
def test_a_backend_that_drops_the_developer_role_is_found_and_fixed(agent, acme, api, level):
    agent.do(f"provider set acme --api {api}")
    agent.do("model set acme small --reasoning")
    acme.heard_roles = {"system"}
    finding = only_finding(agent, "")
    assert (finding["level"], "developer role" in finding["message"]) == (level, True)
    agent.do("doctor --fix")
    assert agent.read("models.json")["providers"]["acme"]["compat"] == {
        "supportsDeveloperRole": False
    }
    assert examine(agent, "")["findings"] == []


@pytest.mark.parametrize(("status", "verdict"), [(400, False), (429, None)])
def test_only_a_rejection_of_the_developer_role_counts_against_it(agent, acme, status, verdict):
    acme.interfere = lambda request: "developer" in str(request.body) and (status, {}, {})
    assert examine(agent, "")["probes"][0]["developer_role"] is verdict


def test_a_model_that_ignores_both_roles_proves_nothing(agent, acme):
    acme.heard_roles = set()
    assert examine(agent, "")["findings"] == []


def test_an_error_that_repeats_the_key_is_redacted_everywhere(agent, acme):
    agent.do("key set acme", stdin="plain words")
    acme.fail(401, "x" * 265 + " plain words is wrong")
    assert "HTTP 401" in only_finding(agent, "")["message"]
    acme.interfere = lambda request: None
    shown = agent.run("doctor").out + agent.run("health").out + agent.text("alfred-pi/health.jsonl")
    assert "plain" not in shown
    [standing] = agent.do("health")["providers"]
    assert (standing["probes"], standing["succeeded"]) == (2, 1)


def test_a_key_follows_neither_a_redirect_nor_a_proxy(agent, acme, second, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", second.origin)
    acme.interfere = lambda request: (307, {}, {"Location": f"{second.url}/chat/completions"})
    assert "not followed" in only_finding(agent, "")["message"]
    assert second.requests == []


@pytest.mark.parametrize("how", ["model", "policy", "command"])
def test_a_provider_whose_key_should_not_be_used_is_not_probed(
    agent, provider, second, project, how
):
    change = {
        "model": {"models": [{"id": "m", "baseUrl": second.url}]},
        "policy": {"credentialPolicy": {"authorizedOrigin": second.origin}},
        "command": {"apiKey": "!touch ran"},
    }[how]
    agent.write("models.json", {"providers": {"a": GOOD | {"baseUrl": provider.url} | change}})
    assert "was not probed" in examine(agent, "")["findings"][-1]["message"]
    assert (provider.requests, second.requests, list(project.iterdir())) == ([], [], [])


def test_a_slow_or_wrong_server_is_not_alive(agent, acme):
    acme.interfere = lambda request: (200, b"<html>", {})
    assert "not JSON" in only_finding(agent, "")["message"]
    acme.interfere = lambda request: time.sleep(0.4)
    assert "no answer within 0.1 seconds" in only_finding(agent, "--timeout 0.1")["message"]


def test_the_history_says_how_many_lines_it_skipped(agent, acme):
    agent.write("alfred-pi/health.jsonl", '{"at": "cut\n\n[]\n')
    agent.do("doctor")
    result = agent.run("health --json")
    assert [probe["provider"] for probe in json.loads(result.out)["probes"]] == ["acme"]
    assert "skipped: 2." in result.err
