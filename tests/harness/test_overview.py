import json

from apps.harness import home, overview
from tests.harness.sessions import header, lines, reply, spend


def test_the_figures_are_plain_data_and_take_no_notice_from_pi(agent, acme):
    agent.write("sessions/old.jsonl", lines(header(), reply(at="2020-01-01T00:00:00Z")))
    agent.do("budget 1")
    agent.do("doctor")
    spend(agent, 0.9)
    figures = json.loads(json.dumps(overview.figures()))
    assert [day["cost"] for day in figures["usage"]["days"]] == [0.9]
    assert [(p["provider"], p["succeeded"]) for p in figures["providers"]] == [("acme", 1)]
    assert [notice["level"] for notice in figures["notices"]] == ["warning"]
    assert agent.do("budget check")["notice"]["level"] == "warning"


def test_a_notice_keeps_its_key_until_the_level_changes(agent):
    agent.do("budget 1")
    keys = []
    for dollars in (0.5, 0.3, 0.1, 0.2):
        spend(agent, dollars)
        keys.append([notice["key"] for notice in overview.figures()["notices"]])
    assert [len(found) for found in keys] == [0, 1, 1, 1]
    assert keys[1] == keys[2] != keys[3]


def test_another_pi_can_be_read(agent, tmp_path):
    spend(agent, 2)
    with home.using(tmp_path / "other"):
        assert overview.figures()["budget"]["spent"] == 0
    assert overview.figures()["budget"]["spent"] == 2
