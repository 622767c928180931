"""A cell means what the sheet shows, in XLSX, XLS and ODS."""

import io
import zipfile
from datetime import date, datetime, time, timedelta
from pathlib import Path

import pytest
import xlsxwriter
import xlwt

from apps.tables.reading import limits, sheet_names
from apps.tables.reading.formats.cells import NumberFormat
from tests.tables.reading.tables import read, refusal
from tests.tables.reading.test_workbook import rewritten, workbook

FILES = Path(__file__).parent / "files"


def xlsx(rows, formats=None, merges=(), **options):
    """A row's formula may be given with its result, as a pair."""
    book = xlsxwriter.Workbook(file := io.BytesIO(), {"in_memory": True, **options})
    sheet = book.add_worksheet()
    for cells in merges:
        sheet.merge_range(cells, None)
    for line, row in enumerate(rows):
        for column, value in enumerate(row):
            style = book.add_format({"num_format": (formats or {}).get(column, "General")})
            value, *result = value if isinstance(value, tuple) else [value]
            sheet.write(line, column, value, style, *result)
    book.close()
    return file.getvalue()


@pytest.mark.parametrize(
    ("code", "number", "spelled"),
    [
        ("00000", 0, "00000"),
        ("00000", 1234567, "1234567"),
        (r"00000\-0000", 15690042, "01569-0042"),
        (r"000\-00\-0000", 78051120, "078-05-1120"),
        (r"[<=99999]00000;00000\-0000", 1569, "01569"),
        (r"[<=9999999]###\-####;\(###\)\ ###\-####", 5550100, "555-0100"),
        (r"[<=9999999]###\-####;\(###\)\ ###\-####", 2125550100, "(212) 555-0100"),
        ('0#" "##" "##" "##" "##', 612345678, "06 12 34 56 78"),
        (r"0#\.##\.##\.##\.##", 612345678, "06.12.34.56.78"),
        (r"000\.000\.000\-00", 12345678909, "123.456.789-09"),
        ('"C-"0000', 1234, "C-1234"),
        ('"INV "0', 7, "INV 7"),
        ('"#"General', 7, "#7"),
        ('"0"0', 612345678, "0612345678"),
        (r"\+0", 34600111222, "+34600111222"),
        ('0"/2026"', 7, "7/2026"),
        ('[Blue]"C-"000_);"none"', 7, "C-007"),
        ('"Yes";"Yes";"No"', 0, "No"),
        ("00000", 1569.5, "1569.5"),
        ("0.00", 100, "100.00"),
        ("0.00", 1.005, "1.005"),
        ("0.0#", 2, "2.0"),
        ("#,##0.00;[Red](#,##0.00)", -1200.5, "-1200.50"),
        ('_("$"* #,##0.00_);_("$"* (#,##0.00);_("$"* "-"??_);_(@_)', 0, "0.00"),
        ("[$€-407] 0", 5, "5"),
        ('"$"0', 5, "5"),
        ('"CHF "0', 5, "5"),
        ('"Rs. "0', 5, "5"),
        ('0" kg"', 5, "5"),
        ('00" days"', 5, "5"),
        ("0.0 days", 5, "5.0"),
        ("Standard", 5, "5"),
        ("G/通用格式", 5, "5"),
        ('0" m2"', 5, "5"),
        ('0".-"', 5, "5"),
        (r"#\ ##0", 1234567, "1234567"),
        ("+0;-0", 5, "5"),
        ('0;-0;"none"', 0, "0"),
        ('0.0,,"M"', 1234567, "1234567"),
        ("0.00E+00", 1500, "1500"),
        ("# ?/?", 2, "2"),
        (";;;", 5, "5"),
        ("0.00%", 0.5, "0.5"),
        ("General", -0.0, "0"),
        ("General", 1.23457e20, "1.23457E+20"),
        ("[h]:mm", -0.0625, "-01:30:00"),
        ("mm:ss.0", 0.001, "00:01:26.400000"),
        ("h:mm AM/PM", 0.75, "18:00:00"),
        ("h:mm", 46053.5, "2026-01-31 12:00:00"),
        ("[$-409]mmmm;@", 46053, "2026-01-31"),
        ("d/m/yy", 46053.5, "2026-01-31 12:00:00"),
        ("d/m/yy", 1, "1900-01-01"),
        ("d/m/yy", -5, "1899-12-25"),
        ("d/m/yy h:mm", 46053.99999999999, "2026-02-01 00:00:00"),
    ],
)
def test_a_format_adds_to_a_code_and_never_rounds_an_amount(code, number, spelled):
    assert NumberFormat(code).spell(number) == spelled


@pytest.mark.parametrize("name", ["shown.xlsx", "shown.xls", "shown.ods", "shown.csv"])
def test_a_sheet_gives_one_table_in_each_format_that_libreoffice_saves_it_in(name):
    table = read((FILES / name).read_bytes(), name)
    assert dict(zip(table.names, table.types, strict=True)) == {
        **dict.fromkeys(["region", "tel", "zip", "code"], "text"),
        **dict.fromkeys(["price", "share", "ratio"], "numeric"),
        **{"worked": "interval", "day": "date", "nothing": "bigint"},
    }
    assert [row[1:] for row in table.rows] == [
        ["06 12 34 56 78", "01569", "C-0042", "100.00", "1", None, "37:30:00", "2026-01-31", "0"],
        ["01 98 76 54 32", "94110", "C-1234", "1200.50", "0", "0.5", "08:00:00", "2026-02-01", "0"],
    ]
    assert table.rows[1][0] == (None if name.endswith("csv") else "North")


@pytest.mark.parametrize("name", ["shown.xlsx", "shown.xls", "shown.ods"])
def test_hidden_and_empty_sheets_are_not_listed(name):
    with (FILES / name).open("rb") as file:
        assert sheet_names(file, "any name") == ["Data"]


@pytest.mark.parametrize("name", ["shown.xls", "shown.ods"])
def test_a_workbook_that_was_cut_short_is_refused(name):
    content = (FILES / name).read_bytes()
    for size in range(100, len(content) - 512, 700):
        assert "damaged" in refusal(content[:size], name)


def test_dates_may_count_from_1904():
    stamp = datetime.fromisoformat("2026-01-31 10:30")
    rows = [list("abc"), [date(2026, 1, 31), stamp, time(9)]]
    table = read(xlsx(rows, {0: 14, 1: 22, 2: 20}, date_1904=True))
    assert table.rows == [["2026-01-31", "2026-01-31 10:30:00", "09:00:00"]]


def test_short_durations_are_not_times_of_day():
    rows = [["n", "x"], ["a", timedelta(hours=8)], ["b", ("=1/0", "#DIV/0!")]]
    table = read(xlsx(rows, {1: "[h]:mm"}))
    assert (table.types[1], table.values) == ("interval", ["08:00:00", None])


def test_a_format_adds_to_text_too():
    assert read(xlsx([["n", "x"], ["a", "42"]], {1: '"C-"@'})).values == ["C-42"]


@pytest.mark.parametrize("formula", ["=1+1", ("=1+1", ""), "{=1+1}"])
def test_what_a_library_saves_in_place_of_a_result_is_refused(formula):
    message = refusal(xlsx([["n", "x"], [("=2+2", 4), formula]]))
    assert "Cell B2" in message
    assert "recalculate and save" in message


def test_a_calculated_zero_is_a_zero():
    given = xlsx([["n", "x"], ["a", ("=1-1", 0)], ["b", ("=1+1", 2)]])
    saved = rewritten(
        xlsx([["n", "x"], ["a", "=1-1"]]),
        lambda xml: xml.replace('fullCalcOnLoad="1"', ""),
        "xl/workbook.xml",
    )
    assert (read(given).values, read(saved).values) == (["0", "2"], ["0"])


def test_a_formula_on_a_cover_sheet_does_not_stop_the_table():
    assert read(workbook(Cover=[["As of"], ["=NOW()"]], Data=[["n", "x"], ["a", 1]])).values == [
        "1"
    ]


def test_an_uncalculated_formula_is_refused_in_xls():
    book = xlwt.Workbook()
    for name, value in (("Typed", 0), ("Computed", xlwt.Formula("1+1"))):
        sheet = book.add_sheet(name)
        for n, cell in enumerate(["n", "x", "a", value]):
            sheet.write(n // 2, n % 2, cell)
    book.save(file := io.BytesIO())
    assert read(file.getvalue()).values == ["0"]
    assert "Cell B2" in refusal(file.getvalue(), sheet="Computed")


def ods(cell, repeats=1):
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    n, x = (f"<table:table-cell><text:p>{text}</text:p></table:table-cell>" for text in "nx")
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("META-INF/manifest.xml", "")
        archive.writestr(
            "content.xml",
            f'<table:table {spaces} table:name="Data"><table:table-row>{n}{x}</table:table-row>'
            f'<table:table-row table:number-rows-repeated="{repeats}">{n}'
            f"<table:table-cell {cell}</table:table-cell></table:table-row></table:table>",
        )
    return file.getvalue()


@pytest.mark.parametrize("result", ["", 'office:value-type="float" office:value="0"'])
def test_an_uncalculated_formula_is_refused_in_ods(result):
    assert "Cell B2" in refusal(ods(f'table:formula="of:=1+1" {result}>'))


@pytest.mark.parametrize(
    ("stored", "shown", "spelled"),
    [
        ("1000", "1.000", "1000"),
        ("1", "1,000", "1.000"),
        ("1234567", "12,34,567 kg", "1234567"),
        ("1234567", "1.2M", "1234567"),
        ("100", "1.00E+02", "100"),
        ("0", "-", "0"),
        ("2125550100", "212.555.0100", "212.555.0100"),
    ],
)
def test_an_ods_number_is_a_code_only_if_it_is_shown_as_one(stored, shown, spelled):
    cell = f'office:value-type="float" office:value="{stored}"><text:p>{shown}</text:p>'
    assert read(ods(cell)).values == [spelled]


def test_ods_repeats_rows_and_spaces_within_the_limit():
    cell = '><text:p>a<text:s text:c="2"/><text:span>b</text:span></text:p><text:p>c</text:p>'
    assert read(ods(cell, 2), header_line=1).values == ["a  b\nc"] * 2
    assert "which is the limit" in refusal(ods(cell, limits.SHEET_CELLS))


def test_a_merged_label_reaches_each_row_and_a_merged_amount_only_one():
    rows = [
        ["Orders"],
        ["Order", "Day", "Customer No.", "Item", "Shipping", "Fee"],
        [1001, date(2026, 1, 31), 7, "a", 5, "$1.50"],
        [None, None, None, "b"],
        [1002, date(2026, 2, 1), 8, "c", 6, "$2.50"],
    ]
    merges = ["A1:F1", *(f"{column}3:{column}4" for column in "ABCEF")]
    table = read(xlsx(rows, {1: 14}, merges))
    assert table.names == ["order", "day", "customer_no", "item", "shipping", "fee"]
    assert table.rows[1] == ["1001", "2026-01-31", "7", "b", None, None]
    assert 'first row only, in "Shipping", "Fee"' in table.notes


@pytest.mark.parametrize(
    ("headings", "merges", "prefix"),
    [
        ([["Region", "Q1", None, "Q2"], [None, *"abab"]], ["A1:A2", "B1:C1", "D1:E1"], ""),
        ([[None, "Q1", None, "Q2"], ["Region", *"abab"]], ["B1:C1", "D1:E1"], ""),
        (
            [["Title"], ["Region", "FY"], [None, "Q1", None, "Q2"], [None, *"abab"]],
            ["A1:E1", "A2:A4", "B2:E2", "B3:C3", "D3:E3"],
            "fy_",
        ),
    ],
)
def test_group_headings_are_joined_to_the_names_below(headings, merges, prefix):
    content = xlsx([*headings, ["North", 1, 2, 3, 4], ["South", 5, 6, 7, 9]], merges=merges)
    names = ["region", *(prefix + name for name in ("q1_a", "q1_b", "q2_a", "q2_b"))]
    assert read(content).names == read(content, header_line=len(headings)).names == names
    assert read(content).values == ["4", "9"]


def test_group_headings_are_left_out_for_a_table_that_lacks_them():
    content = xlsx([[None, "Q1"], ["Region", "a", "b"], ["North", 1, 2]], merges=["B1:C1"])
    existing = {"region": "text", "a": "bigint", "b": "bigint"}
    assert read(content, existing=existing).names == list(existing)


def test_values_hidden_under_a_merged_cell_are_not_read():
    rows = [["Fees", "Fees"], ["Item", "Fee"], ["a", "5.00 USD"], ["b", "5.00 USD"]]
    assert read(xlsx(rows, merges=["A1:B1", "B3:B4"])).rows == [["a", "5.00"], ["b", None]]


def test_a_header_merged_across_does_not_swallow_a_row_of_text():
    rows = [["Name", None, "City"], ["Ana", "Ruiz", "Vigo"], ["Luc", "Roy", "Lyon"]]
    assert read(xlsx(rows, merges=["A1:B1"])).values == ["Vigo", "Lyon"]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"\xef\xbb\xbf\r\n <TABLE border=1><tr><td>a", "web page"),
        ("<html><table>".encode("utf-16"), "web page"),
        (b"MIME-Version: 1.0\r\nX-Document-Type: Workbook", "web page"),
        (b'<?xml version="1.0"?>\n<Workbook xmlns="urn:x:office:spreadsheet">', "workbook in XML"),
        (b"\x09\x08\x08\0\0\0\x10\0", "early format"),
    ],
    ids=range(5),
)
def test_a_file_that_is_only_named_xls_is_refused_for_what_it_is(content, reason):
    message = refusal(content, "statement.xls")
    assert reason in message
    assert "save it as .xlsx" in message


@pytest.mark.parametrize(
    "content", ["n\tx\na\t1\n".encode("utf-16"), xlsx([["n", "x"], ["a", 1]])], ids="ab"
)
def test_a_file_that_is_only_named_xls_is_read_as_what_it_is(content):
    assert read(content, "statement.xls").rows == [["a", "1"]]


def test_metres_are_not_minutes():
    assert read("length\n5m\n12m\n").types[-1] == "text"


def test_an_accountants_dash_is_nought():
    assert read("n,paid\n1,$ -\n2,$(2.50)\n3,$4.00\n").values == ["0", "-2.50", "4.00"]
