import pytest
from hypothesis import given
from hypothesis import strategies as st

from apps.core.errors import Refusal
from apps.publishing.schedules import as_cron

DAYS = [
    "daily",
    "every Monday",
    "on weekdays",
    "on the 1st and last of the month",
    "every 3 months",
]
DAYS += ["the last Friday of the month"]


@given(st.sampled_from(DAYS), st.times(), st.sampled_from(["{0} at {1:%H:%M}", "{1:%-I:%M%p} {0}"]))
def test_words_become_cron_that_can_be_given_again(days, time, form):
    """The Console's form and a rollback of switches both give it again."""
    cron = as_cron(form.format(days, time))
    assert cron.startswith(f"{time.minute} {time.hour} ")
    assert as_cron(cron) == cron


def test_cron_may_name_months():
    assert as_cron(" 0 6  1 JAN,JUL * ") == "0 6 1 JAN,JUL *"


def test_a_schedule_that_could_not_be_stored_is_refused():
    with pytest.raises(Refusal, match="at most 100 characters"):
        as_cron(",".join(map(str, range(60))) + " * * * *")
