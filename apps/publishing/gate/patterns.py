"""What looks like an e-mail address, a phone number or an ordinary figure."""

import re
import unicodedata
from collections.abc import Iterator

SHORTEST_NUMBER, LONGEST_NUMBER = 7, 19
#: Digits with nothing between them are a count or an amount, unless there are this many.
SHORTEST_BARE_NUMBER = 9

_EMAIL = re.compile(r"(?<![\w.%+'-])[\w.%+'-]{1,64}@(?:[\w-]{1,63}\.){1,8}[^\W\d_]{2,24}\b")
# Pictures for dense screens, and SSH remotes.
_NOT_EMAIL = re.compile(r"@\dx\.[a-z]+$|^git@", re.I)
_FIGURE = re.compile(
    r"""(?<!\d)(?<!\d[.,/-])(?:
        (?:19|20)\d\d[-/.][01]?\d(?:[-/.][0-3]?\d)?     # 1997-07-04, 1997-07
      | [0-3]?\d[-/.][0-3]?\d[-/.](?:19|20)?\d\d        # 04/07/1997
      | (?:19|20)\d\d\ ?[-/]\ ?(?:19|20)?\d\d           # 1996-1998
      | \d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?:[+-]\d\d)?     # 09:30:00+02
      | \d{1,3}(?:,\d{2,3})+(?:\.\d+)?                  # 245,584.61
      | \d{1,3}(?:\.\d{3})+(?:,\d+)?                    # 245.584,61
      | \d+[.,]\d+                                      # 245584.6105
    )(?![.,/-]?\d)""",
    re.X,
)
_PHONE = re.compile(
    r"""(?<![\w.,/+-])(?:
        \+[1-9]\d{9,14}                                 # +14155552671
      | \+[1-9]\d{0,2}(?:[ .-]{0,3}\(\d{1,4}\)[ .-]?|[ .-])\d(?:[ ./-]?\d){5,13}
      | \(\d{1,5}\)\ ?\d(?:[ .-]?\d){5,9}               # (171) 555-7788
      | (?:1[ .-])?[2-9]\d\d[ .-]\d{3}[ .-]\d{4}        # 415-555-2671
      | 0[1-9](?:[ .]\d\d){4}                           # 01 23 45 67 89
      | 0[1-9]\d{0,3}[ /-]\d{3,4}[ -]?\d{3,4}           # 030-0074321, 020 7946 0958
      | tel:[+(]*\d[\d ().-]{4,24}\d
    )(?![.,-]?\d|\w)""",
    re.X,
)
# +1 234 567 is a change in a figure, and (2023) 100 200 a year and two figures.
_NOT_PHONE = re.compile(r"\+\d{1,3}( \d{3}){2}$|\((19|20)\d\d\)")
_RUN = re.compile(r"\d+(?:[ ()./-]{1,3}\d+)*")
#: Thai, Chinese and Japanese put no space around an address or a number.
_UNSPACED = "[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]"
_SEAM = re.compile(rf"(?<={_UNSPACED})(?=[a-z0-9+(])|(?<=[a-z0-9])(?={_UNSPACED})", re.I)
_INVISIBLE = dict.fromkeys([0xAD, *range(0x200B, 0x2010), *range(0x2060, 0x2065), 0xFEFF])
_DASHES = dict.fromkeys([*range(0x2010, 0x2016), 0x2212], "-")


def plain(text: str) -> str:
    """Text as a reader sees it, whichever of several look-alike characters it is written in."""
    return unicodedata.normalize("NFKC", text).translate(_INVISIBLE | _DASHES)


def addresses(text: str) -> set[str]:
    found = _EMAIL.findall(_spaced(text)) if "@" in text else []
    return {address for address in found if not _NOT_EMAIL.search(address)}


def without_figures(text: str) -> str:
    return _FIGURE.sub("\n", text)


def phone_numbers(text: str) -> set[str]:
    """`text` is without its figures."""
    return {number for number in _PHONE.findall(_spaced(text)) if not _NOT_PHONE.match(number)}


def numbers(text: str) -> Iterator[str]:
    """The digits of everything in `text` that could be a phone, card or account number."""
    for run in set(_RUN.findall(text)):
        groups = re.findall(r"\d+", run) if len(run) >= SHORTEST_NUMBER else []
        for first, digits in enumerate(groups):
            if len(digits) >= (SHORTEST_NUMBER if digits[0] == "0" else SHORTEST_BARE_NUMBER):
                yield digits
            for group in groups[first + 1 : first + 8]:
                digits += group
                if SHORTEST_NUMBER <= len(digits) <= LONGEST_NUMBER:
                    yield digits


def _spaced(text: str) -> str:
    return _SEAM.sub(" ", text) if re.search(_UNSPACED, text) else text
