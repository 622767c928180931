import csv
import io
import itertools
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.core.errors import Refusal
from apps.tables.reading import limits
from apps.tables.reading.formats.delimited import Dialect
from tests.strategies import made_of
from tests.tables.reading.tables import read, refusal

CLEAN = "name,seats\nJosé,3\nLuc,4\n"


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "|"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n\n"),
        CLEAN.replace("é", "e\u0301"),
        CLEAN.rstrip(),
        CLEAN + ",\n  \n\x1a",
        "name,seats\nJosé,3,\nLuc,4,\n",
        "name,seats,\nJosé,3\nLuc,4\n",
        '"name","seats"\n"José","3"\n"",""\n"Luc", "4"\n',
        "sep=;\n" + CLEAN.replace(",", ";"),
        "Leads\nExported 2026-03-02\n\n" + CLEAN,
        "Leads,\n" + CLEAN,
        "# Source: the CRM, by hand\n" + CLEAN,
        "Account:,123\nPeriod:,May\n\n" + CLEAN,
        "Leads, 2026\n" + CLEAN.replace(",", ";"),
        CLEAN + "Total,7\n",
        *(CLEAN.encode(e) for e in ("utf-8-sig", "cp1252", "utf-16", "utf-16-le", "utf-16-be")),
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_table(content):
    table = read(content)
    assert (table.names, table.types) == (["name", "seats"], ["text", "bigint"])
    assert table.rows == [["José", "3"], ["Luc", "4"]]


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("Doe, Jo,5", "Line 4 has 3 values"),
        ("Doe, Jo,", "Line 4 has 3 values"),
        ("Doe", "Line 4 has 1 value"),
        ('"Doe,5', "Line 4 opens a quote"),
        ('"Doe,5\n"Roe",6', "Line 4 opens a quote"),
        ("Doe\0,5", "Line 4 has a NUL"),
    ],
)
def test_a_bad_row_is_refused_by_line_and_reason(row, reason):
    assert reason in refusal(f"{CLEAN}{row}\nEve,7\n")


def test_rows_that_are_all_too_long_do_not_turn_the_header_into_a_title():
    assert "Line 2 has 3 values" in refusal("name,amount\nAna,1,5\nLuc,2,5\n")


def test_quotes_inside_a_bare_value_are_part_of_it():
    table = read('n\tname\n1\t5" nail\n2\t"Weird Al" Y\n3\t6" nail\n')
    assert table.values == ['5" nail', '"Weird Al" Y', '6" nail']


def test_commas_in_values_of_several_lines_do_not_outvote_the_delimiter():
    address = "1, Main St\nFlat 2, rear\nLund, SE"
    assert read(f'name;address\nAna;"{address}"\nLuc;"{address}"\n').values == [address] * 2


def test_quotes_keep_spaces_and_tell_empty_text_from_null():
    assert read('n,x\n1," a "\n2,""\n3,\n').values == [" a ", "", None]


def test_a_file_that_quotes_everything_means_null_by_empty_quotes():
    assert read('"n","x"\n"1","a"\n"2",""\n').values == ["a", None]


@pytest.mark.parametrize(
    ("content", "values"),
    [("amount\n1,5\n2,5\n", ["1.5", "2.5"]), ("name\nDoe, Jo\nRoe, Al\n", ["Doe, Jo", "Roe, Al"])],
)
def test_commas_in_a_single_column_do_not_split_it(content, values):
    assert read(content).rows == [[value] for value in values]


@pytest.mark.parametrize("content", ["x\n\\.\nb\n", "x,\n\\.,\nb,\n"])
def test_the_end_marker_of_copy_is_sent_in_quotes(content):
    assert read(content).copied.startswith(b'"\\."\n')


def test_a_first_value_that_looks_like_compressed_data_is_text():
    assert read("a,b\nx^,1\n").rows == [["x^", "1"]]


def test_any_delimiter_can_be_named():
    assert read("a.b\nx,y.2\n", delimiter=".").rows == [["x,y", "2"]]


def test_a_row_called_total_stays_unless_it_is_the_sum():
    assert read("name,wells\nShell,1\nBP,2\nTotal,7\n").values == ["1", "2", "7"]


def test_lines_count_titles_blank_rows_and_breaks_inside_values():
    assert read('Leads\n\nn,x\n1,"a\nb"\n\n2,c\n3,d\n').lines == [4, 7, 8]


@pytest.mark.parametrize(("encoding", "word"), [("cp1251", "Иван Петров"), ("gbk", "北京")])
def test_other_alphabets_need_their_encoding_named_once(encoding, word):
    content = f"n,x\n1,{word}\n2,{word}\n".encode(encoding)
    assert "--encoding" in refusal(content)
    table = read(content, encoding=encoding)
    assert table.values == [word] * 2
    for again in (content, content.decode(encoding).encode()):
        assert read(again, remembered=table.dataset.settings).values == [word] * 2


def test_a_table_of_prices_in_windows_1252_is_read_and_the_note_shows_a_word():
    table = read("a;b;c\nJosé;5,00 €;6,50 €\n".encode("cp1252") + b"x;1,00 \x80;2,00 \x80\n" * 200)
    assert table.rows[0] == ["José", "5.00", "6.50"]
    assert 'Read as Windows-1252, which gives "José"' in table.notes


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le", "utf-16-be"])
def test_the_sample_for_the_encoding_never_ends_inside_a_character(encoding, small_blocks):
    for shift in range(4):
        content = f"name,{'x' * (shift + 1)}\n" + "Anabel,José\N{EGG}\n" * 80
        assert set(read(content.encode(encoding)).values) == {"José\N{EGG}"}


def test_the_encoding_is_found_however_late_the_first_accent_is(small_blocks):
    assert read(b"n,x\n" + b"1,a\n" * 500 + b"2,Zo\xeb\n").values[-1] == "Zoë"


def test_a_late_byte_of_another_encoding_is_refused_by_line(small_blocks):
    assert "Line 504 " in refusal(CLEAN.encode() + b"a,1\n" * 500 + b"Zo\xeb,5\n")


def test_a_quote_that_never_closes_is_refused_at_the_size_limit(small_blocks, monkeypatch):
    monkeypatch.setattr(limits, "ROW_BYTES", 1000)
    assert "Line 4 opens a quote" in refusal(CLEAN + '"' + "a,1\n" * 1000 + '",1\n')


PIECES = ["a", "é", "東", " ", ",", ";", "|", '"', "\n", "\r\n", "\\", "\t"]


def written(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue()


def test_what_the_csv_module_writes_comes_back_across_blocks(small_blocks):
    @settings(max_examples=8)
    @given(
        st.lists(made_of(*PIECES, most=9), min_size=2, max_size=12),
        st.sampled_from(",;\t|"),
        st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    )
    def check(texts, delimiter, quoting):
        cells = itertools.cycle(f"x{text}x" for text in texts)
        rows = [[str(n), next(cells), next(cells)] for n in range(40)]
        content = written([["n", "a", "b"], *rows], delimiter=delimiter, quoting=quoting)
        assert read(content, encoding="utf-8").rows == rows

    check()


@settings(max_examples=60)
@given(st.lists(made_of(*PIECES[:7], '"', '""', most=3), min_size=1, max_size=3))
def test_a_row_that_is_sent_to_copy_as_it_is_means_the_same_there(fields):
    dialect, line = Dialect(","), ",".join(fields) + "\n"
    if re.fullmatch(dialect.tidy_row(len(fields), one_line=True), line):
        ours = [cell or "" for cell in dialect.split(line, 1)]
        assert ours == (next(csv.reader([line])) or [""])


@settings(max_examples=60)
@given(
    st.lists(made_of(*PIECES, "1", "n,x", '""', "\r", "#", "\x1f", "\\.", most=5), max_size=5),
    st.sampled_from([{}, {}, {"header_line": 0}, {"header_line": 2}, {"delimiter": " "}]),
)
def test_any_text_is_refused_or_gives_rows_in_the_order_of_their_lines(lines, options):
    try:
        table = read("\n".join(lines), **options)
    except Refusal:
        return
    assert table.lines == sorted(set(table.lines))
    assert {len(row) for row in table.rows} <= {len(table.names)}
