from decimal import Decimal

import pytest
from hypothesis import given, settings

from apps.core.errors import Refusal
from apps.harness.usage import budget
from tests.harness.sessions import header, lines, reply, spend, usage
from tests.strategies import made_of


def due(agent):
    notice = agent.do("budget check")["notice"]
    return notice and notice["level"]


def test_each_level_is_announced_once_a_day(agent):
    agent.write("sessions/old.jsonl", lines(header(), reply(usage(cost=99))))
    agent.do("budget 3")
    spend(agent, 2.39)
    assert due(agent) is None
    spend(agent, 0.01)
    assert [due(agent), due(agent)] == ["warning", None]
    spend(agent, 0.6)
    assert (
        agent.do("budget")["message"] == "Budget reached: pi has spent $3.00 of $3.00 today (100%)."
    )
    assert [due(agent), due(agent)] == ["critical", None]


def test_yesterdays_notice_does_not_silence_today(agent):
    agent.write("alfred-pi/budget.json", {"dailyMaxUsd": 1, "criticalOn": "2020-01-01", "x": None})
    spend(agent, 2)
    assert due(agent) == "critical"
    assert "x" in agent.read("alfred-pi/budget.json")


def test_spending_of_unknown_price_is_named(agent):
    spend(agent, 0)
    assert "no known price" in agent.do("budget 1")["message"]
    assert agent.do("budget off")["level"] == "off"


@pytest.mark.parametrize("amount", ["0", "nan", "1,500", "five", "-- -1"])
def test_an_unclear_amount_is_refused(agent, amount):
    assert agent.refused(f"budget {amount}")


@settings(max_examples=300)
@given(made_of(*"0155..,$-e_ ٣", "000", "nan", most=5))
def test_an_amount_is_plain_digits_above_zero_and_means_what_they_say(text):
    digits = text.strip().removeprefix("$")
    plain = digits.isascii() and digits.replace(".", "", 1).isdigit()
    whole, _, fraction = digits.partition(".")

    if plain and Decimal(digits) and len(whole) <= 9 and len(fraction) <= 6:
        assert budget.dollars(text) == float(Decimal(digits))
    else:
        with pytest.raises(Refusal):
            budget.dollars(text)
