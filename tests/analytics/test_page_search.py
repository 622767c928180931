"""The gate searches a page for values that only ClickHouse holds."""

import pytest

from apps.analytics import actions
from apps.analytics.clickhouse.connection import ClickHouseDown
from apps.analytics.engines import ClickHouse
from apps.core.actors import OPERATOR
from apps.publishing.gate import search
from apps.publishing.gate.denials import SchemaSnapshot
from apps.tables.catalog import Label
from tests.analytics.conftest import load
from tests.publishing.conftest import publish, site


def found(text):
    return [finding.message for finding in search.search({"the page": text}, SchemaSnapshot.take())]


@pytest.fixture
def payouts(clickhouse):
    load("tag,memo,amount,day\nMaria,Zoë's night shift,52000.50,2020-03-01\nBo,,7,\n", "payouts")
    for column in ("memo", "amount", "day"):
        actions.label_event_column(f"payouts.{column}", Label.CONFIDENTIAL, by=OPERATOR)


def test_long_and_short_values_are_found(payouts):
    assert "confidential column analytics.payouts.memo" in found("For Zoë's night shift")[0]
    assert "analytics.payouts.amount" in found("Maria got 52,000.50")[0]
    assert "analytics.payouts.day" in found("Maria, on 1 March 2020")[0]
    assert found("Bo and 7 others, on 1 March 2020") == []


def test_raising_a_label_takes_down_a_page_that_holds_the_values(clickhouse):
    load("memo,n\nThe Zanzibar rebate,1\n", "deals")
    publish("About the Zanzibar rebate.")
    [note] = actions.label_event_column("deals.memo", "confidential", by=OPERATOR).notes
    assert ("news is taken down" in note, site()) == (True, {})


def test_a_server_that_is_down_is_a_finding(payouts, monkeypatch):
    def connect(self):
        raise ClickHouseDown("ClickHouse does not answer.")

    monkeypatch.setattr(ClickHouse, "connect", connect)
    assert "ClickHouse could not be searched" in found("Hello")[0]
