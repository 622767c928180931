import io
from datetime import date, datetime, time

import openpyxl
import pytest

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
    assert (table.names, table.dataset.sheets) == (["a", "b"], ["Cover", "Leads", "Deals"])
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
    assert table.values == ["1", "2", "#DIV/0!"]
    assert "line 4" in table.notes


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
    assert "damaged" in refusal(workbook(Data=[["n", "x"]])[:-100], "a.xlsx")
