import pytest
from hypothesis import given
from hypothesis import strategies as st

from apps.core.errors import Refusal
from apps.tables.names import ColumnName, TableName, parse_app

PIECES = ["a", "B", "é", "É", "ß", "東", "_", "$", "1", " ", ".", '"', "%s", "\n", "'"]
NAMES = st.lists(st.sampled_from(PIECES), min_size=1, max_size=8).map("".join)
WORDS = st.lists(st.sampled_from(PIECES[:9]), min_size=1, max_size=4).map("".join)
ODD = st.sampled_from(["", "\0", '"\udce9"', "pg_x", "PUBLIC", "é" * 32, '"a', '"a"b'])
#: A part as people type it: plain or quoted, or wrong.
TYPED = WORDS | NAMES.map(lambda name: '"' + name.replace('"', '""') + '"') | NAMES | ODD


@given(NAMES, NAMES, NAMES)
def test_a_name_is_read_back_as_it_is_spelled(app, table, column):
    name = ColumnName(TableName(app, table), column)

    assert ColumnName.parse(str(name)) == name
    assert TableName.parse(str(name.table)) == name.table


def test_typed_text_is_refused_or_names_what_it_does_in_sql(agent_sql):
    understood = []

    @given(TYPED, TYPED)
    def check(app, table):
        text = f"{app}.{table}"
        try:
            name = TableName.parse(text)
        except Refusal:
            return
        understood.append(name)
        parts = agent_sql.execute("SELECT parse_ident(%s)", [text]).fetchone()[0]
        assert parts == [name.app, name.name]

    check()
    assert len(understood) > 10


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("Public", "reserved"),
        ("bulkhead_trash_1", "reserved"),
        ("é" * 32, "63 bytes"),
        ('"\udce9"', "not a name"),
    ],
    ids=ascii,
)
def test_what_cannot_be_an_app_is_refused(text, reason):
    with pytest.raises(Refusal, match=reason):
        parse_app(text)
