"""Properties of what a query string or a checkbox can say about a table's rows."""

from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.core.errors import Refusal
from apps.tables import catalog, connections
from apps.tables.browsing import addresses, grid
from apps.tables.browsing.selection import Selection
from apps.tables.names import TableName

PIECES = ["a", "B", "%", "_", "'", '"', "\\", "{}", "%s", ",", "é", "\n"]
TEXTS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=2).map("".join)
SCORES = st.decimals(-2, 12, places=3)
ROWS = [(a + b, Decimal(n % 40) / 4) for n, a in enumerate(PIECES) for b in PIECES]


def ask(connection, table, query):
    return grid.page(connection, Selection.parse(table, query))


@pytest.fixture
def opened(run, agent_sql):
    """`opened(key)` makes a table of ROWS with that key, and gives a reader's connection too."""
    with connections.reading() as connection:

        def make(key=""):
            run(f'CREATE TABLE crm.t ("a:b" text, score numeric(4, 2), seen timestamp {key})')
            with agent_sql.cursor().copy('COPY crm.t ("a:b", score) FROM STDIN') as copy:
                for row in ROWS:
                    copy.write_row(row)
            return connection, catalog.table(connection, TableName("crm", "t"))

        yield make


def test_filters_find_the_rows_that_python_finds(opened):
    connection, table = opened()

    @given(st.sampled_from(["is", "contains"]), TEXTS, SCORES, st.sampled_from(["from", "to"]))
    def check(test, text, bound, side):
        expected = [
            name
            for name, score in ROWS
            if (name == text if test == "is" else text.lower() in name.lower())
            and (score >= bound if side == "from" else score <= bound)
        ]
        page = ask(connection, table, {f"{test}:a:b": text, f"{side}:score": str(bound)})
        assert [row.texts["a:b"] for row in page.rows] == expected

    check()


def test_any_query_string_gives_a_page_or_a_refusal(opened):
    _, table = opened()
    columns = st.sampled_from(["a:b", "score", "seen"])
    tests = st.sampled_from(["is", "contains", "from", "to", "empty"])
    names = st.builds("{}:{}".format, tests, columns) | st.sampled_from(["q", "sort", "x:y", "is:"])
    odd = [
        "\0",
        "yes",
        "nan",
        "1e9999",
        "-infinity",
        "2026-02-30",
        "2026-02-03",
        "2026-02-03 9:00Z",
    ]
    outcomes = set()

    @settings(max_examples=60)
    @given(st.dictionaries(names, TEXTS | columns | st.sampled_from(odd), min_size=1, max_size=2))
    def check(query):
        try:
            selection = Selection.parse(table, query)
            selection.where.as_string()
            with connections.reading() as connection:
                outcomes.add(type(grid.page(connection, selection)))
        except connections.QueryFailed as failure:
            assert failure.error.sqlstate.startswith("22"), "Only a value may be at fault."  # noqa: PT017
        except Refusal:
            outcomes.add(Refusal)

    check()
    assert outcomes == {grid.Page, Refusal}


@pytest.mark.parametrize("key", ["", ', PRIMARY KEY (score, "a:b")'], ids=["no key", "a key"])
def test_addresses_name_their_rows_and_no_others(opened, key):
    connection, table = opened(key)
    rows = [row for n in (1, 2, 3) for row in grid.page(connection, Selection(table), n).rows]

    @settings(max_examples=40)
    @given(st.lists(st.sampled_from(rows), min_size=1, max_size=4, unique_by=id))
    def check(ticked):
        where = addresses.condition(table, [row.address for row in ticked])
        assert grid.count(connection, table, where, None) == len(ticked)
        assert grid.row(connection, table, ticked[0].address).texts == ticked[0].texts

    check()


def test_an_address_without_the_whole_key_is_refused(opened):
    _, table = opened(', PRIMARY KEY (score, "a:b")')
    parts = st.dictionaries(st.sampled_from(["score", "seen", "ctid", "xmin", ""]), TEXTS)

    @given(parts.map(addresses.spell) | st.text('{}[]":,score1\\'))
    def check(address):
        with pytest.raises(Refusal, match="not the address"):
            addresses.condition(table, [address])

    check()
