from contextlib import suppress
from decimal import Decimal

import pytest
from hypothesis import given

from apps.core.errors import Refusal
from apps.harness.files.edits import ConfigEdit
from apps.harness.network import discovery, fetch
from tests.harness.strategies import damaged, on_files
from tests.strategies import made_of


def entry(agent, name="acme"):
    return agent.read("models.json")["providers"][name]


def test_a_custom_key_goes_to_models_json_and_a_built_in_one_to_auth_json(agent):
    agent.write("models.json", {"providers": {}}, 0o644)
    agent.write(
        "auth.json", {"anthropic": {"type": "api_key", "key": "a", "env": {"A": "b"}}}, 0o644
    )
    agent.do(
        "provider add acme --url https://llm.example.com/v1 --key-stdin", stdin="\ufeffsk-one\r\n"
    )
    agent.do("key set anthropic", stdin="sk-two")
    assert entry(agent)["apiKey"] == "sk-one"
    expected = {"anthropic": {"type": "api_key", "key": "sk-two", "env": {"A": "b"}}}
    assert agent.read("auth.json") == expected
    assert (agent.mode("models.json"), agent.mode("auth.json")) == (0o600, 0o600)
    assert "sk-" not in agent.run("key list").out + agent.run("provider list --json").out


def test_a_variable_is_not_a_stored_secret_but_a_literal_header_is(agent):
    agent.write("models.json", {"providers": {}}, 0o644)
    agent.do(
        "provider add acme --url https://x.example --key-env K --header 'Authorization: Bearer $K'"
    )
    assert (entry(agent)["apiKey"], agent.mode("models.json")) == ("$K", 0o644)
    agent.do("key set acme --header authorization", stdin="Bearer abc")
    assert entry(agent)["headers"] == {"Authorization": "Bearer abc"}
    assert agent.mode("models.json") == 0o600


def test_a_key_in_auth_json_that_would_win_is_removed_in_the_same_plan(agent, acme):
    agent.write("auth.json", {"acme": {"type": "api_key", "key": "old"}})
    assert sorted(agent.do("key set acme", stdin="new")["files"]) == ["auth.json", "models.json"]
    assert (agent.read("auth.json"), entry(agent)["apiKey"]) == ({}, "new")
    agent.do("key remove acme")
    assert "apiKey" not in entry(agent)


@pytest.mark.parametrize(
    ("line", "stdin", "message"),
    [
        ("key set acme", "!cat key", "as a command"),
        ("provider set acme --header 'X-Team: !id'", "", "as a command"),
        ("provider set acme --header 'X-Api-Key: abc'", "", "shell's history"),
        ("key set acme", "two\nlines", "one line"),
        ("key set acme", "", "Nothing was given"),
        ("key set acme --env sk-abc", "", "not its value"),
        ("key set nobody", "k", "no provider nobody"),
        ("provider add acme --url http://127.0.0.1", "", "exists already"),
        ("provider add a/b --url http://127.0.0.1", "", "letters"),
        ("provider add b --url localhost:11434", "", "not a web address"),
        ("provider add b --url https://me:pw@x.example", "", "password"),
        ("provider set acme --api openai", "", "no API called"),
        ("model add acme ''", "", "empty"),
        ("model set acme large --max-tokens 5", "", "no model large"),
        ("model set acme small --input-price 1", "", "--output-price"),
        ("default acme smal", "", "Did you mean small?"),
        ("package remove npm:nothing", "", "no package"),
        ("package add ./nothing", "", "There is no"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(agent, acme, line, stdin, message):
    assert message in agent.refused(f"{line} --yes", stdin)


def test_the_path_that_pi_adds_is_taken_off_an_address(agent):
    agent.do("provider add acme --url https://x.example/v1/ --api anthropic-messages")
    assert entry(agent)["baseUrl"] == "https://x.example"


def test_moving_a_provider_warns_where_its_key_will_go(agent, acme):
    [warning] = agent.do("provider set acme --url https://x.example/v1")["warnings"]
    assert "sent to https://x.example:443" in warning
    assert "not encrypted" in agent.do("provider set acme --url HTTP://x.example")["warnings"][1]


def test_a_model_gets_all_four_prices_and_keeps_what_is_not_named(agent, acme):
    agent.do("model add acme big:cloud --input-price 3 --output-price 15 --images")
    agent.do("model set acme big:cloud --cache-read-price 0.3 --reasoning")
    assert entry(agent)["models"][1] == {
        "id": "big:cloud",
        "_launch": True,
        "input": ["text", "image"],
        "cost": {"input": 3, "output": 15, "cacheRead": 0.3, "cacheWrite": 3},
        "reasoning": True,
    }
    assert [model["default"] for model in agent.do("model list")["models"]] == [True, False]


@on_files(40)
@given(made_of(*"015.,-e$", "nan", "inf", "999", most=3))
def test_a_price_is_written_as_it_was_typed_or_refused(agent, typed):
    agent.write("models.json", {"providers": {}})

    result = agent.run(f"model set openai m '--input-price={typed}' --yes")

    if result.code == 0:
        price = entry(agent, "openai")["modelOverrides"]["m"]["cost"]["input"]
        assert price == float(Decimal(typed)) >= 0
    else:
        assert agent.read("models.json") == {"providers": {}}


def test_a_built_in_model_is_changed_by_an_override(agent):
    agent.do("model set openai gpt --context-window 5000")
    assert entry(agent, "openai") == {"modelOverrides": {"gpt": {"contextWindow": 5000}}}
    agent.do("model remove openai gpt")
    assert agent.read("models.json") == {"providers": {}}


def test_removing_the_default_model_clears_the_default(agent, acme):
    agent.do("model remove acme small")
    assert (entry(agent)["models"], agent.read("settings.json")) == ([], {})


def test_a_package_is_known_by_its_name_and_keeps_its_filters(agent, project):
    filtered = {"source": "npm:@a/b@1.0.0", "skills": []}
    agent.write("settings.json", {"packages": [filtered, "git:example.com/a/b@v1"]})
    agent.do("package add npm:@a/b@2.0.0")
    agent.do("package add .")
    agent.do("package remove https://example.com/a/b.git")
    expected = [filtered | {"source": "npm:@a/b@2.0.0"}, str(project)]
    assert agent.read("settings.json")["packages"] == expected


def test_discovery_adds_new_models_with_what_the_provider_says(agent, acme):
    priced = {
        "id": "big",
        "context_length": 9000,
        "pricing": {"prompt": "0.000003", "completion": "0.000015"},
    }
    varying = {"id": "auto", "pricing": {"prompt": "-1", "completion": "-1"}}
    acme.pages["/v1/models"] = {
        "data": [{"id": "small", "context_length": 1}, priced, varying, {"id": ""}]
    }
    assert agent.do("model discover acme")["models"] == ["big", "auto"]
    cost = {"input": 3, "output": 15, "cacheRead": 3, "cacheWrite": 3}
    expected = [{"id": "small"}, {"id": "big", "contextWindow": 9000, "cost": cost}, {"id": "auto"}]
    assert entry(agent)["models"] == expected
    assert not agent.do("model discover acme")["changed"]


def test_discovery_follows_the_pages_of_anthropic_and_google(agent, provider):
    provider.pages = {
        "/v1/models": {"data": [{"id": "a"}], "has_more": True, "last_id": "a"},
        "/v1/models?after_id=a": {"data": [{"id": "b"}, {"id": "x"}], "has_more": False},
        "/g/models": {"models": [{"name": "models/c"}], "nextPageToken": "t"},
        "/g/models?pageToken=t": {
            "models": [{"name": "models/e", "supportedGenerationMethods": ["embedContent"]}]
        },
    }
    agent.do(f"provider add one --url {provider.origin} --api anthropic-messages")
    agent.do(f"provider add two --url {provider.origin}/g --api google-generative-ai")
    assert agent.do("model discover one --match '[ab]'")["models"] == ["a", "b"]
    assert agent.do("model discover two")["models"] == ["c"]


OFFER = {
    "id": "a",
    "context_length": 9,
    "supportedGenerationMethods": ["generateContent"],
    "pricing": {"prompt": "0.1", "completion": "0.2"},
}


@on_files(150)
@given(damaged({"data": [OFFER, {"name": "models/b"}], "has_more": False, "last_id": "b"}))
def test_any_list_of_models_gives_a_file_that_pi_takes_or_a_refusal(acme, monkeypatch, page):
    pages = iter([page, {"data": []}])
    monkeypatch.setattr(fetch, "request", lambda *_, **__: fetch.Fetched(next(pages), 1))
    plan = ConfigEdit()

    with suppress(Refusal):
        discovery.add_offered(plan, "acme", ["*"])

    assert plan.document("models.json").faults(plan.value("models.json")) == []


def test_a_relative_package_of_pis_is_not_mistaken_for_one_in_this_folder(agent, project):
    (project / "ext").mkdir()
    for line in ("doctor --offline --fix", "package remove ./ext"):
        agent.write("settings.json", {"packages": ["./ext", str(project / "ext")]})
        agent.do(line)
        assert agent.read("settings.json")["packages"] == [str(project / "ext")]
