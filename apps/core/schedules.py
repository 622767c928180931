"""Schedules: when a cron expression is due, and reading and saying one in words.

Celery's own crontab differs from cron, so it is not used. What cron cannot keep exactly, such as
"every 5 hours", is refused and never approximated.
"""

import calendar
import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from itertools import islice
from zoneinfo import ZoneInfo

from cronsim import CronSim, CronSimError

from apps.core.errors import Refusal


def validate(cron: str) -> None:
    if len(cron.split()) != 5:
        raise Refusal(f"{cron!r} is not a cron expression of five fields, such as '0 3 * * 0'.")
    try:
        ways = [CronSim(cron, datetime.now(UTC), reverse=reverse) for reverse in (False, True)]
    except CronSimError as error:
        raise Refusal(f"{cron!r} is not a cron expression: {error}.") from error
    if not all(next(slots, None) for slots in ways):
        raise Refusal(f"No day in the calendar fits {cron!r}, so it would never run.")


def next_slots(cron: str, zone: ZoneInfo, after: datetime, count: int = 1) -> list[datetime]:
    return list(islice(CronSim(cron, after.astimezone(zone)), count))


def latest_slot(cron: str, zone: ZoneInfo, now: datetime) -> datetime:
    """The last time that `cron` was due, up to and including `now`, in UTC."""
    start = (now.astimezone(UTC).replace(microsecond=0) + timedelta(seconds=1)).astimezone(zone)
    return next(CronSim(cron, start, reverse=True)).astimezone(UTC)


MAX_SENTENCE_LENGTH = 1_000

_WORDS = ["one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
_NUMBERS = {word: index + 1 for index, word in enumerate([*_WORDS, "eleven", "twelve"])}
_NUMBERS |= {"a": 1, "an": 1, "fourteen": 14, "fifteen": 15, "eighteen": 18, "twenty": 20}
_NUMBERS |= {"thirty": 30, "sixty": 60, "ninety": 90}
#: A whole number: 1000, 1,000 or a small one in words.
NUMBER = rf"(?:[0-9]{{1,3}}(?:,[0-9]{{3}}){{1,3}}|[0-9]{{1,12}}|{'|'.join(_NUMBERS)})"


class Sentence:
    def __init__(self, sentence: str) -> None:
        if len(sentence) > MAX_SENTENCE_LENGTH or "\0" in sentence:
            raise Refusal(f"Say it in plain text of at most {MAX_SENTENCE_LENGTH:,} characters.")
        # Punctuation between words means nothing here. That inside a number or a name does.
        self.rest = " ".join(re.sub(r"[,;.!]+(?=\s|$)", " ", sentence).split())

    def take(self, pattern: str) -> re.Match[str] | None:
        """Remove the first run of whole words that matches, in any case."""
        found = re.search(rf"(?<!\S)(?:{pattern})(?!\S)", self.rest, re.IGNORECASE | re.ASCII)
        if found:
            self.rest = " ".join(f"{self.rest[: found.start()]} {self.rest[found.end() :]}".split())
        return found


def read_number(word: str) -> int:
    return _NUMBERS.get(word.lower()) or int(word.replace(",", ""))


EXAMPLES = "daily, every Sunday at 3am, every 6 hours, on the 1st, or a cron expression"
MAX_CRON_LENGTH = 100
USUAL_TIME = {"minute": "0", "hour": "3"}

_DAYS = ("sun", "mon", "tue", "wed", "thu", "fri", "sat")
_DAY = r"(?:sun|mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?)(?:day)?s?"
_WORKING_WEEK = r"mon(?:day)?(?: to | through | ?- ?)fri(?:day)?"
_EVERY = r"(?:every|each|once (?:an?|per|every))"
_AND = r"(?: and | & | )"
_PLAIN_CLOCK = r"(?:\d\d?(?:[:.]\d\d)? ?[ap]\.?m\.?|\d\d?:\d\d|midnight|noon)"
#: A bare number is a time only after "at" or "and".
_CLOCK = rf"(?:{_PLAIN_CLOCK}|\d\d?)"
_MORE_CLOCKS = rf"(?: (?:and|&) {_CLOCK}| {_PLAIN_CLOCK}| \d\d?(?= (?:\d\d? )*(?:and|&) \d))*"
#: The hours that each part of the day can mean.
_PARTS = {"morning": range(12), "evening": range(16, 24), "night": (*range(6), *range(18, 24))}
_PART = f"(?:{'|'.join(_PARTS)})"
_NTH = r"(?:\d\d?(?:st|nd|rd|th)|first|last)"
_OF_MONTH = r"of (?:the|each|every) month"
_PLACES = {"first": "#1", "1st": "#1", "second": "#2", "2nd": "#2", "third": "#3", "3rd": "#3"}
_PLACES |= {"fourth": "#4", "4th": "#4", "last": "L"}
_ORDINALS = {"1": "st", "2": "nd", "3": "rd", "21": "st", "22": "nd", "23": "rd"}
_FIELD = r"(?:(?:\d\d?|\*)(?:[,/#-]\d\d?)*L?|L)"
_NAMED_DAYS = rf"(?:{'|'.join(_DAYS)})(?:[,-](?:{'|'.join(_DAYS)}))*"
_CRON = rf"(?:{_FIELD} ){{4}}(?:{_FIELD}|{_NAMED_DAYS})(?! {_FIELD}(?!\S))"
_LENGTHS = {"minute": 60, "hour": 24, "month": 12}
_ADVERBS = {"hourly": "hour", "daily": "day", "nightly": "night", "weekly": "week"}
_ADVERBS |= {"monthly": "month", "quarterly": "quarter", "yearly": "year", "annually": "year"}
_SAME = {("day", 7): "week", ("month", 12): "year"}
#: Words that can describe rows as well as a schedule, as in "monthly reports".
ADJECTIVE = rf"(?:{'|'.join(_ADVERBS)}|weekdays?|weekends?|{_DAY})"

#: What each period fixes, and what it leaves to the rest of the sentence with these defaults.
_PERIODS: dict[str, tuple[dict[str, str], dict[str, str]]] = {
    "day": ({"day": "*", "weekday": "*"}, {}),
    **{part: ({"day": "*", "weekday": "*"}, {}) for part in _PARTS},
    "week": ({"day": "*"}, {"weekday": "0"}),
    "quarter": ({"month": "*/3"}, {"day": "1"}),
    "year": ({"month": "1"}, {"day": "1"}),
}


def parse(words: str) -> str:
    """The cron expression for a text that holds a schedule and nothing else."""
    text, cron = Sentence(words), " ".join(words.split())
    try:
        # First, because a sentence takes only cron's commoner forms.
        validate(cron)
    except Refusal:
        cron = take_schedule(text) or ""
        if not cron or text.rest:
            raise Refusal(
                f"{words!r} is not a schedule that Bulkhead knows. Try {EXAMPLES}."
            ) from None
    if len(cron) > MAX_CRON_LENGTH:
        raise Refusal(f"A schedule has at most {MAX_CRON_LENGTH} characters. Use ranges and steps.")
    return cron


def describe(cron: str) -> str:
    """For a person to read, as in "every Sunday at 3am". No schedule gives no words."""
    if not cron or (words := as_typed(cron)) != cron:
        return cron and words
    explained = CronSim(cron, datetime.now(UTC)).explain()
    return explained[0].lower() + explained[1:]


def as_typed(cron: str) -> str:
    """For a form's field: words that `parse` reads as this very cron, or else the cron."""
    with suppress(Refusal, ValueError, LookupError):
        if parse(words := _words(*cron.split())) == cron:
            return words
    return cron


def _words(*fields: str) -> str:
    minute, hour, day, month, weekday = fields
    for unit, step in (("minute", minute), ("hour", hour)):
        if step.startswith("*"):
            return f"every {unit}" if step == "*" else f"every {step[2:]} {unit}s"
    if day != "*":
        days = " and ".join(
            "last" if d == "L" else d + _ORDINALS.get(d, "th") for d in day.split(",")
        )
        when = f"on the {days} day of the month"
        when = {"*": when, "*/3": f"every quarter {when}", "1": f"every year {when}"}[month]
    else:
        names = {"*": "day", "1-5": "weekday"}.get(weekday)
        days = names or " and ".join(calendar.day_name[int(d) - 1] for d in weekday.split(","))
        when = f"every {days}"
    past = f":{int(minute):02}" if int(minute) else ""
    times = (f"{int(h) % 12 or 12}{past}{'am' if int(h) < 12 else 'pm'}" for h in hour.split(","))
    return f"{when} at {' and '.join(times)}"


def take_schedule(text: Sentence) -> str | None:
    """Take the words about a schedule out of `text`, if it has any."""
    if found := text.take(rf"(?:on |at |with )?(?:cron:? )?['\"`]?({_CRON})['\"`]?"):
        validate(found[1])
        return found[1]
    fields = _Fields()
    for pattern, read in _PHRASES:
        while found := text.take(pattern):
            read(fields, found)
    is_all_day = fields.part and "*" in (fields.usual | fields.fixed)["hour"]
    if is_all_day or (fields.needs_time and "hour" not in fields.fixed):
        raise Refusal(f"Say at what time of the {fields.part}, as in: at 9pm.")
    return fields.as_cron() if fields.fixed else None


class _Fields:
    def __init__(self) -> None:
        self.fixed: dict[str, str] = {}
        self.usual = dict(USUAL_TIME)
        #: The part of the day that was named, and whether the usual time would misread it.
        self.part: str | None = None
        self.needs_time = False

    def fix(self, **values: str) -> None:
        for name, value in values.items():
            if self.fixed.setdefault(name, value) != value:
                raise Refusal(f"The schedule contradicts itself. Give one, such as {EXAMPLES}.")

    def as_cron(self) -> str:
        fields = self.usual | self.fixed
        return " ".join(
            fields.get(name, "*") for name in ("minute", "hour", "day", "month", "weekday")
        )


def _period(fields: _Fields, found: re.Match[str]) -> None:
    count = 2 if found["other"] else read_number(found["count"] or "1")
    unit = (found["unit"] or _ADVERBS[found["adverb"].lower()]).lower()
    if (unit, count) in _SAME:
        unit, count = _SAME[unit, count], 1
    if unit in _PARTS:
        fields.part, fields.needs_time = unit, unit != "night"
    if unit in _PERIODS and count == 1:
        fixed, usual = _PERIODS[unit]
    elif unit in _LENGTHS and 0 < count < _LENGTHS[unit] and _LENGTHS[unit] % count == 0:
        fixed = {unit: "*" if count == 1 else f"*/{count}"}
        usual = {"minute": {"hour": "*"}, "hour": {}, "month": {"day": "1"}}[unit]
    elif (unit, count) in {("minute", 60), ("hour", 24)}:
        fixed, usual = {"hour": "*"} if unit == "minute" else {"day": "*"}, {}
    else:
        raise Refusal(
            f"A calendar cannot keep {found[0].strip()!r} evenly. Choose minutes that divide an "
            "hour, hours that divide a day, days of the week, or days of the month."
        )
    # "Every 6 hours, every day" is one schedule, and "daily, weekly" is two.
    fields.fix(period="day" if unit in ("minute", "hour", *_PARTS) else unit, **fixed)
    fields.usual |= usual


def _weekday_of_month(fields: _Fields, found: re.Match[str]) -> None:
    fields.fix(day="*", weekday=f"{_DAYS.index(found[2][:3].lower())}{_PLACES[found[1].lower()]}")


def _weekdays(fields: _Fields, found: re.Match[str]) -> None:
    words = found[1].lower()
    groups = {"weekday": "1-5", "weekend": "0,6"}
    if re.fullmatch(_WORKING_WEEK, words):
        words = "weekday"
    days = sorted({_DAYS.index(day[:3]) for day in re.findall(_DAY, words)})
    fields.fix(day="*", weekday=groups.get(words.rstrip("s")) or ",".join(map(str, days)))
    if found["part"]:
        fields.part, fields.needs_time = found["part"].lower(), True
    if "month" in fields.fixed:
        raise Refusal(f"Say which {found[1]} of the month, as in: the first Monday of the month.")


def _days_of_month(fields: _Fields, found: re.Match[str]) -> None:
    named = {"first": "1", "last": "L"}
    days = [named.get(day) or day[:-2] for day in re.findall(_NTH, found[1].lower())]
    if any(day != "L" and not 1 <= int(day) <= 28 for day in days):
        raise Refusal("Choose a day from the 1st to the 28th, or the last day of the month.")
    fields.fix(day=",".join(days), weekday="*")


def _times(fields: _Fields, found: re.Match[str]) -> None:
    times = sorted({_time(clock, fields.part) for clock in re.findall(_CLOCK, found[1].lower())})
    if len({minute for _, minute in times}) > 1 or "minute" in fields.fixed:
        raise Refusal("A schedule's times must all be at the same minute past the hour.")
    if fields.part == "night" and fields.fixed["weekday"] != "*" and times[0][0] < 12:
        raise Refusal("A night spans two days. Say which day, as in: every Monday at 2am.")
    fields.fix(minute=str(times[0][1]), hour=",".join(str(hour) for hour, _ in times))


def _time(clock: str, part: str | None) -> tuple[int, int]:
    clock = {"midnight": "00:00", "noon": "12:00"}.get(clock, clock)
    hour, minute = [*map(int, re.findall(r"\d+", clock)), 0][:2]
    is_twelve_hour = "m" in clock
    if clock.isdecimal() and 1 <= hour <= 12:
        raise Refusal(f"Is that {hour}am or {hour}pm? Say which.")
    if part and not is_twelve_hour and 1 <= hour <= 12 and hour not in _PARTS[part]:
        raise Refusal(f"Is that {clock}am or {clock}pm? Say which.")
    if minute > 59 or hour not in (range(1, 13) if is_twelve_hour else range(24)):
        raise Refusal(f"{clock} is not a time of day.")
    return (hour % 12 + 12 * ("p" in clock) if is_twelve_hour else hour), minute


_PHRASES: list[tuple[str, Callable[[_Fields, re.Match[str]], None]]] = [
    (rf"(?:on |every )?(?:the )?({'|'.join(_PLACES)}) ({_DAY}) {_OF_MONTH}", _weekday_of_month),
    (
        rf"(?:on the|every) ({_NTH}(?:{_AND}(?:the )?{_NTH})*)"
        rf"(?:(?: day)? {_OF_MONTH}|(?<!last)(?! (?:{_DAY}|day|week|hour)))",
        _days_of_month,
    ),
    (
        rf"{_EVERY} (?:(?P<count>{NUMBER}) ?|(?P<other>other) )?"
        rf"(?P<unit>minute|hour|day|{_PART}|week|month|quarter|year)s?"
        rf"|(?P<adverb>{'|'.join(_ADVERBS)})",
        _period,
    ),
    (
        rf"(?:every |each |on )?(weekdays?|weekends?|{_WORKING_WEEK}|{_DAY}(?:{_AND}{_DAY})*)"
        rf"(?: (?P<part>{_PART})s?)?",
        _weekdays,
    ),
    (rf"(?:at |(?={_PLAIN_CLOCK}(?!\S)))({_CLOCK}{_MORE_CLOCKS})", _times),
]
