import io
import re
import zipfile
from contextlib import suppress
from datetime import date, datetime, time

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.core.errors import Refusal
from apps.tables.reading import sheet_names
from tests.tables.reading.tables import read, refusal


def workbook(edit=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    if edit:
        edit(book.worksheets[0])
    book.save(file := io.BytesIO())
    return file.getvalue()


def test_cells_keep_their_types():
    stamp = datetime.fromisoformat("2026-02-05 10:30:15")
    row = [7, 1.234, 0.1 + 0.2, True, date(2026, 2, 5), stamp, time(9, 30), "007"]
    table = read(workbook(Data=[list("abcdefgh"), row]), "a.xlsx")
    assert " ".join(table.types) == "bigint numeric numeric boolean date timestamp time text"
    assert table.rows == [
        ["7", "1.234", "0.3", "true", "2026-02-05", str(stamp), "09:30:00", "007"]
    ]


def test_a_table_below_a_title_and_off_the_edge_keeps_its_row_numbers():
    rows = [
        [],
        [None, "Leads"],
        [],
        [None, "Name", "Seats"],
        [None, " Ana ", 3],
        [],
        [None, "L", 4],
    ]
    table = read(workbook(Data=rows), "no suffix")
    assert (table.names, table.lines) == (["name", "seats"], [5, 7])
    assert table.rows == [["Ana", "3"], ["L", "4"]]


def test_the_first_sheet_with_a_table_is_read_unless_another_is_named():
    content = workbook(Cover=[["Read me"]], Leads=[["a", "b"], [1, 2]], Deals=[["c", "d"], [3, 4]])
    table = read(content)
    assert table.names == ["a", "b"]
    assert sheet_names(io.BytesIO(content), "book.xlsx") == ["Cover", "Leads", "Deals"]
    assert "--sheet" in table.notes
    assert read(content, sheet="deals").names == ["c", "d"]
    assert '"Cover", "Leads", "Deals"' in refusal(content, sheet="Other")


@pytest.mark.parametrize(("code", "shown"), [("00000", "01569"), (r"000\-000", "001-569")])
def test_zeros_that_a_format_adds_are_kept(code, shown):
    def pad(sheet):
        sheet["C3"].number_format = code

    assert read(workbook(pad, Data=[[], [None, "n", "x"], [None, "a", 1569]])).values == [shown]


def test_a_long_integer_keeps_the_digits_that_the_file_has():
    def store(sheet):
        sheet["B2"].data_type = "n"

    content = workbook(store, Data=[["n", "id"], ["a", "1161380288898609914"]])
    assert read(content).values == ["1161380288898609914"]


def test_an_error_cell_is_not_taken_for_an_empty_one():
    table = read(workbook(Data=[["n", "x"], ["a", 1], ["b", 2], ["c", "#DIV/0!"]]))
    assert table.values == ["1", "2", None]
    assert '"#DIV/0!" is read as a missing value' in table.notes


def test_a_formula_with_no_result_is_refused():
    assert "Cell B2" in refusal(workbook(Data=[["n", "x"], ["a", "=1+1"]]))


def test_a_decimal_comma_in_typed_cells_does_not_change_stored_numbers():
    content = workbook(Data=[["n", "x"], ["a", 1.234], ["b", "1.234,5"]])
    assert read(content, decimal=",").values == ["1.234", "1234.5"]


def test_a_stray_cell_in_the_far_corner_is_refused_before_the_sheet_is_loaded():
    def stray(sheet):
        sheet["XFD5000"] = "x"

    assert "which is the limit" in refusal(workbook(stray, Data=[["n", "x"], ["a", 1]]))


def test_a_damaged_workbook_is_refused():
    content = workbook(Data=[["n", "x"]])
    cut_short, no_styles = content[:-100], content.replace(b"xl/styles.xml", b"xl/stolen.xml")
    encrypted = re.sub(b"(?s)(PK\x01\x02....).", b"\\1\x01", content)
    misplaced = content[:-4] + b"\xff" + content[-3:]

    for damaged in (cut_short, no_styles, encrypted, misplaced):
        assert "damaged" in refusal(damaged, "a.xlsx")


SHEET = "xl/worksheets/sheet1.xml"


def rewritten(content, edit, part=SHEET):
    """The workbook, with the XML of one part as `edit` returns it."""
    with (
        zipfile.ZipFile(io.BytesIO(content)) as old,
        zipfile.ZipFile(out := io.BytesIO(), "w") as new,
    ):
        for name in old.namelist():
            new.writestr(name, edit(old.read(name).decode()) if name == part else old.read(name))
    return out.getvalue()


def test_cells_that_do_not_say_where_they_lie_are_counted():
    def pad(sheet):
        sheet["B2"].number_format = sheet["A3"].number_format = "000"

    content = workbook(pad, Data=[["n", "x"], ["#REF!", 1], [None, date(2026, 2, 5)]])
    table = read(rewritten(content, lambda xml: re.sub(r' r="\w+"', "", xml)), header_line=1)
    assert table.rows == [["#REF!", "001"], [None, "2026-02-05"]]


#: A cell's value, its number format, and the text that a spreadsheet shows for it.
CELLS = st.one_of(
    st.integers(1, 10**6).map(lambda n: (n, "General", str(n))),
    st.integers(0, 10**6).map(lambda n: (n, "00000", f"{n:05}")),
    st.integers(10**15, 10**20).map(lambda n: (str(n), "0", str(n))),
    st.sampled_from(["#DIV/0!", "#REF!", "a<c>&", 't="e"']).map(lambda text: (text, "@", text)),
)
#: The same XML as other programs write it.
WRITERS = [
    lambda xml: xml,
    lambda xml: re.sub(r"<(/?)(?=\w)", r"<\1x:", xml).replace("xmlns=", "xmlns:x="),
    lambda xml: re.sub(r"(?=<(c|v|/c|row)\b)", "\n  ", xml),
    lambda xml: re.sub(r'<c (r="\w+")([^>]*)>', r"<c\2 \1>", xml),
    lambda xml: re.sub(r' (\w)="(\w+)"(?=[^<]*>)(?!<)', r" \1='\2'", xml),
]


@settings(max_examples=15)
@given(st.lists(CELLS, min_size=1, max_size=6), st.integers(1, 30), st.sampled_from(WRITERS))
def test_cells_read_as_a_spreadsheet_shows_them_wherever_they_lie(cells, left, writer):
    def fill(sheet):
        for line, (value, code, _) in enumerate([("x", "@", ""), *cells], start=2):
            sheet.cell(line, left, "n")
            cell = sheet.cell(line, left + 1, value)
            cell.number_format = code
            cell.data_type = "n" if code == "0" else cell.data_type

    table = read(rewritten(workbook(fill, Data=[]), writer), header_line=2, types={"x": "text"})
    assert table.values == [shown for *_, shown in cells]


SOUND = workbook(Data=[["n", "x"], ["a", 1.5], ["#N/A", date(2026, 2, 5)]])
PARTS = [SHEET, SHEET, "xl/workbook.xml", "xl/styles.xml", "xl/_rels/workbook.xml.rels"]


@settings(max_examples=40)
@given(
    st.sampled_from(PARTS),
    st.integers(0, 200),
    st.sampled_from(["", "0", "-1", "1e99", "A0", "ZZZZ9", "9" * 12, "s", "e", "d", "<", "&"]),
)
def test_a_workbook_with_any_value_spoiled_is_read_or_refused(part, place, junk):
    def spoil(xml):
        values = list(re.finditer(r'(?<==")[^"]*|(?<=<v>)[^<]*', xml))
        start, end = values[place % len(values)].span()
        return xml[:start] + junk + xml[end:]

    with suppress(Refusal):
        assert read(rewritten(SOUND, spoil, part)).names


@settings(max_examples=80)
@given(st.integers(0, 8), st.integers(0, 60), st.sampled_from([1, 32, 255]))
def test_a_workbook_with_a_spoiled_directory_is_refused_or_gives_the_same_rows(part, offset, bits):
    entries = [found.start() for found in re.finditer(b"PK\x01\x02|PK\x05\x06", SOUND)]
    place = min(entries[-1 - part] + offset, len(SOUND) - 1)
    spoiled = SOUND[:place] + bytes([SOUND[place] ^ bits]) + SOUND[place + 1 :]

    with suppress(Refusal):
        assert read(spoiled).rows == [["a", "1.5"], ["#N/A", "2026-02-05"]]
