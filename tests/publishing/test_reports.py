"""A result as a table, a chart and a file."""

from decimal import Decimal
from xml.etree import ElementTree

import pytest

from apps.core.errors import Refusal
from apps.publishing.reports import block, figure, readable
from apps.publishing.reports.result import Column, Result


def result(names, *rows):
    """A column holds numbers unless its first value is text."""
    kinds = [not isinstance(value, str) for value in rows[0]]
    return Result(
        list(map(Column, names.split(), kinds)),
        [tuple(v if v is None or isinstance(v, str) else Decimal(v) for v in row) for row in rows],
    )


def drawn(data, options):
    options = block.read_options(f"sql report {options}")
    html = figure.as_html(data, options, element_id="r", download="r.csv")
    return ElementTree.fromstring(html.replace(" download>", ">"))


@pytest.mark.parametrize(
    ("name", "values", "shown"),
    [
        ("revenue", "245584.6105 3531.9500 -0.005", "245,584.61 3,531.95 -0.005"),
        ("orders", "1234567 12", "1,234,567 12"),
        ("freight", "2.675 100.125", "2.68 100.13"),
        ("share", "0.12345 0.5", "0.1235 0.5000"),
        ("year", "1997 1998", "1997 1998"),
        ("order_id", "10248", "10248"),
        ("orders_per_year", "10248", "10,248"),
        ("total", "9007199254740993", "9,007,199,254,740,993"),
        ("ratio", "NaN Infinity 1.5", "NaN Infinity 1.5"),
    ],
)
def test_numbers_are_readable(name, values, shown):
    numbers = list(map(Decimal, values.split()))
    assert readable.numbers(numbers, Column(name, True), None) == shown.split()


def test_min_group_drops_small_groups_and_those_of_unknown_size():
    data = result("land n", ("a", 5), ("b", 4), ("c", None), ("d", Decimal("NaN")))
    assert data.without_small_groups(block.Minimum("n", 5)).rows == [("a", 5)]
    with pytest.raises(Refusal, match="min_group=m names no column"):
        data.without_small_groups(block.Minimum("m", 5))


def test_bars_are_in_proportion_and_described():
    html = drawn(result("land sales", ("Peru", 30), ("Chad", -10), ("Fiji", None)), "chart=bar")
    bars = [(bar.get("x"), bar.get("width")) for bar in html.iter("rect")]
    assert bars == [("25.00%", "75.00%"), ("0.00%", "25.00%")]
    svg = html.find("svg")
    assert (svg.get("role"), svg.findtext("title")) == ("img", "Sales by land")
    assert "from -10 (Chad) to 30 (Peru)" in svg.findtext("desc")
    assert [cell.text for cell in html.iter("td")] == ["Peru", "30", "Chad", "-10", "Fiji", None]


def test_a_line_spaces_dates_by_time_and_leaves_gaps():
    days = [("2024-01-11", 10), ("2024-01-01", 0), ("2024-01-02", 5), ("2024-01-03", None)]
    [path] = drawn(result("day n", *days), "chart=line").iter("path")
    assert path.get("d") == "M1.00 262.0L10.80 142.0M99.00 22.0"


@pytest.mark.parametrize("options", ["", "chart=bar", "chart=line", 'title="<b>"'])
def test_text_stays_text(options):
    data = result("<i> <u>", ('</svg><script>"&', 1), ("=1+1", 2))
    html = drawn(data, options)
    assert {"script", "i", "u", "b"}.isdisjoint(each.tag for each in html.iter())
    assert next(html.iter("td")).text == '</svg><script>"&'
    assert figure.as_csv(data).endswith("'=1+1,2\r\n")


@pytest.mark.parametrize(
    ("info", "message"),
    [
        ("sql reprot", "Mark the block"),
        ("sql-report", "Mark the block"),
        ("sql chart=bar", "Mark the block"),
        ("sql report mingroup=n:5", "not an option"),
        ("sql report min_group=5", "a column and a size"),
        ("sql report min_group=n:5 min_group=n:1", "given twice"),
        ("sql report chart=pie", "'bar' or 'line'"),
        ("sql report x=a", "belong to a chart"),
        ('sql report title="a', "never closed"),
    ],
)
def test_a_mistaken_option_is_refused_and_never_ignored(info, message):
    with pytest.raises(Refusal, match=message):
        block.read_options(info)
