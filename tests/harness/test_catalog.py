from contextlib import suppress

import pytest
from hypothesis import given

from apps.core.errors import Refusal
from apps.harness.files import schema, validation
from apps.harness.files.edits import ConfigEdit
from apps.harness.network import catalog, fetch
from tests.harness.strategies import damaged, on_files

LARGE = {
    "cost": {
        "input": 3,
        "output": 15,
        "cache_read": 0.3,
        "context_over_200k": {"input": 6, "output": 20},
    },
    "limit": {"context": 400_000, "output": 8000},
}
CATALOG = {
    "maker": {"api": "https://maker.example/v1", "models": {"large": LARGE}},
    "reseller": {"models": {"large": LARGE | {"cost": {"input": 4, "output": 16}}}},
}


@pytest.fixture
def url(provider):
    provider.pages = {"/api.json": CATALOG}
    return f"{provider.origin}/api.json"


def filled(agent, url, base_url, options=""):
    entry = {"baseUrl": base_url, "models": [{"id": "large", "maxTokens": 5}]}
    agent.write("models.json", {"providers": {"mine": entry}})
    warnings = agent.do(f"catalog fill --url {url} {options}")["warnings"]
    return agent.read("models.json")["providers"]["mine"]["models"][0], warnings


def age(agent, name):
    agent.write(
        f"alfred-pi/{name}", agent.read(f"alfred-pi/{name}") | {"fetchedAt": "2020-01-01T00:00:00Z"}
    )


def test_the_catalog_fills_in_only_what_is_missing(agent, url):
    tier = {"inputTokensAbove": 200_000, "input": 6, "output": 20, "cacheRead": 6, "cacheWrite": 6}
    cost = {"input": 3, "output": 15, "cacheRead": 0.3, "cacheWrite": 3, "tiers": [tier]}
    expected = {"id": "large", "maxTokens": 5, "contextWindow": 400_000, "cost": cost}
    assert filled(agent, url, "https://maker.example/v1/") == (expected, [])


def test_a_price_is_not_guessed(agent, url):
    model, [warning] = filled(agent, url, "https://gateway.example")
    assert ("cost" in model, "--from" in warning) == (False, True)
    assert filled(agent, url, "http://localhost:1") == (model, [])
    assert filled(agent, url, "https://gateway.example", "--from reseller")[0]["cost"]["input"] == 4


@on_files(60)
@given(damaged({"maker": CATALOG["maker"]}))
def test_any_catalog_fills_in_only_what_pi_accepts_or_is_refused(agent, monkeypatch, document):
    monkeypatch.setattr(fetch, "request", lambda url: fetch.Fetched(document, 1))
    (plan := ConfigEdit()).provider_entry("maker")["models"] = [{"id": "large"}]

    with suppress(Refusal):
        catalog.fill(plan, catalog.load("http://127.0.0.1", refresh=True).document)

    assert validation.fits(plan.value("models.json"), schema.TYPES["models.json"])


def test_a_copy_serves_for_a_day_and_after_that_when_offline(agent, provider, url):
    found = agent.do(f"catalog search maker/LAR --url {url}")
    assert (agent.do("catalog search maker"), len(provider.requests)) == (found, 1)
    age(agent, "catalog-cache.json")
    provider.pages["/api.json"] = {"error": "not a catalog"}
    result = agent.run("catalog search maker")
    assert (result.code, "large" in result.out, "copy of 2020" in result.err) == (0, True, True)
    assert "no earlier copy" in agent.refused(f"catalog search --url {provider.origin}/other")


def test_the_update_check_needs_an_address_once(agent, provider):
    assert "--url" in agent.refused("update check")
    provider.pages = {"/v.json": {"version": "v99.10.0"}}
    assert agent.do(f"update check --url {provider.origin}/v.json")["update_available"]
    provider.pages = {"/v.json": {"version": "0.0.1"}}
    assert agent.do("update check")["source"] == "cache"
    age(agent, "update-cache.json")
    assert not agent.do("update check")["update_available"]
    provider.fail()
    assert agent.do("update check --refresh")["source"] == "stale cache"
