"""What a table brings to its next file: its types, and how the last one was read."""

import pytest

from apps.tables.reading import ReadOptions
from apps.tables.reading.dataset import UnreadableFile
from tests.tables.reading.tables import column, read, refusal


@pytest.mark.parametrize(
    ("kind", "typed", "wider", "stored"),
    [
        ("bigint", "100.50", "numeric", "100.50"),
        ("smallint", "40000", "integer", "40000"),
        ("integer", "45.5%", "numeric", "0.455"),
        ("numeric(4,2)", "100.25", "numeric", "100.25"),
        ("bigint", "00421", "text", "00421"),
        ("bigint", "10-", "text", "10-"),
        ("bigint", "1.23457E+15", "text", "1.23457E+15"),
        ("boolean", "Pending", "text", "Pending"),
        ("date", "2026-01-31 10:00", "timestamp", "2026-01-31 10:00"),
        ("character varying(2)", "abc", "text", "abc"),
    ],
)
def test_a_column_is_widened_only_on_request_and_no_further_than_needed(kind, typed, wider, stored):
    with pytest.raises(UnreadableFile, match=f"--widen to make x {wider}") as caught:
        read(column(typed), existing={"x": kind})
    assert (caught.value.code, caught.value.field) == ("too_narrow", "widen")
    table = read(column(typed), existing={"x": kind}, widen=True)
    assert (table.types[-1], table.dataset.columns[-1].widens) == (wider, kind)
    assert table.values == [stored]


def test_a_column_that_fits_is_not_widened():
    assert (
        read(column("1"), existing={"x": "integer"}, widen=True).dataset.columns[1].widens is None
    )


def test_a_missing_zone_is_not_mended_by_widening():
    existing = {"x": "timestamp with time zone"}
    assert "--timezone" in refusal(column("2026-01-31 10:00"), existing=existing, widen=True)


def test_asking_for_text_never_stores_a_number():
    table = {"existing": {"x": "bigint"}, "types": {"x": "text"}}
    assert "--widen" in refusal(column("00421"), **table)
    assert read(column("00421"), **table, widen=True).values == ["00421"]


def test_what_one_file_showed_settles_the_next_but_does_not_overrule_it():
    settings = read("day;paid\n31/01/2026;1,5\n").dataset.settings
    doubtful = read("day;paid\n05/02/2026;1,250\n", remembered=settings)
    assert doubtful.rows == [["2026-02-05", "1.250"]]
    assert doubtful.dataset.settings == settings
    clear = read("day;paid\n01/31/2026;1.5\n05/02/2026;1,250\n", remembered=settings)
    assert clear.rows[1] == ["2026-05-02", "1250"]


def test_a_decimal_comma_that_is_remembered_is_not_taken_for_thousands():
    content = 'n,x\na,"6,718"\nb,822\n'
    assert read(content, remembered=ReadOptions(decimal=",")).values == ["6.718", "822"]


def test_choices_for_columns_are_remembered_even_past_a_file_that_lacks_them():
    choices = {"rename": {"Zip": "Post Code"}, "skip": ("junk",), "types": {"post_code": "text"}}
    first = read("n,Zip,junk\na,1.50,x\n", **choices)
    between = read("n\nb\n", remembered=first.dataset.settings)
    third = read("junk,Zip,n\nx,2.50,c\n", remembered=between.dataset.settings)
    assert (first.names, first.rows) == (["n", "post_code"], [["a", "1.50"]])
    assert (third.names, third.types) == (["post_code", "n"], ["text", "text"])
    wanted = read("n,junk\na,x\n", remembered=third.dataset.settings, rename={"junk": "junk"})
    assert wanted.names == ["n", "junk"]


def test_a_remembered_type_yields_to_a_column_that_was_altered_since():
    settings = read(column("1"), types={"x": "text"}).dataset.settings
    assert read(column("2"), existing={"x": "bigint"}, remembered=settings).values == ["2"]


def test_two_columns_cannot_get_one_name_and_the_refusal_lists_the_columns():
    with pytest.raises(UnreadableFile, match="would all be b") as caught:
        read("A,b\n1,2\n", rename={"a": "b"})
    assert caught.value.headers == [("A", "a"), ("b", "b")]


def test_a_renamed_column_is_still_judged_by_its_header():
    table = read("name,salary\nAna,52000\n", rename={"salary": "points"})
    assert table.dataset.columns[1].looks_like
