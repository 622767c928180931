"""Finding a column's values in a page, in one pass over the column and in flat memory.

Both sides are reduced to their words, or to their digits, so that case, accents, punctuation and
spacing make no difference.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping

import polars as pl
from psycopg import sql

from apps.publishing.gate import patterns
from apps.tables import sessions
from apps.tables.catalog import Column
from apps.tables.names import ColumnName

SECONDS = 300
BATCH = 50_000
#: Shorter values, such as "Yes" and "Owner", turn up in any text by chance.
SHORTEST = 6
#: A long value is known by its beginning.
BEGINNING = 120

_UNSEARCHED_CATEGORIES = {"B", "D", "G", "R", "T", "V"}
_LEAVES = """
    SELECT left(leaf #>> '{{}}', {most}) FROM {table}, jsonb_path_query(to_jsonb({column}),
        'strict $.** ? (@.type() == "string" || @.type() == "number")') AS bulkhead_leaf (leaf)
"""
_WHOLE = "SELECT left({column}::text, {most}) FROM {table} WHERE {column} IS NOT NULL"
_VALUE = pl.col("value")


def is_searched(column: Column) -> bool:
    """Booleans, dates, shapes and bytes are ordinary figures, or no text at all."""
    return column.category not in _UNSEARCHED_CATEGORIES and column.base_type != "bytea"


class Haystack:
    """The texts of a page, by their place in it."""

    def __init__(self, texts: Mapping[str, str], figureless: Mapping[str, str]) -> None:
        page = pl.DataFrame({"place": list(texts), "value": list(texts.values())})
        self.page = page.select("place", text=" " + _words(_VALUE) + " ")
        self.words = self.page["text"].str.split(" ").explode().unique().implode()
        self.places: dict[str, list[str]] = defaultdict(list)
        for place, text in figureless.items():
            for digits in set(patterns.numbers(text)):
                self.places[digits].append(place)
        self.numbers = pl.Series(list(self.places), dtype=pl.String).implode()

    def find(self, name: ColumnName, column: Column) -> dict[str, set[str]]:
        """The column's values that are in the page, by place."""
        found = defaultdict(set)
        if self.places or column.category != "N":
            for batch in _batches(name, column):
                wordy = _VALUE.str.contains(r"\p{L}")
                for place, value in (
                    *self._by_words(batch.filter(wordy)),
                    *self._by_digits(batch.filter(~wordy)),
                ):
                    found[place].add(value)
        return found

    def _by_words(self, batch: pl.DataFrame) -> Iterator[tuple[str, str]]:
        key, words = pl.col("key"), pl.col("key").str.split(" ")
        cut = _VALUE.str.len_chars() >= BEGINNING
        keyed = batch.with_columns(key=_words(_VALUE)).with_columns(
            key=pl.when(cut).then(key.str.replace(r" \w*$", "")).otherwise(key)
        )
        # Few values have both ends in the page, and only those are worth looking for whole.
        likely = keyed.filter(
            key.str.len_chars() >= SHORTEST,
            words.list.first().is_in(self.words),
            words.list.last().is_in(self.words),
        )
        values = {f" {key} ": value for value, key in likely.unique("key").iter_rows()}
        if values:
            hits = pl.col("text").str.extract_many(list(values), overlapping=True).list.unique()
            for place, keys in self.page.select("place", hits).iter_rows():
                yield from ((place, values[key]) for key in keys)

    def _by_digits(self, batch: pl.DataFrame) -> Iterator[tuple[str, str]]:
        if not self.places:
            return
        # A page may give a number with or without its country's code.
        digits = _VALUE.str.replace_all(r"^\+\d{1,3}[ .(-]|\D", "")
        keyed = batch.filter(~_VALUE.str.contains(r"^-?\d*\.\d+$")).with_columns(key=digits)
        for value, key in keyed.filter(pl.col("key").is_in(self.numbers)).iter_rows():
            yield from ((place, value) for place in self.places[key])


def _words(text: pl.Expr) -> pl.Expr:
    return (
        text.str.normalize("NFKD")
        .str.to_lowercase()
        .str.replace_all(r"[\p{M}\p{Cf}]", "")
        # These scripts put no space between words, so each character counts as one.
        .str.replace_all(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}]", " $0 ")
        .str.replace_all(r"[^\p{L}\p{N}]+", " ")
        .str.strip_chars(" ")
    )


def _batches(name: ColumnName, column: Column) -> Iterator[pl.DataFrame]:
    nested = column.category in ("A", "C") or column.base_type in ("json", "jsonb")
    query = sql.SQL(_LEAVES if nested else _WHOLE).format(
        column=sql.Identifier(name.table.name, name.name), table=name.table.sql, most=BEGINNING
    )
    with sessions.reading(seconds=SECONDS) as connection, connection.cursor("values") as cursor:
        cursor.execute(query)
        while rows := cursor.fetchmany(BATCH):
            yield pl.DataFrame({"value": [value for (value,) in rows]}, {"value": pl.String})
