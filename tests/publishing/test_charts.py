"""Charts, as the real renderer draws them."""

import re
from decimal import Decimal
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.core.errors import Refusal
from apps.publishing import figures, rendering, reports
from apps.publishing.charts import data, specs, svg
from tests.publishing.test_reports import result

LONG = result(
    "year land sales",
    *((2023, "Peru", 30), (2024, "Peru", 10), (2023, "Chad", -10), (2024, "Chad", None)),
    (2024, "Fiji", 1500),
)


def drawn(rows, options):
    html = figures.as_html(rows, reports.read_options(f"sql report {options}"))
    return ElementTree.fromstring(html)


def picture(rows, options):
    return drawn(rows, options).find("svg")


def words(element):
    return [each.text for each in element.iter("text")]


def marks(element):
    """By its tooltip, the numbers that place each mark."""
    return {
        each.findtext("title"): [
            float(n) for n in re.findall(r"-?[\d.]+", each.get("transform") or each.get("d"))
        ]
        for each in element.iter("path")
        if each.findtext("title")
    }


def test_bars_are_in_proportion_and_described():
    html = drawn(result("land sales", ("Peru", 30), ("Chad", -10), ("Fiji", None)), "chart=bar")
    (zero, _, peru, *_), (start, _, chad, *_) = marks(html.find("svg")).values()
    assert (peru / chad, start + chad) == pytest.approx((3, zero), abs=0.05)
    assert "Fiji" in words(html.find("svg"))
    assert "from -10 (Chad) to 30 (Peru)" in html.find("svg").get("aria-label")
    assert [cell.text for cell in html.iter("td")] == ["Peru", "30", "Chad", "-10", "Fiji", None]


def test_three_series_of_bars_have_figures_and_an_axis():
    rows = result("land a b c", ("Peru", 11, 22, 33), ("Chad", 14, 25, 36))
    for size in drawn(rows, "chart=bar format=USD decimals=0").findall("svg"):
        assert {"$0", "$20", "$40", "$11", "$22", "$33", "$14", "$25", "$36"} <= set(words(size))


@pytest.mark.parametrize("kind", ["bar", "line", "area", "area stacked=true"])
def test_data_in_long_form_becomes_series_and_a_year_is_no_quantity(kind):
    html = drawn(LONG, f"chart={kind}")
    assert html.findtext("figcaption") == "Sales by year and land"
    assert set(marks(html.find("svg"))) == {
        "2023, Peru: 30",
        "2024, Peru: 10",
        "2023, Chad: -10",
        "2024, Fiji: 1,500",
    }
    assert [each for each in words(html) if re.search(r"2,?02", each)] == ["2023", "2024"] * 2


def test_a_stack_keeps_negatives_below_zero_and_shows_its_total():
    rows = result("land a b c", ("Peru", 30, -10, 5))
    found = picture(rows, "chart=bar stacked=true")
    (a, _, a_width, *_), (b, _, b_width, *_), (c, *_) = marks(found).values()
    assert (b + b_width, c) == pytest.approx((a, a + a_width), abs=0.05)
    assert "25" in words(found)


def test_a_line_spaces_dates_by_time_and_leaves_gaps():
    days = [("2024-01-11", 10), ("2024-01-01", 0), ("2024-01-02", 5), ("2024-01-03", None)]
    found = picture(result("day n", *days), "chart=line")
    first, second, last = (place[0] for place in marks(found).values())
    assert (last - first) / (second - first) == pytest.approx(10, abs=0.05)
    lines = [each.get("d") for each in found.iter("path") if each.get("stroke-dasharray")]
    assert [each.count("L") for each in lines] == [1, 0]


@pytest.mark.parametrize(("name", "label"), [("month", "Apr 2024"), ("quarter", "Q2 2024")])
def test_periods_are_named_as_such(name, label):
    rows = result(f"{name} n", ("2024-01-01", 1), ("2024-04-01", 2))
    assert label in words(picture(rows, "chart=bar"))


@pytest.mark.parametrize(
    ("name", "days", "labels"),
    [
        ("month", ["2024-11-01", "2025-01-01", None], "Nov 2024,-Dec 2024,Jan 2025,(none)"),
        ("quarter", ["2024-01-01", "2024-07-01"], "Q1 2024,-Q2 2024,Q3 2024"),
        ("quarter", ["2024-01-01", "2025-01-01"], "Q1 2024,-Q2 2024,-Q3 2024,-Q4 2024,Q1 2025"),
        ("year", ["2022-01-01", "2024-01-01"], "2022,-2023,2024"),
        ("ranked", ["2025-01-01", "2024-11-01"], "Jan 2025,Nov 2024"),
        ("rare", ["2004-11-01", "2025-01-01"], "Nov 2004,Jan 2025"),
        ("day", ["2024-11-02", "2025-01-01"], "2 Nov 2024,1 Jan 2025"),
    ],
)
def test_a_month_with_no_row_keeps_its_place_among_bars(name, days, labels):
    rows = result(f"{name} n", *((day, at + 1) for at, day in enumerate(days)))
    options = reports.read_options("sql report chart=bar")
    chart = data.plan(rows, reports.format_cells(rows, options), options)
    points = chart.series[0].points
    assert ",".join("-" * (at not in points) + x for at, x in enumerate(chart.labels)) == labels
    assert [points[at].value for at in sorted(points)] == [*range(1, len(days) + 1)]
    assert len(marks(picture(rows, "chart=bar"))) == len(days)


def test_a_pie_a_funnel_a_scatter_and_a_number_say_their_figures():
    steps = result("step n", ("Seen", 80), ("Won", 20), ("Odd", None))
    assert list(marks(picture(steps, "chart=pie"))) == ["Seen: 80 (80%)", "Won: 20 (20%)"]
    assert {"80 (100%)", "20 (25%)"} <= set(words(picture(steps, "chart=funnel")))
    points = result("name size cost", ("a", 1, 5), ("b", 3, 7), ("c", None, 9))
    assert list(marks(picture(points, "chart=scatter"))) == ["1, Cost: 5", "3, Cost: 7"]
    number = drawn(result("won open", (1200, None)), "chart=number format=EUR")
    assert [each.text for each in number.iter("dd")] == ["€1,200.00", "\N{EN DASH}"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("chart=pie x=land", "cannot show a negative"),
        ("chart=number", "shows one row, and this has 5"),
        ("chart=line x=year series=year y=sales", "one row for each"),
        ("chart=bar y=land", "needs a column of numbers"),
        ("chart=scatter x=land", "numbers or dates as x"),
    ],
)
def test_a_chart_that_would_mislead_is_refused(options, message):
    with pytest.raises(Refusal, match=message):
        drawn(LONG, options)


@pytest.mark.parametrize("options", ["", "chart=bar", "chart=line", "chart=pie", 'title="<b>"'])
def test_text_stays_text(options):
    rows = result("<i> <u>", ('</svg><script>"&', 1), ("=1+1", 2), ("datum.label']", 3))
    html = drawn(rows, options)
    assert {"script", "i", "u", "b"}.isdisjoint(each.tag for each in html.iter())
    assert next(html.iter("td")).text == '</svg><script>"&'
    assert ("datum.label']" in words(html)) == (options in ("chart=bar", "chart=line"))
    assert "'=1+1,2\r\n" in rendering.as_csv(rows)


def test_a_renderer_that_has_ended_is_started_again():
    drawn(result("a n", ("before", 1)), "chart=bar")
    svg._renderer._process.kill()
    assert "after" in words(picture(result("a n", ("after", 1)), "chart=bar"))


KINDS = ["bar", "bar stacked=true", "line", "area stacked=true", "scatter x=n y=m", "pie y=n"]
OPTIONS = ["x=", "y=", "plain=", "decimals=", "format=", "title=", "series="]
OPTIONS += [" ", " ", "n", "land", "%", "EUR", "2", ",", '"', "\u201c", "\\"]
numbers = st.none() | st.decimals() | st.sampled_from([Decimal("1e-300"), Decimal("-1e300")])
numbers = numbers.filter(lambda n: n is None or not n.is_snan())


@settings(max_examples=300)
@given(
    st.sampled_from([*KINDS, "funnel y=n"]),
    st.lists(st.sampled_from(OPTIONS), max_size=2).map("".join),
    st.lists(st.tuples(numbers, numbers), min_size=1, max_size=4),
)
def test_any_options_and_figures_are_refused_or_lie_within_the_frame(kind, more, pairs):
    rows = result("land n m", *((f"L{at}", *pair) for at, pair in enumerate(pairs)))
    try:
        options = reports.read_options(f"sql report chart={kind} {more}")
        chart = data.plan(rows, reports.format_cells(rows, options), options)
    except Refusal:
        return
    if any(each.points for each in chart.series):
        spec = specs.build(chart, 320)
        for row in (row for layer in spec.get("layer", [spec]) for row in layer["data"]["values"]):
            assert all(0 <= row.get(name, 0) <= 1 for name in ("end", "x", "share"))
