"""Values that Python spells in each style are read back, and nothing else is misread."""

import re
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from zoneinfo import ZoneInfo

import polars as pl
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.core import inputs
from apps.core.errors import Refusal
from apps.tables.reading import ReadOptions
from apps.tables.reading.datetimes import Datetimes, Times, parse_day
from apps.tables.reading.options import ColumnType
from apps.tables.reading.values import CERTAIN, LIKELY, Booleans, Numbers, matches
from tests.strategies import made_of
from tests.tables.reading.tables import column, read

few = settings(max_examples=40)
DAY_FORMS = {
    "dmy": ["%d/%m/%Y", "%-d.%-m.%Y", "%d-%m-%Y", "%-d %B %Y", "%a, %d %b %Y", "%Y-%m-%d"],
    "mdy": ["%m/%d/%Y", "%-m-%-d-%Y", "%b %-d, %Y", "%A, %B %d, %Y", "%Y/%-m/%-d"],
}
CLOCK_FORMS = ["%H:%M:%S.%f", "%-H:%M:%S,%f", "%-I:%M:%S.%f %p", "%I:%M:%S.%f%P"]
MOMENTS = st.datetimes(datetime(1000, 1, 1), datetime(9999, 1, 1))  # noqa: DTZ001


def parsed(reading, texts):
    return reading.convert(pl.Series(texts, dtype=pl.String)).to_list()


def several(values):
    return st.lists(values, min_size=1, max_size=8)


@few
@given(
    several(st.builds(lambda n, e: Decimal(f"{n}e-{e}"), st.integers(), st.integers(0, 20))),
    st.sampled_from([",.", ".,", " ,", "'.", "\u202f,"]),
    st.sampled_from(["-{}", "({})", "{}-", "\u2212{}"]),
    st.sampled_from(["{}", "${}", "{} €"]),
)
def test_a_number_keeps_every_digit_however_it_is_written(numbers, marks, minus, currency):
    def spell(number):
        digits = format(number.copy_abs(), ",f").translate(str.maketrans(",.", marks))
        sign = minus if number < 0 else "{}"
        outer, inner = (currency, sign) if minus == "{}-" else (sign, currency)
        return outer.format(inner.format(digits))

    expected = [format(number, "f") for number in numbers]
    assert parsed(Numbers(None, marks[1]), list(map(spell, numbers))) == expected


@few
@given(several(made_of("1", "0", "234", ",", ".", "-", "+", "(", ")", " ", "e", "$", most=6)))
def test_what_passes_for_a_number_has_the_digits_that_were_written(texts):
    for style in ".,":
        for text, number in zip(texts, parsed(Numbers(None, style), texts), strict=True):
            if number is not None and "e" not in text:
                assert re.sub(r"\D", "", text).lstrip("0") == re.sub(r"\D", "", number).lstrip("0")
                assert Decimal(number).is_signed() == bool({"-", "("} & set(text))


@few
@given(
    st.integers(3, 6),
    st.integers(-2, 3),
    several(st.builds(Decimal.scaleb, st.integers(-2000, 2000).map(Decimal), st.integers(-4, 3))),
)
def test_a_number_fits_a_column_only_if_postgresql_would_store_it_as_it_is(size, scale, numbers):
    reading = Numbers(ColumnType.parse(f"numeric({size},{scale})"), ".")
    texts = pl.Series([format(number, "f") for number in numbers])
    excess = dict(reading.observe(texts, reading.parse(texts)))["excess"]

    units = [number.scaleb(scale) for number in numbers]
    assert excess.to_list() == [bool(n % 1) or abs(n) >= 10**size for n in units]
    if reading.plain:
        assert not (excess & matches(texts, reading.plain)).any()


@given(MOMENTS, st.sampled_from([(o, form) for o, forms in DAY_FORMS.items() for form in forms]))
def test_a_day_is_read_back_in_every_spelling(moment, spelling):
    order, form = spelling
    assert parse_day(moment.strftime(form), order, False) == moment.date().isoformat()


@given(st.integers(0, 32), st.integers(0, 13), st.integers(1896, 2104))
def test_figures_are_a_day_only_if_the_calendar_has_it(day, month, year):
    text = f"{day}/{month}/{year}"
    try:
        expected = datetime.strptime(text, "%d/%m/%Y").date().isoformat()  # noqa: DTZ007
    except ValueError:
        expected = None
    assert parse_day(text, "dmy", False) == expected


@few
@given(several(st.times()), st.sampled_from(CLOCK_FORMS))
def test_a_time_is_read_back_in_every_spelling(times, form):
    texts = [each.strftime(form) for each in times]
    assert list(map(time.fromisoformat, parsed(Times(None), texts))) == times


@few
@given(several(MOMENTS), st.sampled_from(DAY_FORMS["mdy"]), st.integers(-48, 56))
def test_an_instant_is_read_back_with_its_offset(moments, form, quarters):
    moments = [each.replace(tzinfo=timezone(timedelta(minutes=15 * quarters))) for each in moments]
    texts = [each.strftime(f"{form} {CLOCK_FORMS[2]} %z") for each in moments]
    assert list(map(datetime.fromisoformat, parsed(Datetimes(None, "mdy", None), texts))) == moments


@few
@given(
    several(st.datetimes(datetime(1970, 1, 1), datetime(2099, 1, 1))),  # noqa: DTZ001
    st.sampled_from(["Europe/Madrid", "America/New_York", "Asia/Kathmandu"]),
)
def test_a_local_time_is_the_instant_that_zoneinfo_makes_of_it(moments, zone):
    def instant(moment):
        both = {moment.replace(tzinfo=ZoneInfo(zone), fold=n).astimezone(UTC) for n in (0, 1)}
        return both.pop() if len(both) == 1 else None

    texts = parsed(Datetimes(ColumnType.parse("timestamptz"), "dmy", zone), list(map(str, moments)))
    assert [text and datetime.fromisoformat(text) for text in texts] == list(map(instant, moments))


@few
@given(
    st.sampled_from(CERTAIN + LIKELY),
    several(st.booleans()),
    st.sampled_from([str.lower, str.upper, str.title]),
)
def test_booleans_are_read_back_in_any_case_and_near_misses_are_not(words, truths, case):
    texts = [case(words[not truth]) for truth in truths]
    assert parsed(Booleans(None), texts) == [str(truth).lower() for truth in truths]
    assert set(parsed(Booleans(None), [f"{text}?" for text in texts])) == {None}


FRAGMENTS = ["1", "0", "31", "2026", "2026-02-28", "5/2/26", "Feb", "12:30", ":59", "+02", "Z"]
FRAGMENTS += [".", ",", "-", "/", " ", "T", "e", "$", "pm", "true", "no", "n/a", "inf", "٣"]
READERS = {
    "bigint": int,
    "numeric": Decimal,
    "boolean": lambda text: ["true", "false", "t", "f", "yes", "no"].index(text.lower()),
    "date": lambda text: date.fromisoformat(text[:10]),
    "time": time.fromisoformat,
    "timestamp": datetime.fromisoformat,
    "timestamptz": datetime.fromisoformat,
    "text": str,
}


@settings(max_examples=35)
@given(
    st.lists(made_of(*FRAGMENTS, most=3), min_size=1, max_size=2),
    st.none() | st.sampled_from(list(READERS)),
)
def test_any_column_is_refused_or_has_only_values_of_its_type(texts, kind):
    try:
        table = read(
            column(*texts), types={"x": kind} if kind else {}, header_line=1, delimiter=";"
        )
    except Refusal:
        return
    for value in filter(None, table.values):
        assert READERS[table.types[-1]](value) is not None


@few
@given(
    st.sampled_from(["numeric", "Decimal", "varchar", "time", "timestamp", "int"]),
    st.lists(st.sampled_from([0, 1, 6, 7, -3, 1000, 9999, 99_999_999]), max_size=2),
)
def test_any_size_of_a_type_is_refused_or_one_that_postgresql_keeps(base, sizes):
    wanted = base + (f"({', '.join(map(str, sizes))})" if sizes else "")
    try:
        target = ColumnType.parse(inputs.build(ReadOptions, {"types": {"x": wanted}}).types["x"])
    except Refusal:
        return
    least, most = {"numeric": (1, 1000), "varchar": (1, 10_485_760)}.get(target.base, (0, 6))
    assert [target.size, target.scale] == [*(sizes or [None]), 0][:2]
    assert target.size is None or (least <= target.size <= most and abs(target.scale) <= 1000)
