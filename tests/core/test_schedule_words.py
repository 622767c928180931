"""Schedules are held against the calendar itself, and not against the cron that we would expect."""

import calendar
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.core import schedules
from apps.core.errors import Refusal

START = datetime(2027, 1, 1, tzinfo=UTC)
WORDS = """
    every each on the at and & of month day days week hour hours minute minutes quarter daily weekly
    monthly hourly nightly night morning evening other first last 1st 2nd 28th 31st 0 1 2 6 12 15 24
    60 two 3am 9:30pm 12am 23:59 noon midnight Monday mon-fri sun weekdays weekend cron: * */5 L 1#2
""".split()  # noqa: SIM905


def runs(words, count):
    return schedules.next_slots(schedules.parse(words), ZoneInfo("UTC"), START, count)


@st.composite
def times(draw):
    """A time of day, and one of the ways in which people write it."""
    hour, minute = draw(st.integers(0, 23)), draw(st.sampled_from([0, 0, 5, 30, 59]))
    half, twelve = "am" if hour < 12 else "pm", hour % 12 or 12
    ways = [f"{hour:02}:{minute:02}", f"{twelve}:{minute:02} {half}", f"{twelve}.{minute:02}{half}"]
    if minute == 0:
        ways += [f"{twelve}{half.upper()}", f"{twelve} {half[0]}.m."]
    return (hour, minute), draw(st.sampled_from(ways))


@given(st.lists(st.integers(0, 6), min_size=1, unique=True), times(), st.data())
def test_named_days_run_on_those_days_at_that_time(days, time, data):
    names = data.draw(st.sampled_from([calendar.day_name, calendar.day_abbr]))
    listed = data.draw(st.sampled_from([" and ", ", ", " & "])).join(names[day] for day in days)
    form = data.draw(st.sampled_from(["every {0} at {1}", "At {1} on {0}.", "{0}, {1}"]))

    found = runs(form.format(listed, time[1]), 2 * len(days))

    assert {run.weekday() for run in found} == set(days)
    assert {(run.hour, run.minute) for run in found} == {time[0]}
    assert found[-1] - START <= timedelta(days=14)


@given(st.sampled_from(["minutes", "hours", "days", "weeks"]), st.integers(0, 61))
@settings(max_examples=250)
def test_an_interval_is_kept_exactly_or_refused(unit, count):
    try:
        found = runs(f"every {count} {unit}", 70)
    except Refusal:
        assert count != 1
    else:
        assert {b - a for a, b in pairwise(found)} == {timedelta(**{unit: count})}


@given(st.permutations(["daily", "weekly", "every month", "each quarter", "once a year"]))
def test_two_periods_are_refused(periods):
    with pytest.raises(Refusal, match="contradicts"):
        schedules.parse(", ".join(periods[:2]))


@pytest.mark.parametrize("words", ["hourly every morning", "every 5 minutes each night"])
def test_a_part_of_the_day_is_not_taken_for_all_of_it(words):
    with pytest.raises(Refusal, match="Say at what time"):
        schedules.parse(words)


@given(st.integers(1, 4), st.integers(0, 6), times())
def test_a_weekday_of_the_month_runs_once_in_each_month(place, day, time):
    nth = ["first", "2nd", "third", "4th"][place - 1]
    found = runs(f"the {nth} {calendar.day_name[day]} of every month at {time[1]}", 12)
    assert len({(run.year, run.month) for run in found}) == 12
    assert {((run.day + 6) // 7, run.weekday(), run.hour) for run in found} == {
        (place, day, time[0][0])
    }


@given(
    st.lists(st.sampled_from(WORDS), max_size=6).map(" ".join)
    | st.text("0*/,- L#am:\u0663", max_size=12)
)
@settings(max_examples=300)
def test_any_text_is_refused_or_is_a_schedule_that_fires(words):
    with suppress(Refusal):
        assert len(runs(words, 2)) == 2


@given(
    st.sampled_from(["daily", "on the 1st and last of the month", "the last Friday of the month"]),
    times(),
)
def test_words_become_cron_that_can_be_given_again(days, time):
    """The Console's forms and a rollback of switches both give it again."""
    cron = schedules.parse(f"{time[1]} {days}")
    assert cron.startswith("{1} {0} ".format(*time[0]))
    assert schedules.parse(cron) == cron


def test_cron_may_name_months():
    assert schedules.parse(" 0 6  1 JAN,JUL * ") == "0 6 1 JAN,JUL *"


def test_a_schedule_that_could_not_be_stored_is_refused():
    with pytest.raises(Refusal, match="at most 100 characters"):
        schedules.parse(",".join(map(str, range(60))) + " * * * *")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("every 5 hours", "evenly"),
        ("every 2 weeks", "evenly"),
        ("every other day", "evenly"),
        ("every 0 minutes", "evenly"),
        ("every other Sunday", "not a schedule"),
        ("every 2nd Sunday", "not a schedule"),
        ("every 2nd day", "not a schedule"),
        ("biweekly", "not a schedule"),
        ("daily on Sunday", "contradicts"),
        ("every 6 hours at 3am", "contradicts"),
        ("on the 1st on Monday", "contradicts|not a schedule"),
        ("monthly on Monday", "which Monday"),
        ("on the 31st", "last day"),
        ("at 3", "3am or 3pm"),
        ("every night at 11:30", "11:30am or 11:30pm"),
        ("nightly at 12:15", "12:15am or 12:15pm"),
        ("every evening at 5:30", "5:30am or 5:30pm"),
        ("every evening", "what time"),
        ("every Sunday night", "what time"),
        ("every Sunday night at 2am", "which day"),
        ("at 18 00", "not a schedule"),
        ("at 13pm", "not a time"),
        ("at 3am and 4:30pm", "same minute"),
        ("61 * * * *", "not a cron"),
        ("0 3 */30 * 1#2", "never run"),
    ],
)
def test_a_schedule_is_never_approximated(words, message):
    with pytest.raises(Refusal, match=message):
        schedules.parse(words)


@pytest.mark.parametrize(
    "words",
    [
        "every minute",
        "every 15 minutes",
        "every hour",
        "every 6 hours",
        "every day at 12am",
        "every Sunday at 3am",
        "every Monday and Thursday at 9:30am and 5:30pm",
        "every weekday at 12pm",
        "on the 1st and 22nd day of the month at 3am",
        "on the last day of the month at 11pm",
        "every quarter on the 1st day of the month at 3am",
    ],
)
def test_a_schedule_is_shown_in_the_words_that_make_it(words):
    cron = schedules.parse(words)
    assert schedules.describe(cron) == schedules.as_typed(cron) == words


@pytest.mark.parametrize("cron", ["17 * * * *", "0 9-17 * * 1-5", "0 3 1 * 1", "0 3 * 6 1#2"])
def test_an_unusual_schedule_is_explained_and_edited_as_cron(cron):
    assert schedules.as_typed(cron) == cron
    assert "*" not in schedules.describe(cron)
    assert schedules.describe(cron).startswith("at ")
