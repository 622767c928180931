"""Small rules about text that several apps share."""

import re

#: PostgreSQL holds no NUL, and UTF-8 no surrogate. An escape or a stray byte can make either.
UNSTORABLE = re.compile("[\0\ud800-\udfff]")


def counted(number: int, noun: str) -> str:
    """As in "1 row" and "1,200 rows"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
