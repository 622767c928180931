"""What a person types: measures, definitions, names and ClickHouse's address."""

from contextlib import suppress
from decimal import Decimal
from urllib.parse import quote

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from psycopg.sql import Identifier

from apps.analytics import rollup_plans
from apps.analytics.clickhouse.connection import ServerAddress
from apps.analytics.events import EventColumn, EventTable, parse_name
from apps.analytics.rollup_plans import Bucket, Measure, RollupDefinition, RollupPlan
from apps.core.errors import Refusal
from apps.core.surfaces import Account
from tests.strategies import made_of

FUNCTIONS = ["count", "sum", "mean", "distinct"]
SPACE = st.sampled_from(["", " "])
COLUMNS = st.text("ab_ :()é", min_size=1).filter(lambda name: name == name.strip())
AWKWARD = st.text("a:@/?#% é\n", min_size=1)
NUMBERS = EventTable("events", (EventColumn("at", "timestamptz"), EventColumn("n", "bigint")))


@given(st.sampled_from(FUNCTIONS), COLUMNS, SPACE, st.booleans())
@example("sum", "cost (usd)", "", False)
def test_a_measure_names_its_whole_column_in_either_form(function, column, space, shouted):
    typed = function.upper() if shouted else function
    expected = Measure(f"{function}_{column}", function, column)
    assert Measure.parse(f"{space}{typed}{space}:{space}{column}{space}") == expected
    assert Measure.parse(f"{typed}{space}({space}{column}{space}){space}") == expected


@given(st.decimals(0, 100, places=2))
def test_a_percentile_has_the_level_that_was_typed(percent):
    measure = Measure.parse(f"p{percent.normalize():f}:ms")
    assert (measure.function, measure.level * Decimal(100)) == ("quantile", percent)
    assert measure.name.isidentifier()


@given(
    st.sampled_from([*FUNCTIONS, "Median", "p", "p5", "p100", "p101", "p9.999", "\u017fum", ""]),
    st.sampled_from([":{}", "({})", "({}", " {}"]),
    st.sampled_from(["n", "at", "n)", "", "N"]),
    st.sampled_from(Bucket),
)
def test_any_measure_is_refused_or_has_sql_for_both_engines(function, form, column, bucket):
    measures = (function + form.format(column),)
    wanted = RollupDefinition(
        table="events", time="at", bucket=bucket, timezone="UTC", measures=measures
    )
    with suppress(Refusal):
        plan = RollupPlan.make(wanted, NUMBERS)
        assert form != "({}" or column == "n)"
        for measure in plan.measures:
            assert f"`{measure.column}`" in rollup_plans.for_clickhouse(plan)
            assert f'"{measure.column}"' in rollup_plans.for_postgres(plan, Identifier("events"))
        assert RollupDefinition.model_validate(wanted.model_dump(mode="json")) == wanted


@given(made_of("analytics.", "a", "B", "_", "9", " ", ".", '"', "é", "x" * 62, "\0"))
def test_a_name_is_refused_or_is_the_same_when_typed_again(text):
    with suppress(Refusal):
        name = parse_name(text)
        assert name[0].isalpha()
        assert len(name.encode()) <= 63
        assert parse_name(name) == parse_name(f"analytics.{name}") == name


@given(
    user=AWKWARD,
    host=st.sampled_from(["ch.example.com", "127.0.0.1", "[::1]"]),
    port=st.none() | st.integers(1, 65535),
    database=AWKWARD,
    secure=st.booleans(),
)
def test_an_address_gives_back_its_parts(user, host, port, database, secure):
    where = f"{host}:{port}" if port else host
    url = f"clickhouse{'s' * secure}://{quote(user, safe='')}@{where}/{quote(database, safe='')}"
    parsed = ServerAddress.parse(f" {url}\n", "agent")
    assert str(parsed) == f"{host}:{port or (9440 if secure else 9000)}"
    assert (parsed.database, parsed.secure, parsed.private) == (database, secure, False)
    assert parsed.users == {Account.CONSOLE: user, Account.AGENT: "agent"}


@given(
    st.sampled_from(["clickhouse://", "clickhouses://", "http://", ""]),
    st.sampled_from(["me@", "me:hunter2@", "@", "\udcff@", ""]),
    made_of("ch", ".", "[", "::1", "]", ":", "9000", "0", " ", "\u2100"),
    made_of("/", "db", "?", "#", "%ff"),
)
@example("clickhouse://", "me@", "ch..example", "/db")
@example("clickhouse://", "\udcff@", "ch", "/db")
def test_any_address_is_refused_or_can_be_stored_and_looked_up(scheme, login, host, rest):
    try:
        parsed = ServerAddress.parse(scheme + login + host + rest, "agent")
    except Refusal as refusal:
        parsed, message = None, str(refusal)
    if parsed is None:
        assert "hunter2" not in message
    else:
        assert ServerAddress.model_validate_json(parsed.model_dump_json()) == parsed
        assert parsed.host.encode("idna")


@pytest.mark.parametrize(
    "url",
    [
        "http://me@127.0.0.1/db",
        "clickhouse://127.0.0.1/db",
        "clickhouse://me:pw@127.0.0.1/db",
        "clickhouse://me@127.0.0.1:0/db",
        "clickhouse://me@127.0.0.1/db#2",
        "clickhouse://me@127.0.0.1/db/events",
    ],
)
def test_an_address_of_another_form_is_refused(url):
    with pytest.raises(Refusal, match=r"USER@HOST|--password-file"):
        ServerAddress.parse(url, "agent")
