"""Properties of what a query string or a checkbox can say about a table's rows."""

from contextlib import contextmanager
from decimal import Decimal
from urllib.parse import urlencode

import psycopg
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.core.actors import OPERATOR
from apps.core.errors import Refusal
from apps.core.text import fold
from apps.tables import connections, queries
from apps.tables.masks import pool
from apps.tables.names import TableName
from apps.tables.rows import grid
from apps.tables.rows.selection import RowSelection, format_address, parse_address

PIECES = ["a", "B", "%", "_", "'", '"', "\\", "{}", "%s", ",", "é", "z\nz"]
TEXTS = st.lists(st.sampled_from(PIECES), min_size=1, max_size=2).map("".join)
SCORES = st.decimals(-2, 12, places=3)
ROWS = [(a + b, Decimal(n % 40) / 4) for n, a in enumerate(PIECES) for b in PIECES]
NAME = TableName("crm", "t")


def ask(query):
    return grid.read_rows(NAME, RowSelection.parse(urlencode(query)), len(ROWS), by=OPERATOR)


@pytest.fixture
def opened(run, agent_sql, monkeypatch):
    """`opened(key)` makes a table of ROWS with that key. All examples share one connection."""

    def make(key=""):
        run(f'CREATE TABLE crm.t ("a:b" text, score numeric(4, 2), seen timestamp {key})')
        with agent_sql.cursor().copy('COPY crm.t ("a:b", score) FROM STDIN') as copy:
            for row in ROWS:
                copy.write_row(row)
        table = queries.describe_table(NAME, by=OPERATOR)

        @contextmanager
        def shared(name, by, with_links):
            with connection.transaction():
                yield connection, table

        monkeypatch.setattr(pool, "table", shared)
        return table

    with connections.reading() as connection:
        yield make


def test_filters_find_the_rows_that_python_finds(opened):
    opened()

    @given(st.sampled_from(["is", "contains"]), TEXTS, SCORES, st.sampled_from(["from", "to"]))
    def check(test, text, bound, side):
        expected = [
            name
            for name, score in ROWS
            if (name == text if test == "is" else fold(text) in fold(name))
            and (score >= bound if side == "from" else score <= bound)
        ]
        page = ask({f"{test}:a:b": text, f"{side}:score": str(bound)})
        assert [row.texts["a:b"] for row in page.rows] == expected

    check()


def test_any_query_string_gives_a_page_or_a_refusal(opened):
    opened()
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
            outcomes.add(type(ask(query)))
        except psycopg.Error as error:
            assert error.sqlstate.startswith("22"), "Only a value may be at fault."  # noqa: PT017
        except Refusal:
            outcomes.add(Refusal)

    check()
    assert outcomes == {grid.RowPage, Refusal}


@pytest.mark.parametrize("key", ["", ', PRIMARY KEY (score, "a:b")'], ids=["no key", "a key"])
def test_addresses_name_their_rows_and_no_others(opened, key):
    opened(key)
    rows = ask({}).rows

    @settings(max_examples=40)
    @given(st.lists(st.sampled_from(rows), min_size=1, max_size=4, unique_by=id))
    def check(ticked):
        selection = RowSelection(addresses=[row.address for row in ticked])
        found = grid.read_rows(NAME, selection, by=OPERATOR).rows
        assert sorted(row.address for row in found) == sorted(row.address for row in ticked)
        assert grid.read_row(NAME, ticked[0].address, by=OPERATOR).texts == ticked[0].texts

    check()


def test_an_address_without_the_whole_key_is_refused(opened):
    table = opened(', PRIMARY KEY (score, "a:b")')
    parts = st.dictionaries(st.sampled_from(["score", "seen", "ctid", "xmin", ""]), TEXTS)

    @given(parts.map(format_address) | st.text('{}[]":,score1\\'))
    def check(address):
        with pytest.raises(Refusal, match="not the address"):
            parse_address(table, address)

    check()
