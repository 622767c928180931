import json
import math
import os

import pytest
from hypothesis import given, settings

from apps.harness.usage import index, logs, prices, report
from tests.harness.sessions import NOON, header, lines, reply, usage
from tests.harness.strategies import damaged

LATER = "2026-03-02T23:30:00.000Z"
COST = {"input": 1, "output": 2, "cacheRead": 0.5, "cacheWrite": 4}


def log(agent, name, *entries):
    return agent.write(f"sessions/--work--/{name}.jsonl", lines(*entries))


def totals(agent):
    return agent.do("usage")["totals"]


def price(agent, cost):
    agent.write("models.json", {"providers": {"acme": {"models": [{"id": "small", "cost": cost}]}}})


def test_all_five_carriers_are_counted(agent):
    log(
        agent,
        "a",
        header(),
        reply(usage(1, cacheRead=7, cacheWrite=3, reasoning=4), responseModel="small-v2"),
        reply(usage(2), role="toolResult"),
        {"type": "compaction", "timestamp": NOON, "usage": usage(4)},
        {"type": "branch_summary", "timestamp": NOON, "usage": usage(4)},
        {"type": "usage", "timestamp": NOON, "provider": "b", "model": "c", "usage": usage(16)},
        reply(usage(1000), role="user"),
        {"type": "custom", "timestamp": NOON, "usage": usage(1000), "message": "not ours"},
        {"type": "not_invented_yet", "timestamp": NOON, "usage": usage(1000)},
    )
    found = agent.do("usage")
    expected = {"records": 5, "input": 27, "output": 50, "cache_read": 7, "cache_write": 3}
    assert found["totals"] == expected | {"cost": 2.5, "unpriced": 0}
    assert {m["model"]: m["input"] for m in found["models"]} == {"small-v2": 1, None: 10, "c": 16}
    assert found["broken_lines"] == 0
    assert "unknown kind whose usage is not counted: 2." in found["warnings"][0]


def test_forked_history_counts_once_and_stays_with_the_parent_while_it_exists(agent):
    old_header = {"type": "session", "id": "parent", "timestamp": NOON, "cwd": "/work"}
    parent = log(agent, "z", old_header, reply())
    for name, tokens in (("a", 1), ("b", 2)):
        fork = header(name, LATER, "/other", parentSession="/moved/away.jsonl")
        log(agent, name, fork, reply(), reply(usage(tokens), LATER))
    found = agent.do("usage")
    assert {s["session"]: s["input"] for s in found["sessions"]} == {"parent": 100, "a": 1, "b": 2}
    assert {p["project"]: p["input"] for p in found["projects"]} == {"/work": 100, "/other": 3}
    parent.unlink()
    assert totals(agent) == found["totals"]


def test_days_are_those_of_the_zone(agent):
    log(agent, "a", header(), reply(at="2026-03-01T18:14:59Z"), reply(at="2026-03-01T18:15:00Z"))

    def days(options):
        return {day["date"]: day["records"] for day in agent.do(f"usage {options}")["days"]}

    assert days("--timezone UTC") == {"2026-03-01": 2}
    assert days("--timezone Asia/Kathmandu") == {"2026-03-01": 1, "2026-03-02": 1}
    assert days("--timezone Asia/Kathmandu --since 2026-03-02") == {"2026-03-02": 1}
    assert "not a time zone" in agent.refused("usage --timezone Mars/Base")


@pytest.mark.parametrize(
    ("spent", "cost"),
    [
        (usage(cost=7), 7),
        (usage(1000, cost=0), 0.00102),
        ({"input": 1000}, 0.001),
        ({"input": 500, "cacheRead": 400, "cacheWrite": 101}, 0.01001),
        ({"input": 2001, "output": 1}, 0.2002),
        ({"input": 5, "cost": {"total": 0, "totalFromProvider": True}}, 0),
    ],
)
def test_cost_is_the_recorded_one_or_else_computed_with_tiers(agent, spent, cost):
    tiers = [
        {"inputTokensAbove": n, **dict.fromkeys(COST, rate)}
        for n, rate in ((2000, 100), (1000, 10))
    ]
    price(agent, COST | {"tiers": tiers})
    log(agent, "a", header(), reply(spent))
    assert totals(agent)["cost"] == pytest.approx(cost)


TIERED = {"id": "small", "cost": COST | {"tiers": [{"inputTokensAbove": 9, **COST}]}}


@settings(max_examples=200)
@given(damaged({"models": [TIERED], "modelOverrides": {"small": {"cost": {"output": 3}}}}))
def test_any_prices_give_a_cost_that_can_be_added_up_or_none(provider):
    cost = prices.collect({"providers": {"acme": provider}}).get("acme", {}).get("small")

    for tokens in (1, 10**13):
        dollars = prices.compute(cost, (tokens,) * 4)
        assert dollars is None or 0 <= dollars < math.inf


def test_a_negative_price_is_unknown_and_takes_nothing_off_the_total(agent):
    price(agent, dict.fromkeys(COST, -1_000_000))
    log(agent, "a", header(), reply(usage(cost=-110)), reply(usage(5)))
    assert (totals(agent)["cost"], totals(agent)["unpriced"]) == (0.5, 1)


def test_a_model_that_answers_under_another_name_has_the_price_of_the_one_asked_for(agent):
    price(agent, COST)
    log(agent, "a", header(), reply({"input": 10**6}, responseModel="small-2026"))
    assert totals(agent)["cost"] == 1


def test_an_unknown_price_is_never_shown_as_zero(agent):
    log(agent, "a", header(), reply(usage(cost=0)))
    assert (totals(agent)["cost"], totals(agent)["unpriced"]) == (None, 1)
    assert "Cost: unknown" in agent.run("usage").out
    log(agent, "b", header(), reply(usage(5)))
    assert "Cost: $0.50 + unknown" in agent.run("usage").out
    price(agent, dict.fromkeys(COST, 0))
    assert (totals(agent)["cost"], totals(agent)["unpriced"]) == (0.5, 0)


def test_a_missing_cache_price_matters_only_where_the_cache_was_used(agent):
    price(agent, {"input": 1, "output": 1, "cacheRead": 1})
    log(agent, "a", header(), reply({"input": 10**6}), reply({"cacheWrite": 1}))
    assert (totals(agent)["cost"], totals(agent)["unpriced"]) == (1, 1)


def test_broken_lines_are_counted_and_odd_ones_are_not_broken(agent):
    path = log(
        agent,
        "a",
        "\ufeff" + json.dumps(header("named")),
        reply(usage(1), content="a\u2028b\u2029c\x85d"),
        '{"type": "message", "mess',
        json.dumps(reply(usage(2), content="cut \ud83d")) + "\r",
        "",
        "[1]",
        reply(usage("many")),
        reply(usage(4.0, cacheRead=None)),
        reply(at="yesterday"),
    )
    result = agent.run("usage --json")
    found = json.loads(result.out)
    assert (found["totals"]["input"], found["sessions"][0]["session"]) == (7, "named")
    assert found["broken"] == [{"file": str(path), "count": 4, "lines": [3, 6, 7, 9]}]
    assert "Broken lines skipped: 4" in result.err


def test_the_index_notices_appended_rewritten_and_deleted_files(agent, monkeypatch):
    one, other = log(agent, "a", header(), reply(usage(1))), log(agent, "b", reply(usage(20)))
    read, reads = logs.read, []
    monkeypatch.setattr(logs, "read", lambda path: reads.append(path) or read(path))
    assert [totals(agent)["input"], totals(agent)["input"], len(reads)] == [21, 21, 2]
    with one.open("a") as file:
        file.write(lines(reply(usage(300))))
    assert (totals(agent)["input"], len(reads)) == (321, 3)
    before = other.stat()
    other.write_text(lines(reply(usage(40))))
    os.utime(other, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert totals(agent)["input"] == 341
    one.unlink()
    assert totals(agent)["input"] == 40


def test_a_damaged_or_unwritable_index_changes_no_figure(agent):
    log(agent, "a", header(), reply())
    agent.write("alfred-pi", "not a folder")
    assert totals(agent)["input"] == 100
    agent.state.unlink()
    agent.write("alfred-pi/usage-index.sqlite", "rubbish " * 100)
    assert [totals(agent)["input"], totals(agent)["input"]] == [100, 100]
    assert (agent.state / "usage-index.sqlite").read_bytes().startswith(b"SQLite")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_several_processes_give_the_same_report_and_write_no_log(agent, monkeypatch):
    for number in range(9):
        log(agent, number, header(str(number)), reply(), reply(usage(number)))
    before, alone = agent.snapshot(), report.report()
    (agent.state / "usage-index.sqlite").unlink()
    assert agent.snapshot() == before
    monkeypatch.setattr(index, "PARALLEL_BYTES", 0)
    assert report.report(processes=2) == alone


def test_logs_in_a_session_dir_are_found_even_with_a_broken_models_json(agent, tmp_path):
    agent.write("../logs/a.jsonl", lines(header(), reply()))
    agent.write("settings.json", {"sessionDir": "~/logs"})
    agent.write("models.json", "{")
    found = agent.do("usage")
    assert found["totals"]["cost"] == 0.5
    assert "prices are not used" in found["warnings"][0]


def test_a_session_dir_that_cannot_exist_holds_no_logs(agent):
    agent.write("settings.json", {"sessionDir": "a\0b"})
    assert totals(agent)["records"] == 0


def test_tables_have_bars_and_print_no_control_characters(agent):
    log(agent, "a", header(cwd="/\x1b[2J"), reply(usage(cost=2)), reply(usage(cost=1), LATER))
    out = agent.run("usage").out
    assert f"$2.00  {'█' * 12}\n" in out
    assert f"$1.00  {'█' * 6}\n" in out
    assert "\x1b" not in out
