import re
from datetime import timedelta

import pytest
from django.urls import reverse
from django.utils import timezone

from apps.analytics import signals
from apps.bridge import visits
from apps.core.surfaces import Database
from apps.site import pages
from tests.analytics.conftest import signal
from tests.bridge.outages import down

WEEK = {"first": "2026-01-08", "last": "2026-01-14"}


@pytest.fixture
def show(console):
    viewer = console("viewer")
    return lambda **query: viewer.get(reverse("analytics:traffic"), query)


@pytest.fixture
def visited(db):
    pages.put(pages.PageCopy(slug="revenue", title="Revenue <b>", body=""), 1)
    visits.write(
        [
            *(signal(at) for at in ("2025-12-31 23:59", "2026-01-01", "2026-01-07 23:59")),
            signal("2026-01-08", referrer="example.com"),
            signal("2026-01-08 09:10", visitor=2),
            signal("2026-01-08 09:20", visitor=2, slug="book/gone", referrer="example.org"),
            signal("2026-01-14 23:59"),
            signal("2026-01-14 23:59", kind="helpful"),
            signal("2026-01-15"),
        ]
    )
    signals.flow()


def figures_of(response):
    lines = re.findall("<tr><td.*", response.context["pictures"][0])
    return [re.findall(">([^<]*)</td>", line) for line in lines]


def test_a_period_is_compared_with_the_one_before(visited, show):
    response = show(**WEEK)
    totals = [(each["now"], each["before"]) for each in response.context["totals"]]
    assert totals == [(4, 2), (3, 2), (1, 0), (0, 0)]
    views = figures_of(response)
    assert (views[0], views[1], views[6]) == (
        ["2026-01-08", "3", "1"],
        ["2026-01-09", "0", "0"],
        ["2026-01-14", "1", "1"],
    )
    top = [(row["slug"], row["views"], row["views_before"]) for row in response.context["pages"]]
    assert top == [("revenue", 3, 2), ("book/gone", 1, 0)]
    for text in ("+100%", "+50%", "Revenue &lt;b&gt;", "example.com", "example.org"):
        assert text in response.text
    assert "&minus;75%" in show(first="2026-01-15", last="2026-01-21").text


def test_one_page_has_its_own_figures_and_one_day_its_hours(visited, show):
    one = show(slug="book/gone", **WEEK)
    assert one.context["totals"][0]["now"] == 1
    assert ("example.org" in one.text, "example.com" in one.text) == (True, False)
    hours = figures_of(show(first="2026-01-08", last="2026-01-08"))
    assert (len(hours), hours[9]) == (24, ["2026-01-08 09:00:00+00:00", "2", "0"])


def test_a_range_that_makes_no_sense_is_explained(show):
    for query, cause in (
        ({"first": "2026-02-01", "last": "2026-01-01"}, "before the first"),
        ({"first": "2001-01-01"}, "at most"),
        ({"first": "1/2/2026"}, "valid date"),
        ({"last": "9999-12-31"}, "less than"),
        ({"slug": "\0"}, "name of a page"),
    ):
        response = show(**query)
        assert (response.status_code, cause in response.text) == (400, True)


def test_signals_that_are_held_up_are_mentioned(show):
    assert "No visits" in show().text
    visits.write([signal(timezone.now() - timedelta(hours=1))])
    assert "not counted yet" in show().text
    signals.flow()
    assert "not counted yet" not in show().text


def test_the_agent_can_count_by_page(cli):
    now = timezone.now()
    visits.write([signal(now), signal(now, referrer="example.com"), signal(now, kind="helpful")])
    signals.flow()
    counted = cli.run("--as", "agent", "site", "visits")
    figures = {"views": 2, "visitors": 1, "helpful": 1, "unhelpful": 0, "views_before": 0}
    assert counted["pages"] == [{"slug": "revenue", **figures}]
    assert [each["referrer"] for each in counted["referrers"]] == ["example.com"]


def test_the_page_works_while_the_bridge_is_down(visited, show):
    with down(Database.BRIDGE):
        assert show(**WEEK).context["totals"][0]["now"] == 4
