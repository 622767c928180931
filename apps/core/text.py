"""Small rules about text that several apps share."""

import re
import unicodedata

#: PostgreSQL holds no NUL, and UTF-8 no surrogate. An escape or a stray byte can make either.
UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_LETTERS = str.maketrans({"ł": "l", "ø": "o", "æ": "ae", "ð": "d", "þ": "th"})


def fold(text: str) -> str:
    """Lower case, without accents."""
    letters = unicodedata.normalize("NFKD", text.casefold().translate(_LETTERS))
    return "".join(letter for letter in letters if not unicodedata.combining(letter))


def counted(number: int, noun: str) -> str:
    """As in "1 row" and "1,200 rows"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
