import pytest
from hypothesis import given
from hypothesis import strategies as st

from apps.tables.names import ColumnName
from apps.tables.reading.columns import SYSTEM_COLUMNS, name_columns
from tests.strategies import made_of
from tests.tables.reading.tables import read, refusal


@pytest.mark.parametrize(
    ("content", "names"),
    [
        (",name\n0,Ana\n1,Luc\n", ["column_1", "name"]),
        ("name,\nAna,3\nLuc,4\n", ["name", "column_2"]),
        ("name,,city\nAna,x,Paris\nLuc,y,Rome\n", ["name", "column_2", "city"]),
        ("#,name\n1,Ana\n2,Luc\n", ["number", "name"]),
        ("name,qty\nAna,unknown\nLuc,3\n", ["name", "qty"]),
        ("item,2025,2026\nNails,1,2\nBolts,3,4\n", ["item", "c_2025", "c_2026"]),
        ("Leads, by city\n\nname,city,land\nAna,Paris,FR\nLuc,Rome,IT\n", ["name", "city", "land"]),
    ],
)
def test_an_unusual_header_costs_no_row(content, names):
    table = read(content)
    assert (table.names, len(table.rows)) == (names, 2)


@pytest.mark.parametrize(
    "content",
    [
        "1,Ana\n2,Luc\n",
        "Ana,ana@example.test\nLuc,luc@example.test\n",
        "Who,,Sales\nname,city,amount\nAna,Paris,3\n",
        "name,\nAna,Paris\nLuc,Rome\n",
        "Leads\nemail\nana@example.test\n",
        "Leads\nExported today\n\nname\nAna\n",
    ],
)
def test_a_doubtful_header_is_refused_with_the_option_that_settles_it(content):
    assert "--header-line" in refusal(content)


def test_the_header_line_can_be_named_or_absent():
    assert read("Who,,Sales\nname,city,amount\nAna,Paris,3\n", header_line=2).values == ["3"]
    assert read("1,Ana\n2,Luc\n", header_line=0).rows == [["1", "Ana"], ["2", "Luc"]]


def test_skipped_titles_are_reported():
    assert "Took line 3 as the header" in read("Leads\n\nname,seats\nAna,3\n").notes


def test_a_header_alone_gives_an_empty_table():
    table = read("name,seats\n")
    assert (table.names, table.rows) == (["name", "seats"], [])


def test_names_are_lower_snake_case():
    headers = ["Order ID", "shipVia", "HTTPCode", " Año (€) ", "Driver's", "xmin", "名前"]
    names = ["order_id", "ship_via", "http_code", "año", "drivers", "c_xmin", "名前"]
    assert name_columns(headers) == names


def test_a_repeated_header_never_takes_the_name_of_another_column():
    assert name_columns(["a", "A", "a_2"]) == ["a", "a_3", "a_2"]


@pytest.mark.parametrize("headers", [["Margin", "Margin %"], ["é" * 40 + "a", "é" * 40 + "b"]])
def test_similar_headers_keep_their_names_in_any_order(headers):
    names = name_columns(headers)
    assert names == name_columns(headers[::-1])[::-1]
    assert len(set(names)) == 2
    assert max(len(name.encode()) for name in names) <= 63


def test_a_header_that_is_exactly_an_existing_column_finds_it():
    assert read("ShipVia,Unit Price\n1,2\n", existing={"ShipVia": "text"}).names[0] == "ShipVia"


PIECES = ["a", "B", "_2", " ", "%", "é" * 16, "İ", "ß", "½", "\u0301", "नाम", "xmin", "column", "'"]


@given(st.lists(made_of(*PIECES, most=4), max_size=6))
def test_any_headers_give_distinct_names_that_an_export_keeps(headers):
    names = name_columns(headers)

    assert len(set(names) - SYSTEM_COLUMNS) == len(headers)
    assert [ColumnName.parse(f'crm.t."{name}"').name for name in names] == names
    assert name_columns(names, existing=names) == name_columns(headers, existing=names) == names
