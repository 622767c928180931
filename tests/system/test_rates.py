"""A connector's rate limit."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from apps.system.api.protocol import SystemRefusal
from apps.system.proxy import rates


def test_the_rate_limit_slides_and_says_how_long_to_wait():
    window = rates.RateWindow()
    window.admit(2, 0)
    window.admit(2, 20)
    with pytest.raises(SystemRefusal) as caught:
        window.admit(2, 45)
    assert caught.value.retry_after == 15
    window.admit(2, 60)


@given(st.lists(st.tuples(st.integers(0, 80), st.integers(1, 4))))
def test_a_call_is_refused_only_if_the_last_minute_is_full_and_told_the_shortest_wait(calls):
    """The rate changes as it goes, as when an admin edits the connector."""
    window, admitted, now = rates.RateWindow(), [], 0

    def has_room(at, rate):
        return sum(then > at - 60 for then in admitted) < rate

    for half_seconds, rate in calls:
        now += half_seconds / 2
        if wait := next(seconds for seconds in range(61) if has_room(now + seconds, rate)):
            with pytest.raises(SystemRefusal) as caught:
                window.admit(rate, now)
            assert caught.value.retry_after == wait
        else:
            window.admit(rate, now)
            admitted.append(now)
