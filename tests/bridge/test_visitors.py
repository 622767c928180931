import re
from datetime import date

import pytest
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from apps.bridge import visits
from apps.core.home import Home


def test_a_visitor_is_known_for_a_day_and_then_cannot_be_worked_out(
    settings, tmp_path, monkeypatch
):
    settings.HOME = Home(tmp_path)
    settings.HOME.run("site").mkdir(parents=True)

    def identify(day, address="192.0.2.1", browser="Firefox"):
        monkeypatch.setattr(timezone, "localdate", lambda: date(2026, 3, day))
        visits.discard_old_salts()
        return visits.identify(address, browser)

    first = identify(1)
    assert identify(1) == first
    assert first not in {identify(1, address="192.0.2.2"), identify(1, browser="Safari")}
    assert identify(2) != first
    assert identify(1) != first


@pytest.mark.parametrize(
    ("url", "host"),
    [
        ("https://zoe:secret@WWW.Example.com:8443/inbox/zoe?q=1#x", "example.com"),
        ("android-app://com.slack/", "com.slack"),
        ("http://localhost:8000/other/", ""),
        ("http://192.0.2.1/", ""),
        ("http://[2001:db8::1]/", ""),
        ("http://[broken/", ""),
        ("http://=cmd|<b>\0/", ""),
        (f"http://{'a' * 300}.com/", ""),
        ("", ""),
    ],
)
def test_only_the_name_of_another_site_is_kept_of_a_referrer(url, host):
    assert visits.referring_host(url) == host


URL_PIECES = [*"/:@?#[]. \0\\=", "//", "www.", "zoe", "Example.com", "192.0.2.1", "é", "\u2100"]


@given(st.lists(st.sampled_from(URL_PIECES), max_size=6).map("".join))
def test_nothing_but_a_host_name_is_kept_of_any_referrer(rest):
    assert re.fullmatch(r"([a-z0-9_.-]*[a-z][a-z0-9-]*)?", visits.referring_host(f"http://{rest}"))
    assert visits.referring_host(f"https://example.com/{rest}") == "example.com"
