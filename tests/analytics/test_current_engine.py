"""The tests that exercise each statement, again on the current ClickHouse as chdb embeds it."""

import json
import sys
from contextlib import nullcontext
from datetime import date, datetime
from decimal import Decimal
from importlib import import_module
from importlib.machinery import PathFinder

import pytest
from clickhouse_driver.errors import ServerException

from apps.analytics import moves
from apps.analytics.clickhouse import connection, queries
from apps.core.actors import OPERATOR
from apps.tables.queries import QueryResult
from tests.analytics import (
    test_cleanup,
    test_following,
    test_importing,
    test_masks,
    test_moving,
    test_rollups,
    test_signals,
)
from tests.installation import ROOT

CHDB = ROOT / ".tools" / "chdb"
IS_INSTALLED = PathFinder.find_spec("chdb", [*sys.path, str(CHDB)]) is not None
pytestmark = pytest.mark.skipif(not IS_INSTALLED, reason="Run `deploy/tools/clickhouse chdb`")

EXACT_OUTPUT = "SET output_format_json_quote_decimals = 1, date_time_output_format = 'iso'"
PARSERS = {"Decimal": Decimal, "DateTime": datetime.fromisoformat, "Date": date.fromisoformat}


class Embedded:
    """As much of the driver's client as Bulkhead uses."""

    def __init__(self, session):
        self.session = session

    def execute(self, query, values=None, **options):
        if values:
            lines = (json.dumps(row, default=str) for row in zip(*values, strict=True))
            query = query.replace("VALUES", "FORMAT JSONCompactEachRow ") + "\n".join(lines)
        result = json.loads(self.session.query(query, "JSONCompact").bytes() or '{"data": []}')
        return [tuple(map(typed, result["meta"], row)) for row in result["data"]]

    def read(self, query):
        try:
            return QueryResult([], self.execute(query), False)
        except RuntimeError as error:
            raise connection.ClickHouseError(ServerException(str(error))) from error

    def execute_iter(self, query, **options):
        return filter(None, [self.execute(query)])


def typed(column, value):
    parse = next((each for name, each in PARSERS.items() if name in column["type"]), None)
    return parse(value) if parse and value is not None else value


@pytest.fixture(scope="module")
def embedded(tmp_path_factory):
    sys.path.append(str(CHDB))
    with import_module("chdb.session").Session(str(tmp_path_factory.mktemp("chdb"))) as session:
        session.query(EXACT_OUTPUT)
        yield Embedded(session)


@pytest.fixture
def enable(embedded, db, monkeypatch):
    for statement in ("DROP DATABASE IF EXISTS", "CREATE DATABASE", "USE"):
        embedded.execute(f"{statement} analytics")
    monkeypatch.setattr(connection, "connect", lambda *_: nullcontext(embedded))
    monkeypatch.setattr(queries, "_run", lambda query, *_: embedded.read(query))
    return lambda: moves.move_to_clickhouse("tests", by=OPERATOR)


@pytest.fixture
def either_engine(clickhouse):
    return "clickhouse"


orders = test_following.orders
clicks = test_masks.clicks
test_placeholders = test_masks.test_placeholders_are_counted_grouped_and_joined
test_no_leak = test_masks.test_no_query_gives_a_masked_value_or_the_key
test_rollup_numbers = test_rollups.test_both_engines_give_the_numbers_that_python_does
test_quantiles = test_rollups.test_quantiles_dates_and_wall_clocks_agree
test_labels = test_rollups.test_the_label_of_an_imported_column_reaches_its_rollup
test_moves = test_moving.test_enabling_and_disabling_loses_no_value_type_or_label
test_appending = test_importing.test_a_table_is_added_to_or_replaced_only_when_asked
test_widening = test_importing.test_columns_widen_to_fit_values_that_come_late
test_syncing = test_following.test_new_rows_are_added_and_any_other_change_reloads
test_tallies = test_signals.test_rollups_follow_the_installations_days_and_take_in_late_signals
test_deleting = test_cleanup.test_a_policy_keeps_rows_on_the_cutoff_and_nulls
test_deleting_signals = test_cleanup.test_rollups_outlive_the_signals
