import uuid
from datetime import UTC, datetime

import pytest
from django.urls import reverse
from django.utils import timezone

from apps.bridge import figures, recording
from apps.bridge.models import Kind, Signal
from apps.site import pages


def signal(slug="revenue", kind=Kind.VIEW, visitor=1, referrer="", at=None):
    return recording.Row(uuid.uuid4(), at or timezone.now(), kind.value, slug, visitor, referrer)


@pytest.fixture
def visited(db):
    pages.put(pages.PageCopy(slug="revenue", title="Revenue <b>", body=""), 1)
    recording.write(
        [
            signal(referrer="example.com"),
            signal(),
            signal(visitor=2),
            signal(kind=Kind.HELPFUL),
            signal("book/gone", referrer="example.org"),
        ]
    )


def test_a_batch_that_is_sent_twice_is_stored_once(db):
    batch = [signal(), signal()]
    recording.write(batch)
    recording.write(batch)
    assert Signal.objects.count() == 2


def test_days_begin_at_midnight_in_the_installations_time_zone(db, settings, monkeypatch):
    settings.TIME_ZONE = "Asia/Tokyo"
    monkeypatch.setattr(timezone, "now", lambda: datetime(2026, 3, 9, 16, tzinfo=UTC))
    moments = [(7, 14), (7, 15), (9, 15), (9, 16)]
    recording.write([signal(at=datetime(2026, 3, day, hour, tzinfo=UTC)) for day, hour in moments])
    per_day = [(each["day"].day, each["views"]) for each in figures.per_day(3)]
    assert per_day == [(8, 1), (9, 0), (10, 2)]


def test_the_command_counts_by_page(visited, cli):
    assert cli.run("site", "visits")["pages"] == [
        {"slug": "revenue", "views": 3, "visitors": 2, "helpful": 1, "unhelpful": 0},
        {"slug": "book/gone", "views": 1, "visitors": 1, "helpful": 0, "unhelpful": 0},
    ]


def test_the_console_shows_the_site_and_each_page(visited, console):
    viewer = console("viewer")
    whole = viewer.get(reverse("bridge:visits"), {"days": "never"})
    assert whole.context["totals"]["views"] == 4
    assert "Revenue &lt;b&gt;" in whole.text
    assert "not live" in whole.text
    one = viewer.get(reverse("bridge:page_visits", args=["book/gone"]))
    assert one.context["totals"]["views"] == 1
    assert "example.org" in one.text
    assert "example.com" not in one.text
