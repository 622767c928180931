"""A report's options, and its figures as people read them."""

import shlex
from decimal import ROUND_HALF_UP, Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apps.core.errors import Refusal
from apps.publishing import reports
from apps.publishing.reports import ReportResult, ResultColumn


def result(names, *rows):
    """A column holds numbers unless its first value is text."""
    kinds = [not isinstance(value, str) for value in rows[0]]
    return ReportResult(
        list(map(ResultColumn, names.split(), kinds)),
        [tuple(v if v is None or isinstance(v, str) else Decimal(v) for v in row) for row in rows],
    )


def texts(data, options=""):
    return reports.format_cells(data, reports.read_options(f"sql report {options}"))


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
    assert texts(result(name, *([Decimal(each)] for each in values.split()))) == [shown.split()]


@pytest.mark.parametrize(
    ("options", "shown"),
    [
        ("format=EUR", "2024 -€1,234.50 €0.26"),
        ("format=$ decimals=0", "2024 -$1,235 $0"),
        ("format=net:sek,share:%", "2024 -SEK\xa01,234.50 25.6%"),
        ("format=net:JPY", "2024 -¥1,235 0.256"),
        ("format=money chart=bar y=net", "2024 -1,234.50 0.256"),
    ],
)
def test_a_format_reaches_the_quantities_and_not_the_year(options, shown):
    data = result("year net share", (2024, Decimal("-1234.5"), Decimal("0.256")))
    assert " ".join(text for [text] in texts(data, options)) == shown


def test_min_group_drops_small_groups_and_those_of_unknown_size():
    data = result("land n", ("a", 5), ("b", 4), ("c", None), ("d", Decimal("NaN")))
    assert data.without_small_groups(reports.MinimumGroup("n", 5)).rows == [("a", 5)]
    with pytest.raises(Refusal, match="min_group=m names no column"):
        data.without_small_groups(reports.MinimumGroup("m", 5))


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
        ("sql report chart=radar", "'bar', 'line'"),
        ("sql report format=dollars", "a currency such as EUR"),
        ("sql report chart=line stacked=true", "only bars and areas"),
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


@given(st.lists(st.decimals(-(10**12), 10**12, places=6), min_size=1, max_size=4))
def test_a_readable_number_is_the_value_rounded_and_never_a_false_zero(values):
    for value, text in zip(values, reports.format_numbers(values, None), strict=True):
        shown = Decimal(text.replace(",", ""))
        assert shown == value.quantize(shown, ROUND_HALF_UP)
        assert bool(shown) == bool(value)
