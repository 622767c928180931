from datetime import date, timedelta

import polars as pl
import pytest

from apps.tables.reading.datetimes import PLAIN_DAY
from apps.tables.reading.values import matches
from tests.tables.reading.tables import column, read, refusal


@pytest.mark.parametrize(
    ("typed", "kind", "stored"),
    [
        (["1", "-42", "9223372036854775807"], "bigint", None),
        (["9223372036854775808"], "numeric", None),
        (["9.80", "0.1234567890123456789012345678901234"], "numeric", None),
        (["0.123", "1.234"], "numeric", None),
        (["1,234.5", "1,234", "1,23,456"], "numeric", ["1234.5", "1234", "123456"]),
        (["1.234,5", "1.234", "1\xa0234"], "numeric", ["1234.5", "1234", "1234"]),
        (["1,234,567", "1,234"], "bigint", ["1234567", "1234"]),
        (["(1.50)", "2-", "\u22123", ".5"], "numeric", ["-1.50", "-2", "-3", "0.5"]),
        (["1.5E+03", "1e-07"], "numeric", ["1500", "0.0000001"]),
        (["$1,200.50", "-$4"], "numeric", ["1200.50", "-4"]),
        (["1", "n/a", "NULL", ""], "bigint", ["1", None, None, None]),
        (["Yes", "no"], "boolean", ["true", "false"]),
        (["FALSO"], "boolean", ["false"]),
        (["31/01/2026", "5.2.2026"], "date", ["2026-01-31", "2026-02-05"]),
        (["2/5/2026", "1/31/26"], "date", ["2026-02-05", "2026-01-31"]),
        (["05/05/2026", "2026/2/5"], "date", ["2026-05-05", "2026-02-05"]),
        (["31-Jan-99", "Feb 5, 2026"], "date", ["1999-01-31", "2026-02-05"]),
        (["1/31/2026 12:05 AM"], "timestamp", ["2026-01-31 00:05:00"]),
        (["3 Mar 2026 10:00:00.5 UTC"], "timestamptz", ["2026-03-03 10:00:00.5+00:00"]),
        (["9:30", "1:05 pm"], "time", ["09:30:00", "13:05:00"]),
    ],
)
def test_values_are_read_as_their_type(typed, kind, stored):
    table = read(column(*typed))
    assert (table.types[-1], table.values) == (kind, stored or typed)


@pytest.mark.parametrize(
    "typed",
    [
        ["12", "007"],
        ["+34600111222"],
        ["12E3"],
        ["192.168.100.200"],
        ["1.2.10"],
        ["$1", "€2"],
        ["12%", "12"],
        ["1.5", "1,5"],
        ["NO", "NO"],
        ["NA", "FR"],
        ["3:45"],
        ["2026-01-01", "2026-02-30"],
        ["13/01/2026", "01/13/2026"],
    ],
)
def test_what_a_type_would_change_stays_text(typed):
    table = read(column(*typed))
    assert (table.types[-1], table.values) == ("text", typed)


def test_postcodes_are_text_even_without_a_leading_zero():
    assert read(column("28001", header="Postal Code")).types[-1] == "text"


@pytest.mark.parametrize(
    ("typed", "option", "settled", "stored"),
    [
        ("05/02/2026", "--date-order", {"date_order": "mdy"}, "2026-05-02"),
        ("26-02-05", "--date-order", {"date_order": "ymd"}, "2026-02-05"),
        ("1.234", "--decimal", {"decimal": ","}, "1234"),
        ("1,234", "--decimal", {"decimal": ","}, "1.234"),
        ("1.234", "--type price=text", {"types": {"price": "text"}}, "1.234"),
    ],
)
def test_an_ambiguous_value_is_refused_until_an_option_settles_it(typed, option, settled, stored):
    content = column(typed, header="Price")
    assert "Line 2, column price" in refusal(content)
    assert option in refusal(content)
    assert read(content, **settled).values == [stored]


def test_other_columns_settle_a_doubt_only_if_they_agree():
    assert read("a;b\n31/01/2026;05/02/2026\n").values == ["2026-02-05"]
    assert "column c" in refusal("a;b;c\n31/01/2026;01/31/2026;05/02/2026\n")


def test_local_times_among_instants_need_a_zone():
    content = column("2026-07-01 12:00", "2026-07-01 12:00+05:30")
    assert "--timezone" in refusal(content)
    stored = ["2026-07-01 10:00:00+00:00", "2026-07-01 12:00:00+05:30"]
    assert read(content, timezone="Europe/Madrid").values == stored


@pytest.mark.parametrize("typed", ["2026-03-29 02:30", "2026-10-25 02:30"])
def test_a_time_that_the_change_of_clocks_skips_or_repeats_is_refused(typed):
    assert "clocks change" in refusal(column(typed), timezone="Europe/Madrid")


def test_a_zone_that_only_this_system_knows_is_refused():
    assert "--timezone" in refusal(column("2026-07-01 12:00"), timezone="Factory")


def test_day_numbers_are_pointed_out_and_converted_on_request():
    content = column("46053", header="due_date")
    assert "--type due_date=date" in read(content).notes
    assert read(content, types={"due_date": "date"}).values[0].startswith("2026-01-31")


@pytest.mark.parametrize(
    ("usual", "odd", "kind", "stored"),
    [
        ("1", "1.5", "numeric", ["1", "1.5"]),
        ("1", "01", "text", ["1", "01"]),
        ("1", "9300000000000000000", "numeric", ["1", "9300000000000000000"]),
        ("1.5", "1,000.5", "numeric", ["1.5", "1000.5"]),
        ("1.234", "1,5", "numeric", ["1234", "1.5"]),
        ("1", '""', "bigint", ["1", None]),
        ("", "7", "bigint", [None, "7"]),
        ("true", "maybe", "text", ["true", "maybe"]),
        ("2024-02-29", "2026-02-29", "text", ["2024-02-29", "2026-02-29"]),
        ("2026-01-01", "2026-01-01 10:00:00", "timestamp", ["2026-01-01", "2026-01-01 10:00:00"]),
        ("05/02/2026", "05/13/2026", "date", ["2026-05-02", "2026-05-13"]),
        ("a", "'=1", "text", ["a", "=1"]),
        ("a", "e\u0301", "text", ["a", "é"]),
    ],
)
def test_one_value_deep_in_the_file_decides(usual, odd, kind, stored, small_blocks):
    table = read(column(*[usual] * 330, odd, *[usual] * 50))
    assert (table.types[-1], [table.values[0], table.values[330]]) == (kind, stored)


def test_a_note_names_the_value_that_kept_a_column_from_being_numbers():
    assert '"about 3" on line 4 is not a number' in read(column(1, 2, "about 3")).notes


def test_the_pattern_for_plain_days_knows_the_calendar():
    real = {str(date(1896, 1, 1) + timedelta(n)) for n in range(76_336)}
    spelled = pl.Series(
        f"{y}-{m:02}-{d:02}" for y in range(1896, 2105) for m in range(14) for d in range(33)
    )
    assert set(spelled.filter(matches(spelled, PLAIN_DAY))) == real


@pytest.mark.parametrize(
    ("header", "typed", "kind", "stored"),
    [
        ("x", ["45.5%", "50%", "100%", "0"], "numeric", ["0.455", "0.5", "1", "0"]),
        ("x", ["-0,5 %", "(12%)", "+3%", "1200%"], "numeric", ["-0.005", "-0.12", "0.03", "12"]),
        ("x", ["EUR 4,50", "1.200,00 EUR"], "numeric", ["4.50", "1200.00"]),
        ("x", ["$1,200", "$3,400"], "bigint", ["1200", "3400"]),
        ("amount", ["10-", "(101)"], "bigint", ["-10", "-101"]),
        ("x", ["10.50-", "(101)"], "numeric", ["-10.50", "-101"]),
        ("size", ["10", "10-"], "text", None),
        ("size", ["10.5", "10.5-"], "text", None),
        ("extension", ["(101)", "(102)"], "text", None),
        ("x", ["1.23457E+15", "4.52019E+15"], "text", None),
        ("x", ["12345", "1,23457E+11"], "text", None),
        ("x", ["1.2345678901234568e+17"], "text", None),
        ("x", ["1.5E+12", "2.5E-03"], "numeric", ["1500000000000", "0.0025"]),
        ("x", ["1", "#DIV/0!", "#¡VALOR!", "--", "Err:502"], "bigint", ["1", *[None] * 4]),
        ("x", ["1", "#####"], "text", None),
        ("x", ["a", "#DIV/0!"], "text", None),
        ("Date", ["20260101", "20260131"], "date", ["2026-01-01", "2026-01-31"]),
        ("created", ["20260101123000"], "timestamp", ["2026-01-01 12:30:00"]),
        ("x", ["20260101T123000Z"], "timestamptz", ["2026-01-01 12:30:00+00:00"]),
        ("order", ["20260101", "20260102"], "bigint", None),
        ("date_id", ["20260101"], "bigint", None),
        (
            "x",
            ["2025-06-20T15:41:12.4447631Z"],
            "timestamptz",
            None,
        ),
        ("x", ["08:00:00", "26:30:00"], "interval", None),
        ("x", ["1 day, 2:00:00", "PT1H30M", "1h 30m", "45m"], "interval", None),
        ("Duration", ["00:03:45"], "interval", None),
        ("Hours", ["26:30", "08:00"], "interval", None),
        ("Duration", ["03:45"], "text", None),
        ("x", ["45:30", "1:02:03"], "text", None),
        ("x", ["5m", "12m"], "text", None),
        ("x", ['="01569"', '"=""94110"""', '=""'], "text", ["01569", "94110", None]),
        ("x", ["'00421", "'77310", "''123", "'90"], "text", ["00421", "77310", "'123", "'90"]),
    ],
)
def test_values_mean_what_a_sheet_shows(header, typed, kind, stored):
    table = read(column(*typed, header=header))
    assert (table.types[-1], table.values) == (kind, stored or typed)


@pytest.mark.parametrize(
    ("typed", "said"),
    [
        (["1.23457E+15"], "last digits"),
        (["10-"], "--type x=bigint"),
        (["2025-06-20T15:41:12.4447631Z"], "seventh decimal"),
        (["1", "#DIV/0!", "#REF!"], '"#DIV/0!" is read as a missing value, like 1 more'),
        (["20260101"], "--type x=date"),
    ],
)
def test_a_note_says_what_was_made_of_a_doubtful_value(typed, said):
    assert said in read(column(*typed)).notes


def test_type_overrules_a_doubt():
    assert read(column("10-", '="12"'), types={"x": "int"}).values == ["-10", "12"]
    assert read(column('="012"'), types={"x": "text"}).values == ["012"]


@pytest.mark.parametrize("odd", ["12%", "(5)", "1.23457E+15", '"=""7"""'])
def test_one_doubtful_value_deep_among_numbers_keeps_them_all_text(odd, small_blocks):
    assert read(column(*["1"] * 330, odd, *["1"] * 50)).types[-1] == "text"


def test_commas_group_thousands_beside_smaller_numbers_in_a_file_of_commas():
    table = read('a,b,c\nx,"6,718","1,158"\ny,822,"2,000"\n')
    assert table.rows == [["x", "6718", "1158"], ["y", "822", "2000"]]


@pytest.mark.parametrize(
    "content", ["a;b\nx;6,718\ny;822\n", 'a,b\nx,"6,718"\ny,1822\nz,5\n', 'a,b\nx,"6,718"\n']
)
def test_commas_that_could_still_be_decimals_are_refused(content):
    assert "--decimal" in refusal(content)
