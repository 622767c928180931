"""Names and values on their way between the engines, with the two servers as the judges."""

from datetime import datetime

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from psycopg import sql

from apps.analytics.clickhouse import connection, loading, queries, tables
from apps.analytics.clickhouse.tables import TableLayout
from apps.analytics.events import EventColumn, EventTable
from apps.analytics.postgres import copy_in, copy_out, select
from apps.core import postgres
from apps.core.actors import OPERATOR
from apps.core.errors import Refusal
from apps.core.surfaces import Account, Database, Role

TEXTS = st.text("\\'`\",;%{}\r\n\t.Nx \ufeffé🙂")
#: ClickHouse's range, and a little on either side.
MOMENTS = st.datetimes(datetime.fromisoformat("1969-12-01"), datetime.fromisoformat("2106-03-01"))
SECONDS = MOMENTS.map(lambda moment: moment.replace(microsecond=0))
BEYOND = st.sampled_from(["infinity", "-infinity", "0044-03-15 BC", "10000-01-01"])
#: For each type, values that take ever wider forms.
VALUES = {
    "text": [TEXTS],
    "bigint": [st.integers(-(2**63), 2**63 - 1)],
    "numeric": [
        st.decimals(-(10**23), 10**23, places=2),
        st.decimals(-9, 9, places=12),
        st.sampled_from(["NaN", "-Infinity", "1e40"]),
    ],
    "float8": [st.floats()],
    "real": [st.floats(width=32, allow_subnormal=False)],
    "boolean": [st.booleans()],
    "date": [MOMENTS.map(datetime.date), st.dates() | BEYOND],
    "timestamp": [SECONDS, MOMENTS, BEYOND],
    "timestamptz": [SECONDS, MOMENTS, BEYOND],
}
TRIP = EventTable("trip", tuple(EventColumn(f"as_{type_}", type_) for type_ in VALUES))


def column_of(kinds):
    texts = (st.none() | kind.map(str) for kind in kinds)
    return st.one_of(st.lists(each, min_size=6, max_size=6) for each in texts)


@pytest.fixture(scope="module")
def engine(clickhouse_server, django_db_setup):
    with connection.connect(django_db_setup, Account.CONSOLE) as client:
        yield client
        tables.drop(client, "trip")


@pytest.fixture(scope="module")
def cursor(django_db_setup):
    zone = {"timezone": "Europe/Amsterdam"}
    with postgres.connect(django_db_setup, Database.CONSOLE, Role.OWNER, **zone) as owner:
        yield owner.cursor()


@settings(max_examples=50)
@given(TEXTS.filter(bool))
def test_clickhouse_reads_a_quoted_name_and_text_as_they_were(engine, text):
    query = f"SELECT {connection.literal(text)} AS {connection.identifier(text)}"
    assert engine.execute(query, with_column_types=True) == ([(text,)], [(text, "String")])


@settings(max_examples=6)
@given(st.lists(st.tuples(*map(column_of, VALUES.values())), min_size=2, max_size=2))
def test_rows_come_back_from_clickhouse_as_they_went(engine, cursor, loads):
    """In two loads, so that the first may have to widen."""
    layout, width = TableLayout.narrowest(TRIP), len(VALUES)
    columns = ", ".join(f"{column.name} {column.type}" for column in TRIP.columns)
    arrays = ", ".join(f"%s::text[]::{type_}[]" for type_ in VALUES)
    with cursor.connection.transaction(force_rollback=True):
        for name in ("sent", "back"):
            cursor.execute(f"CREATE TEMPORARY TABLE {name} (load int, {columns})")
        cursor.execute("ALTER TABLE back DROP load")
        for number, values in enumerate(loads):
            cursor.execute(f"INSERT INTO sent SELECT {number}, * FROM unnest({arrays})", values)
            query = select(TRIP, sql.SQL("sent WHERE load = {}").format(number))
            loading.load(engine, layout, copy_out(cursor, query, width), append=number > 0)
            layout = tables.layouts(engine)[TRIP.name]
        assert copy_in(cursor, sql.Identifier("back"), tables.read(engine, layout)) == 12
        lost = cursor.execute(f"SELECT {', '.join(TRIP.names)} FROM sent EXCEPT ALL TABLE back")
        assert lost.fetchall() == []


@settings(max_examples=40)
@given(st.lists(st.none() | TEXTS, min_size=1, max_size=4))
def test_a_frame_of_one_column_keeps_nulls_empty_texts_and_line_breaks(cursor, texts):
    (frame,) = copy_out(cursor, sql.SQL("SELECT unnest({}::text[])").format(texts), 1)
    assert frame.to_series().to_list() == texts
    with cursor.connection.transaction(force_rollback=True):
        cursor.execute("CREATE TEMPORARY TABLE back (note text)")
        copy_in(cursor, sql.Identifier("back"), [frame])
        assert [note for (note,) in cursor.execute("TABLE back")] == texts


def spellings(letter):
    code = ord(letter)
    ways = [letter, f"\\{letter}", f"\\x{code:x}", f"\\N{letter}", f"\\x{(code + 1) // 16:x}g"]
    return st.sampled_from([letter] * 30 + ways)


@settings(max_examples=50)
@given(st.tuples(*map(spellings, "hasColumnInTable")).map("".join))
@example(r"hasC\x7glumnInTable")
def test_no_spelling_of_the_function_that_reaches_out_gets_through(engine, spelled):
    """The name is only an alias here, so nothing is called."""
    query = f"SELECT 1 AS `{spelled}`"
    _, ((read_as, _),) = engine.execute(query, with_column_types=True)
    if read_as == "hasColumnInTable":
        with pytest.raises(Refusal, match=r"network|hexadecimal"):
            queries.read_clickhouse(query, by=OPERATOR, limit=1, seconds=5)
