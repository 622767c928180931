"""Ways to read a column's values as days, times of day, durations or timestamps."""

import re
from collections.abc import Iterator
from datetime import date
from functools import lru_cache

import polars as pl

from apps.core import hints
from apps.core.errors import Refusal
from apps.tables.reading.messages import type_name
from apps.tables.reading.options import ColumnType
from apps.tables.reading.values import Interpretation, LineValue, matches, only

# English, then Spanish, French, German, Italian and Portuguese.
MONTH_NAMES = [
    "january enero janvier januar gennaio janeiro",
    "february febrero février februar febbraio fevereiro",
    "march marzo mars märz mrz março",
    "april abril avril aprile",
    "may mayo mai maggio maio",
    "june junio juin juni giugno junho",
    "july julio juillet juli luglio julho",
    "august agosto août",
    "september septiembre septembre settembre setembro",
    "october octubre octobre oktober ottobre outubro",
    "november noviembre novembre novembro",
    "december diciembre décembre dezember dicembre dezembro",
]
YEAR_FIRST = re.compile(r"(\d{4})(?:([-/.])|年)(\d\d?)(?:\2|月)(\d\d?)日?", re.ASCII)
COMPACT = re.compile(r"([12]\d{3}|9999|0001)(\d\d)(\d\d)", re.ASCII)
NUMERIC = re.compile(r"(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)", re.ASCII)
WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
DAY = r"(?P<day>[0-9]{1,2})(?:st|nd|rd|th|er|\.)?"
MONTH = r"(?P<month>[^\W\d_]{3,10})\.?"
YEAR = r"(?P<year>[0-9]{4}|[0-9]{2})"
GAP = r"(?: de |,? |[-/])"
NAMED = [
    re.compile(f"{WEEKDAY}{DAY}{GAP}?{MONTH}{GAP}?{YEAR}"),
    re.compile(f"{WEEKDAY}{MONTH}{GAP}{DAY}{GAP}{YEAR}"),
    re.compile(f"(?P<year>[0-9]{{4}}){GAP}{MONTH}{GAP}{DAY}"),
]
FIRST_SHORT_YEAR = 1950


@lru_cache(maxsize=50_000)
def parse_day(text: str, order: str, declared: bool) -> str | None:
    """The day in ISO form, or None. More spellings count where a date is `declared`."""
    parts = _in_figures(text, order, declared) or _in_words(text.lower())
    if not parts:
        return None
    year, month, day = map(int, parts)
    if len(parts[0]) == 2:
        year = FIRST_SHORT_YEAR + (year - FIRST_SHORT_YEAR) % 100
    try:
        return date(year, month, day).isoformat()
    except ValueError:
        return None


def _in_figures(text: str, order: str, declared: bool) -> tuple[str, str, str] | None:
    if found := YEAR_FIRST.fullmatch(text):
        return found[1], found[3], found[4]
    if found := COMPACT.fullmatch(text):
        return found[1], found[2], found[3]
    if not (found := NUMERIC.fullmatch(text)):
        return None
    first, mark, second, last = found.groups()
    if mark == "." and len(last) == 2 and len(text) < 8 and not declared:
        return None  # 1.2.10 is a version.
    if order == "ymd":
        return (first, second, last) if len(first) == len(last) == 2 else None
    return (last, second, first) if order == "dmy" else (last, first, second)


def _in_words(text: str) -> tuple[str, str, str] | None:
    found = next(filter(None, (pattern.fullmatch(text) for pattern in NAMED)), None)
    if not found:
        return None
    months = [n for n, names in enumerate(MONTH_NAMES, 1) if f" {found['month']}" in f" {names}"]
    return (found["year"], str(months[0]), found["day"]) if len(months) == 1 else None


HOUR_AND_MINUTE = "(?:[01][0-9]|2[0-3]):[0-5][0-9]"
CLOCK = (
    r"(?<hour>[0-9]{1,2}):(?<minute>[0-5][0-9])"
    r"(?::(?<second>[0-5][0-9])(?:[.,](?<fraction>[0-9]+))?)?"
    r"(?:[ \xa0\u202f]?(?<half>[AaPp])\.? ?[Mm]\.?)?"
)
MICROSECONDS = 6
TOO_FINE = {"fine": "has more decimals than the column keeps, and is never rounded"}
ROUNDED = {"rounded": "has a seventh decimal, and is rounded to a microsecond"}
UNIT = r"[0-9]{1,6}(?:\.[0-9]+)? ?(?:d|days?|h|hrs?|hours?|m|mins?|minutes?|s|secs?|seconds?)"
#: 26:00:00, "1 day, 2:00:00", PT1H30M and "1h 30m", all of which PostgreSQL reads.
DURATION = (
    r"(?:-?[0-9]{1,6} days?,? )?[-+]?[0-9]{1,6}:[0-5][0-9](?::[0-5][0-9](?:\.[0-9]+)?)?"
    r"|P(?:[0-9]{1,6}D)?T(?:[0-9]{1,6}H)?(?:[0-9]{1,6}M)?(?:[0-9]{1,6}(?:\.[0-9]+)?S)?"
    rf"|{UNIT}(?: {UNIT}){{0,3}}"
)
HOURS_NAME = re.compile(r"(^|_)(hours|hrs|worked|overtime|h+_mm|horas|heures|stunden)($|_)")
DURATION_NAME = re.compile(r"duration|duraci|durée|dauer|elapsed|(^|_)(length|spent|runtime)($|_)")


def plain_seconds(reading: Interpretation) -> str:
    digits = 9 if "rounded" in reading.facts else _digits(reading.target)
    return ":[0-5][0-9]" + (rf"(?:\.[0-9]{{1,{digits}}})?" if digits else "")


def spell_clock(parts: pl.DataFrame) -> pl.Series:
    """HH:MM:SS from the groups of CLOCK, or null where there is no such time."""
    hour, half = pl.col("hour").cast(pl.Int32), pl.col("half").str.to_lowercase()
    hour = (
        pl.when(half.is_null() & (hour < 24))
        .then(hour)
        .when(half.is_not_null() & hour.is_between(1, 12))
        .then(hour % 12 + 12 * (half == "p").cast(pl.Int32))
    )
    fraction = ("." + pl.col("fraction")).str.strip_chars_end("0").str.strip_suffix(".")
    clock = pl.format(
        "{}:{}:{}{}",
        hour.cast(pl.String).str.zfill(2),
        pl.col("minute"),
        pl.col("second").fill_null("00"),
        fraction.fill_null(""),
    )
    return parts.select(clock).to_series()


def observe_decimals(parsed: pl.Series, target: ColumnType | None) -> tuple[str, pl.Series]:
    """No column keeps more than microseconds. One that keeps less would lose what others keep."""
    digits = _digits(target)
    fact = "rounded" if digits == MICROSECONDS else "fine"
    return fact, parsed.str.contains(rf"\.[0-9]{{{digits + 1}}}")


def _digits(target: ColumnType | None) -> int:
    return MICROSECONDS if target is None or target.size is None else target.size


class Times(Interpretation):
    """A column is of durations if a value is no time of day, or if its name says so."""

    remarks = ROUNDED

    def __init__(self, target: ColumnType | None, name: str = "") -> None:
        super().__init__(target)
        self.noun = "a time of day" if target else "a time of day or a duration"
        self.is_in_hours = bool(HOURS_NAME.search(name))
        self.is_named_for_length = self.is_in_hours or bool(DURATION_NAME.search(name))

    @property
    def type(self) -> str:
        is_length = "length" in self.facts or (self.is_named_for_length and not self.target)
        return "interval" if is_length and "half" not in self.facts else "time"

    @property
    def plain(self) -> str | None:
        optional = "?" if "short" in self.facts else ""
        return f"{HOUR_AND_MINUTE}(?:{plain_seconds(self)}){optional}" if self.convincing else None

    @property
    def convincing(self) -> bool:
        # 3:45 alone may be the length of a song, and 5m a distance.
        is_mixed = self.facts.keys() >= {"length", "half"}
        is_named = self.is_named_for_length and "not metres" in self.facts
        return ("certain" in self.facts or is_named) and not is_mixed

    def parse(self, values: pl.Series) -> pl.Series:
        clocks = spell_clock(values.str.extract_groups(rf"\A{CLOCK}\z").struct.unnest())
        if self.target or not clocks.has_nulls():
            return clocks
        is_duration = matches(values, DURATION) & values.str.contains("[0-9]")
        return clocks.fill_null(only(values, is_duration))

    def observe(self, values: pl.Series, parsed: pl.Series) -> Iterator[tuple[str, pl.Series]]:
        yield "certain", values.str.contains(r"[0-9]{2}:|:.* |[0-9]:[0-9]+[AaPp]|P|[a-z] [0-9]")
        yield "not metres", ~values.str.ends_with("m")
        yield "length", ~matches(parsed, f"{HOUR_AND_MINUTE}:.*")
        yield "half", values.str.contains(r":.*[AaPp]\.? ?[Mm]")
        yield "short", matches(values, "[-+]?[0-9]+:[0-9]+")
        yield observe_decimals(parsed, self.target)

    def reservation(self) -> tuple[LineValue, str] | None:
        if self.type == "interval" and "short" in self.facts and not self.is_in_hours:
            return self.facts["short"], "may be hours and minutes, or minutes and seconds"
        return None

    def objections(self) -> dict[str, str]:
        return TOO_FINE


class Intervals(Interpretation):
    """For a column that is known to be one. PostgreSQL reads more forms than DURATION has."""

    noun = "a duration"
    type = "interval"
    plain = None

    def parse(self, values: pl.Series) -> pl.Series:
        return values


LEAP_YEAR = "[12][0-9](?:0[48]|[2468][048]|[13579][26])|2000"
PLAIN_DAY = (
    "(?:[12][0-9]{3}-(?:(?:0[1-9]|1[0-2])-(?:0[1-9]|1[0-9]|2[0-8])"
    f"|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31)|(?:{LEAP_YEAR})-02-29)"
)
OFFSET = "[-+](?:0[0-9]|1[0-5])(?::?[0-5][0-9](?::[0-5][0-9])?)?"
PARTS = rf"\A(?<day>.{{6,40}}?)(?:(?:T|,? +| at ){CLOCK} ?(?<zone>Z|UTC|GMT|{OFFSET})?)?\z"
COMPACT_CLOCK = r"\A([0-9]{8})[T ]?([0-9]{2})([0-9]{2})([0-9]{2})"
HAS_OFFSET = r":.*[-+]"
SERIAL = "[1-7][0-9]{4}(?:[.,][0-9]+)?"
SERIAL_OF_1970 = 25_569


def spell_serials(values: pl.Series) -> pl.Series:
    """Spell a spreadsheet's day numbers, such as 46053.25, as timestamps to the second."""
    days = only(values, matches(values, SERIAL)).str.replace(",", ".").cast(pl.Float64)
    seconds = ((days - SERIAL_OF_1970) * 86_400).round().cast(pl.Int64)
    return values.zip_with(days.is_null(), (seconds * 1000).cast(pl.Datetime("ms")).dt.to_string())


class Datetimes(Interpretation):
    noun = "a date or timestamp"
    option = "date_order"
    remarks = {
        "century": "has a year of two digits, which is read as one from "
        f"{FIRST_SHORT_YEAR} to {FIRST_SHORT_YEAR + 99}",
        **ROUNDED,
    }

    def __init__(self, target: ColumnType | None, style: str, zone: str | None) -> None:
        super().__init__(target, style)
        self.zone = zone

    @property
    def type(self) -> str:
        if self.target:
            return self.target.base
        if "offset" in self.facts or (self.zone and "clock" in self.facts):
            return "timestamptz"
        return "timestamp" if "clock" in self.facts else "date"

    @property
    def plain(self) -> str | None:
        stamp = f"{PLAIN_DAY}[T ]{HOUR_AND_MINUTE}(?:{plain_seconds(self)})?"
        if self.type == "timestamptz":
            return f"{stamp}(?:Z|{OFFSET})" if "offset" in self.facts else None
        if "local" not in self.facts or (self.zone and not self.target):
            return None
        return stamp if self.type == "timestamp" else PLAIN_DAY

    def parse(self, values: pl.Series) -> pl.Series:
        if self.target and self.target.insisted:
            values = spell_serials(values)
        values = values.str.replace(COMPACT_CLOCK, "${1} ${2}:${3}:${4}")
        if not values.str.contains(":", literal=True).any():
            return self._parse_days(values)
        parts = values.str.extract_groups(PARTS).struct.unnest()
        days = self._parse_days(parts["day"])
        zones = parts["zone"].replace(["Z", "UTC", "GMT"], "+00:00").fill_null("")
        return days.zip_with(parts["hour"].is_null(), days + " " + spell_clock(parts) + zones)

    def convert(self, values: pl.Series) -> pl.Series:
        parsed = super().convert(values)
        if self.type != "timestamptz" or not self.zone:
            return parsed
        return parsed.zip_with(parsed.str.contains(HAS_OFFSET), self._place(parsed, self.zone))

    def observe(self, values: pl.Series, parsed: pl.Series) -> Iterator[tuple[str, pl.Series]]:
        has_offset = parsed.str.contains(HAS_OFFSET)
        yield "offset", has_offset
        yield "local", ~has_offset
        yield "clock", parsed.str.len_bytes() > 10
        yield "daytime", parsed.str.contains(" .*[1-9]")
        yield observe_decimals(parsed, self.target)
        yield "century", ~values.str.contains("[0-9]{4}")
        if self.zone:
            yield "shift", ~has_offset & self._place(parsed, self.zone).is_null()

    def objections(self) -> dict[str, str]:
        reasons = dict(TOO_FINE)
        if self.type == "date":
            reasons["daytime"] = "has a time of day, which a date column would lose"
        if self.type != "timestamptz":
            reasons["offset"] = (
                f"has a UTC offset, which a {type_name(self.type)} column would lose"
            )
        elif self.zone:
            reasons["shift"] = (
                f"is skipped or repeated when the clocks change in {self.zone}. Add its UTC offset"
            )
        else:
            reasons["local"] = (
                "has no UTC offset, but the column holds instants. "
                f"Name its zone with {hints.option('timezone')}"
            )
        return reasons

    def _parse_days(self, texts: pl.Series) -> pl.Series:
        distinct = texts.drop_nulls().unique()
        days = [parse_day(text[:50], self.style, bool(self.target)) for text in distinct]
        return texts.replace_strict(distinct, days, default=None, return_dtype=pl.String)

    @staticmethod
    def _place(parsed: pl.Series, zone: str) -> pl.Series:
        """Add the zone's offset to local times. It is null where there is not exactly one."""
        full = parsed.zip_with(parsed.str.len_bytes() > 10, parsed + " 00:00:00")
        local = only(full.str.head(19), ~full.str.contains(HAS_OFFSET)).str.to_datetime(
            "%Y-%m-%d %H:%M:%S", strict=False
        )
        try:
            placed = local.dt.replace_time_zone(zone, ambiguous="null", non_existent="null")
        except pl.exceptions.ComputeError:  # The system's zones may be newer than Polars'.
            message = (
                f"{hints.option('timezone')} cannot be {zone}. Give one such as Europe/Madrid."
            )
            raise Refusal(message, field="timezone") from None
        seconds = placed.dt.convert_time_zone("UTC").dt.to_string("%Y-%m-%d %H:%M:%S")
        return seconds + full.str.slice(19) + "+00:00"
