"""How numbers, dates and words are written, and the one form in which they are compared."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import suppress
from datetime import date
from functools import lru_cache

from apps.core.text import fold

SHORTEST_NUMBER, MAX_NUMBER_LENGTH = 7, 19
#: Digits with nothing between them are a count or an amount, unless there are this many.
SHORTEST_BARE_NUMBER = 9

#: A number without its sign, a day, or a word in lower case and without accents.
Key = float | date | str

#: Words of any text, and names that are also countries or months. None gives a value away.
COMMON_WORDS = frozenset(
    """
    a an and are as at be but by can de der die do el en for from has he her his if in is it la le
    me my new no nor not of off on one or our out per she so the to two und up us was we who will
    yes you all any none null true false other others total unknown normal default high low medium
    mark bill day week month year march april may june july august
    france jordan georgia israel holland ireland england jamaica canada india china kenya poland
    """.split()  # noqa: SIM905
)

_MONTHS = (
    "jan|ene|gen|sty",
    "feb|fev|lut",
    "mar|maa|mrt",
    "apr|avr|abr|kwi",
    "may|mai|mag|mei|maj",
    "jun|juin|giu|cze",
    "jul|juil|lug|lip",
    "aug|aou|ago|sie",
    "sep|set|wrz",
    "oct|okt|ott|out|paz",
    "nov|lis",
    "dec|dez|dic|gru",
)
_FIGURE = re.compile(
    r"""(?<![a-z\d])(?:
        (?P<iso>\d{4}[-/.]\d\d?[-/.]\d\d?)
      | (?P<numeric>\d\d?[-/]\d\d?[-/](?:\d\d){1,2} | \d\d?\.\ ?\d\d?\.\ ?(?:\d\d){1,2})
      | (?P<day_first>\d\d?(?:st|nd|rd|th|er|\.)?[ -](?:of\ |de\ )?
                      [^\W\d]{3,12}\.?,?[ -](?:de\ )?\d{4})
      | (?P<month_first>[adfjmnos][a-z]{2,8}\.?\ \d\d?(?:st|nd|rd|th)?,?\ \d{4})
      | (?P<number>\d{1,3}(?:[ '\u2019]\d{3})+(?:[.,]\d+)? | \d+(?:[.,]\d+)*)(?P<thousands>k\b)?
    )(?!\d)""",
    re.I | re.X,
)
_CURRENCY = re.compile(r"\b(?:EUR|USD|GBP|CHF|SEK|NOK|DKK|PLN|kr)(?=\d)")
_WORD = re.compile(r"[^\W\d_]+")
_RUN = re.compile(r"\d+(?:[ ()./-]{1,3}\d+)*")
_INVISIBLE = dict.fromkeys([0xAD, *range(0x200B, 0x2010), *range(0x2060, 0x2065), 0xFEFF])
_DASHES = dict.fromkeys([*range(0x2010, 0x2016), 0x2212], "-")


def plain(text: str) -> str:
    """Text as a reader sees it, whichever of several look-alike characters it is written in."""
    return unicodedata.normalize("NFKC", text).translate(_INVISIBLE | _DASHES)


def numbers(text: str) -> Iterator[str]:
    """The digits of everything in `text` that could be a phone, card or account number."""
    for run in set(_RUN.findall(text)):
        groups = re.findall(r"\d+", run) if len(run) >= SHORTEST_NUMBER else []
        for first, digits in enumerate(groups):
            if len(digits) >= (SHORTEST_NUMBER if digits[0] == "0" else SHORTEST_BARE_NUMBER):
                yield digits
            for group in groups[first + 1 : first + 8]:
                digits += group
                if SHORTEST_NUMBER <= len(digits) <= MAX_NUMBER_LENGTH:
                    yield digits


def figures(text: str) -> Iterator[tuple[Key, int, int]]:
    """Each reading of each number and date, with where it starts and ends."""
    for found in _FIGURE.finditer(_CURRENCY.sub(lambda code: " " * len(code[0]), text)):
        keys: list[Key] = [] if found["number"] else [*_days(found[0], bool(found["iso"]))]
        if found["number"]:
            scale = 1000 if found["thousands"] else 1
            keys += (round(amount * scale, 6) for amount in amounts(found["number"]))
        elif not keys:  # "12 people 2024" is no date.
            keys += map(float, re.findall(r"\d+", found[0]))
        for key in keys:
            yield key, found.start(), found.end()


def words(text: str) -> Iterator[tuple[str, int, int]]:
    return ((folded(found[0]), *found.span()) for found in _WORD.finditer(text))


folded = lru_cache(maxsize=2**16)(fold)


def amounts(written: str) -> set[float]:
    """What digits with separators can mean: 81,234 is one number in London and another in Bonn."""
    written, found = re.sub("[ '\u2019]", "", written), set()
    for group, point in ((",", "."), (".", ",")):
        whole = rf"(\d+|[1-9]\d{{0,2}}([{group}]\d\d)*([{group}]\d{{3}})+)"
        if re.fullmatch(rf"{whole}([{point}]\d+)?", written):
            found.add(float(written.replace(group, "").replace(point, ".")))
    if "," in written and not re.fullmatch(r"\d{1,3}([.,]\d\d\d?)*(,\d+|\.\d+)", written):
        # Perhaps cells of a CSV file.
        found |= {float(part) for part in written.split(",") if part.count(".") < 2}
    return found


def _days(written: str, year_first: bool) -> Iterator[date]:
    parts = [int(part) for part in re.findall(r"\d+", written)]
    if len(parts) == 2:
        name = fold(max(_WORD.findall(written), key=len))
        months = [n for n, starts in enumerate(_MONTHS, 1) if re.match(starts, name)]
        readings = [(parts[1], month, parts[0]) for month in months]
    elif year_first:
        readings = [(parts[0], parts[1], parts[2])]
    else:
        first, second, year = parts
        years = [year] if year > 99 else [1900 + year, 2000 + year]
        readings = [(y, *pair) for y in years for pair in ((first, second), (second, first))]
    for reading in readings:
        with suppress(ValueError):
            yield date(*reading)
