"""Finding words in rows as the grid shows them, whatever their case and accents."""

import re
from collections.abc import Iterator

from psycopg import sql

from apps.core.errors import InvalidInput
from apps.core.text import UNSTORABLE
from apps.tables import kinds, links, masks
from apps.tables.catalog import Column, Table

MAX_WORDS = 20

_INVISIBLE = re.compile("[\u00ad\u200b-\u200d\u2060\ufeff]")
#: All that the text of a number or a date can hold, but for words such as NaN.
_FIGURES = re.compile(r"[-+.:\de]+|nan|-?infinity|bc", re.I | re.A)
_AMOUNT = re.compile(r"(-?)(?:[A-Z]{0,2}[$€£¥₹₩₪])?(\d[\d,]*(?:\.\d*)?)")
# Most text is ASCII, which folds several times as fast. A column's collation may allow no search.
_FOLDED = """(CASE octet_length({0}) WHEN length({0}) THEN lower({0} COLLATE "C")
    ELSE lower(unaccent({0}) COLLATE "default") COLLATE "C" END)"""


def words_of(search: str) -> list[str]:
    words = _INVISIBLE.sub("", search).split()
    if len(words) > MAX_WORDS:
        raise InvalidInput(f"Search for at most {MAX_WORDS} words.", field="search")
    return words


def folded(text: sql.Composable) -> sql.Composed:
    return sql.SQL(_FOLDED).format(text)


def text_of(column: Column) -> sql.Composable:
    own = sql.Identifier("t", column.name)
    return own if column.type == "text" else sql.SQL("concat({})").format(own)


def contains(text: sql.Composable, wanted: str) -> sql.Composed:
    if UNSTORABLE.search(wanted):
        raise InvalidInput("A search cannot hold a NUL character, or text that is not Unicode.")
    needle = folded(sql.Literal(wanted)) if wanted.isascii() else _once(wanted)
    return sql.SQL("strpos({}, {}) > 0").format(folded(text), needle)


def _once(wanted: str) -> sql.Composed:
    """PostgreSQL would call unaccent for every row."""
    return sql.SQL("(SELECT {})").format(folded(sql.Literal(wanted)))


def column_contains(table: Table, column: Column, wanted: str) -> sql.Composable:
    if link := table.links.get(column.name):
        test = contains(links.name_of(link.names, "l"), wanted)
        return sql.SQL("EXISTS (SELECT {} AND {})").format(links.related(table, column.name), test)
    text = text_of(column)
    return contains(
        sql.SQL("substr({}, 38)").format(text) if kinds.is_file(column) else text, wanted
    )


def row_contains(table: Table, word: str) -> sql.Composable:
    return sql.SQL("({})").format(sql.SQL(" OR ").join([*_tests(table, word), sql.SQL("false")]))


def _tests(table: Table, word: str) -> Iterator[sql.Composable]:
    """Only of the columns that could hold the word, so that a name costs no look at numbers."""
    for column in table.columns:
        own = sql.Identifier("t", column.name)
        if column.is_masked and masks.PREFIX not in word:
            continue  # A short word or a number would be found in placeholders by chance.
        if column.name in table.links or not (column.category == "B" or _has_figures(column)):
            yield column_contains(table, column, word)
        elif column.category == "B":
            if word.lower() in ("yes", "true", "no", "false"):
                yield sql.SQL("{} = {}").format(own, word.lower() in ("yes", "true"))
        elif kinds.currency_of(column) and (amount := _AMOUNT.fullmatch(word)):
            digits = amount[1] + amount[2].replace(",", "")
            yield sql.SQL("strpos(concat({} + 0.00), {}) > 0").format(own, digits)
        elif _FIGURES.fullmatch(word):
            yield sql.SQL('strpos(lower(concat({}) COLLATE "C"), {}) > 0').format(own, word.lower())


def _has_figures(column: Column) -> bool:
    return column.is_number or column.is_day_or_moment
