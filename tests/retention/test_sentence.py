from contextlib import suppress
from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.core import schedules
from apps.core.errors import Refusal
from apps.retention import sentence
from apps.retention.models import KeepRule

SCHEDULES = {
    "daily": "0 3 * * *",
    "every night at 11:30pm": "30 23 * * *",
    "at 3am": "0 3 * * *",
    "every day at 12 a.m.": "0 0 * * *",
    "at noon and midnight": "0 0,12 * * *",
    "every Sunday": "0 3 * * 0",
    "on Mondays, Wednesdays and Fri at 14:15": "15 14 * * 1,3,5",
    "weekly on Tuesday": "0 3 * * 2",
    "once a week": "0 3 * * 0",
    "on weekdays at 18": "0 18 * * 1-5",
    "every weekend": "0 3 * * 0,6",
    "hourly": "0 * * * *",
    "every 6 hours": "0 */6 * * *",
    "every six hours on Sundays": "0 */6 * * 0",
    "every 24 hours": "0 3 * * *",
    "every 15 minutes": "*/15 * * * *",
    "monthly": "0 3 1 * *",
    "on the 1st": "0 3 1 * *",
    "every month on the 1st and 15th at 4am": "0 4 1,15 * *",
    "on the last day of each month": "0 3 L * *",
    "on the first Monday of the month": "0 3 * * 1#1",
    "every 3 months": "0 3 1 */3 *",
    "quarterly": "0 3 1 */3 *",
    "every 7 days": "0 3 * * 0",
    "every 12 months": "0 3 1 1 *",
    "every Sunday 3am": "0 3 * * 0",
    "daily 04:30": "30 4 * * *",
    "Monday to Friday at 6pm": "0 18 * * 1-5",
    "Mon-Fri": "0 3 * * 1-5",
    "every morning at 6:30": "30 6 * * *",
    "every Saturday evening at 9pm": "0 21 * * 6",
    "on Sunday nights at 23:00": "0 23 * * 0",
    "nightly at 2:30": "30 2 * * *",
    "0 3 * * 7": "0 3 * * 7",
    "on cron '*/10 1,2 * * mon-fri'": "*/10 1,2 * * mon-fri",
}
RULES = {
    "delete rows from vsg_runs older than 90 days": (90, "days"),
    "Please delete all records older than 2 weeks from the vsg_runs table.": (2, "weeks"),
    "purge vsg_runs rows that are more than six months old": (6, "months"),
    "clean up vsg_runs after a year": (1, "years"),
    "remove anything in vsg_runs older than 36h": (36, "hours"),
    "delete all but the newest 1,000 rows from vsg_runs": (1000, "rows"),
    "delete everything except the last 30 days of vsg_runs": (30, "days"),
    "keep the newest 1000 in vsg_runs": (1000, "rows"),
    "in vsg_runs, keep only the 50 most recent rows": (50, "rows"),
    "keep the last 90 days of vsg_runs": (90, "days"),
    "keep vsg_runs for 18 months": (18, "months"),
    "delete all vsg_runs except the newest 1000": (1000, "rows"),
    "delete rows from vsg_runs except for the last 30 days": (30, "days"),
    "delete rows from vsg_runs older than fourteen days ago": (14, "days"),
    "keep the newest 1000 rows in vsg_runs and delete the rest": (1000, "rows"),
    "keep only the last month of vsg_runs": (1, "months"),
    "keep vsg_runs from the last 30 days": (30, "days"),
    "keep only rows in vsg_runs newer than 2 weeks": (2, "weeks"),
}


def test_every_rule_goes_with_every_schedule_before_or_after_it():
    for words, (amount, unit) in RULES.items():
        assert sentence.read(words).cron is None
        for when, cron in SCHEDULES.items():
            for said in (f"{words} {when}", f"{when}, {words}"):
                read = sentence.read(said)
                found = (read.table, read.rule, read.cron)
                assert found == ("vsg_runs", KeepRule(amount=amount, unit=unit), cron), said


def test_a_table_may_be_spelled_like_an_age():
    assert sentence.read("keep ads for 90 days").table == "ads"


def test_a_sentence_can_name_the_column_and_the_zone():
    for words in (
        "delete from crm.daily_runs where ended is older than 5 days at 3am Europe/Madrid",
        "delete crm.daily_runs older than 5 days by ended, daily in Europe/Madrid time",
    ):
        read = sentence.read(words)
        assert (read.table, read.column, read.timezone) == (
            "crm.daily_runs",
            "ended",
            "Europe/Madrid",
        )


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("delete rows from runs older than 90 days except the failed ones", "except the failed"),
        ("delete rows from runs where status = 'done' older than 90 days", "status = 'done'"),
        ("delete failed runs older than 90 days", "failed runs"),
        ("don't delete rows from runs older than 90 days", "don't"),
        ("delete rows from runs not older than 90 days", "runs not"),
        ("delete rows from runs and logs older than 90 days", "runs and logs"),
        ("delete rows from runs older than 9 days older than 5 days", "older than 5"),
        ("delete rows from runs newer than 90 days", "no age"),
        ("delete the newest 1000 rows from runs", "no age"),
        ("delete the last 90 days of runs", "no age"),
        ("keep rows in runs older than 90 days", "older than"),
        ("keep the newest 1.000 rows in runs", "no age"),
        ("delete rows from runs older than 1.5 years", "no age"),
        ("delete rows from runs older than -5 days", "no age"),
        ("delete rows from runs older than 3m", "no age"),
        ("delete rows from runs older than 0 days", "keep nothing"),
        ("keep the newest 1000", "no table"),
        ("keep any rows in runs", "no age"),
        ("keep the last 12 monthly reports", "which rows, or when"),
        ("delete hourly metrics older than 7 days", "which rows, or when"),
        ("delete weekend rows from runs older than 7 days", "which rows, or when"),
        ("delete rows from Sunday runs older than 7 days", "which rows, or when"),
        ("delete daily old runs after a year, at 3am", "which rows, or when"),
        ("delete runs older than 9 days except the newest 5", "except the newest"),
        ("delete runs older than 9 days but keep the newest 5", "but keep"),
        ("keep runs except the last 30 days", "except"),
        ("x" * 1001, "at most 1,000"),
    ],
)
def test_what_is_not_understood_is_refused(words, message):
    with pytest.raises(Refusal, match=message):
        sentence.read(words)


UNITS = {"minutes": "min", "hours": "hrs", "days": "d", "weeks": "wk", "months": "month"}
FORMS = [
    "delete rows from {table} older than {age}",
    "purge {table} after {age}",
    "keep the last {age} of {table}",
    "remove everything in the {table} table that is more than {age} old",
]
TABLES = st.tuples(*[st.sampled_from(["daily", "keep", "rows", "d", "in", "w2"])] * 2).flatmap(
    lambda parts: st.sampled_from([".".join(parts), "_".join(parts)])
)


@given(
    st.sampled_from(FORMS),
    TABLES,
    st.builds(KeepRule, amount=st.integers(1, 10**9), unit=st.sampled_from(list(UNITS))),
    st.sampled_from(["{0} {1}", "{0:,} {1}", "{0}{2}", "{0}-{2}"]),
    st.sampled_from(list(SCHEDULES)),
)
def test_a_policy_is_read_back_from_its_sentence(form, table, rule, age, when):
    words = form.format(table=table, age=age.format(rule.amount, rule.unit, UNITS[rule.unit]))

    read = sentence.read(f"{words} {when} by {table[:1]}_at")

    assert (read.table, read.rule, read.cron) == (table, rule, SCHEDULES[when])
    assert read.column == f"{table[:1]}_at"


SAID = st.tuples(st.sampled_from(list(RULES)), st.sampled_from(list(SCHEDULES))).map(" ".join)
WORDS = sorted({*" ".join([*RULES, *SCHEDULES, '" . -1 ٣ İ']).split()})


@settings(max_examples=200)
@given(SAID, st.integers(0, 20), st.sampled_from(["not", "failed", "unless", "status=1", "or"]))
def test_a_word_that_is_not_understood_is_never_passed_over(said, place, word):
    words = said.split()
    words.insert(place % (len(words) + 1), word)

    with pytest.raises(Refusal):
        sentence.read(" ".join(words))


def test_any_jumble_of_words_is_refused_or_gives_a_schedule_that_fires():
    understood = []

    @settings(max_examples=250)
    @given(SAID, st.integers(0, 20), st.sampled_from(WORDS))
    def check(said, place, word):
        words = said.split()
        words[place % len(words)] = word
        with suppress(Refusal):
            understood.append(sentence.read(" ".join(words)))

    check()
    assert len(understood) > 10
    for cron in {read.cron for read in understood} - {None}:
        schedules.validate(cron)


@pytest.mark.parametrize(
    ("now", "amount", "unit", "cutoff"),
    [
        ("2026-03-31 12:00", 1, "months", "2026-02-28 12:00:00+01:00"),
        ("2028-02-29 00:00", 1, "years", "2027-02-28 00:00:00+01:00"),
        ("2026-03-29 12:00", 1, "days", "2026-03-28 12:00:00+01:00"),
        ("2026-03-29 12:00", 24, "hours", "2026-03-28 11:00:00+01:00"),
    ],
)
def test_days_go_by_the_calendar_and_hours_by_the_clock(now, amount, unit, cutoff):
    local = datetime.fromisoformat(now).replace(tzinfo=ZoneInfo("Europe/Madrid"))
    assert str(KeepRule(amount=amount, unit=unit).cutoff(local)) == cutoff
