"""A result as a table, a chart and a file."""

import shlex
from decimal import ROUND_HALF_UP, Decimal
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.core.errors import Refusal
from apps.publishing import rendering, reports
from apps.publishing.reports import ReportResult, ResultColumn


def result(names, *rows):
    """A column holds numbers unless its first value is text."""
    kinds = [not isinstance(value, str) for value in rows[0]]
    return ReportResult(
        list(map(ResultColumn, names.split(), kinds)),
        [tuple(v if v is None or isinstance(v, str) else Decimal(v) for v in row) for row in rows],
    )


def drawn(data, options):
    options = reports.read_options(f"sql report {options}")
    html = rendering._as_html(data, options, element_id="r", download="r.csv")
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
    assert reports.format_numbers(numbers, ResultColumn(name, True), None) == shown.split()


def test_min_group_drops_small_groups_and_those_of_unknown_size():
    data = result("land n", ("a", 5), ("b", 4), ("c", None), ("d", Decimal("NaN")))
    assert data.without_small_groups(reports.MinimumGroup("n", 5)).rows == [("a", 5)]
    with pytest.raises(Refusal, match="min_group=m names no column"):
        data.without_small_groups(reports.MinimumGroup("m", 5))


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
    assert rendering._as_csv(data).endswith("'=1+1,2\r\n")


@pytest.mark.parametrize(
    ("info", "message"),
    [
        ("sql reprot", "Mark the block"),
        ("sql-report", "Mark the block"),
        ("sql chart=bar", "Mark the block"),
        ('sql title="By country" chart=bar', "Mark the block"),
        ("postgresql report", "Mark the block"),
        ("report", "Mark the block"),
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
        reports.read_options(info)


@pytest.mark.parametrize("info", ["", "sql", "python report", 'sql title="report.sql"', "text"])
def test_ordinary_code_is_no_report(info):
    assert reports.read_options(info) is None


def test_a_hash_begins_no_comment_among_the_options():
    assert reports.read_options("sql report title=#1 min_group=n:5").min_group == ("n", 5)


words = st.lists(st.text("aZé_'\"\\=#:", min_size=1, max_size=5), min_size=1, max_size=3).map(
    " ".join
)


@given(words, words, st.lists(words, min_size=1, max_size=3), st.integers(1, 999), st.randoms())
def test_options_quoted_as_for_a_shell_are_read_back_in_any_order(title, x, y, size, chance):
    given = {"title": title, "x": x, "y": ", ".join(y), "min_group": f"{x}:{size}", "Chart": "BAR"}
    written = [f"{name}={shlex.quote(value)}" for name, value in given.items()]
    chance.shuffle(written)
    read = reports.read_options(f"SQL  report {' '.join(written)}")
    assert (read.title, read.x, read.y, read.min_group) == (title, x, tuple(y), (x, size))
    assert read.chart == "bar"


OPTIONS = ["chart=bar", "chart=line", "x=", "y=", "plain=", "decimals=", "min_group=", "title="]
OPTIONS += [" ", " ", "n", "land", ":1", "2", ",", '"', "\u201c", "\\"]
numbers = st.none() | st.decimals() | st.sampled_from([Decimal("1e-300"), Decimal("-1e300")])


@settings(max_examples=200)
@given(
    st.sampled_from(["", "chart=bar ", "chart=line ", "chart=line x=n y=n "]),
    st.lists(st.sampled_from(OPTIONS), max_size=3).map("".join),
    st.lists(numbers.filter(lambda n: n is None or not n.is_snan()), min_size=1, max_size=4),
)
def test_any_options_and_figures_are_refused_or_drawn_within_the_frame(chart, more, values):
    try:
        html = drawn(
            result("land n", *((f"L{at}", n) for at, n in enumerate(values))), chart + more
        )
    except Refusal:
        return
    assert len(list(html.iter("td"))) == 2 * len(values)
    for bar in html.iter("rect"):
        x, width = (float(bar.get(name).removesuffix("%")) for name in ("x", "width"))
        assert 0 <= x <= x + width <= 100.01


@given(st.lists(st.decimals(-(10**12), 10**12, places=6), min_size=1, max_size=4))
def test_a_readable_number_is_the_value_rounded_and_never_a_false_zero(values):
    for value, text in zip(
        values, reports.format_numbers(values, ResultColumn("n", True), None), strict=True
    ):
        shown = Decimal(text.replace(",", ""))
        assert shown == value.quantize(shown, ROUND_HALF_UP)
        assert bool(shown) == bool(value)
