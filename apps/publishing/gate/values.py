"""Finding a column's values in a page, in flat memory.

Both sides are reduced to their words, or to their digits, so that case, accents, punctuation and
spacing make no difference. Values too short for that are left to `short_values`.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

import polars as pl

from apps.publishing.gate import patterns, short_values
from apps.publishing.gate.sources import BEGINNING, Column, Source
from apps.tables.personal_data.text import UNSPACED, without_figures

#: Shorter values, such as "Yes" and "Owner", turn up in any text by chance.
SHORTEST = 6

_COUNTRY_CODE_AND_PUNCTUATION = r"^\+\d{1,3}[ .(-]|\D"
_TOKEN = re.compile(rf"[{UNSPACED}]|[^\W_{UNSPACED}]+")
_VALUE = pl.col("value")


class Haystack:
    """The texts of a page, by their place in it."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self.texts = texts
        page = pl.DataFrame({"place": list(texts), "value": list(texts.values())})
        self.page = page.select("place", text=" " + _words(_VALUE) + " ")
        self.words = self.page["text"].str.split(" ").explode().unique().implode()
        self.places: dict[str, list[str]] = defaultdict(list)
        for place, text in texts.items():
            for digits in set(patterns.numbers(without_figures(text))):
                self.places[digits].append(place)
        self.numbers = pl.Series(list(self.places), dtype=pl.String).implode()
        self.index = short_values.Index(texts)

    def find(self, source: Source, column: Column) -> dict[str, set[str]]:
        """The column's values that are in the page, by place."""
        found: dict[str, set[str]] = defaultdict(set)
        has_any = {"text": True, "number": self.index.numbers, "date": self.index.dates}
        if not has_any[column.form]:
            return found
        tally = short_values.Tally(self.index, source, column)
        for batch in short_values.frames(source.read(column)):
            tally.add(batch)
            if column.form != "date":
                wordy = _VALUE.str.contains(r"\p{L}")
                for place, value in (
                    *self._by_words(batch.filter(wordy)),
                    *self._by_digits(batch.filter(~wordy)),
                ):
                    found[place].add(value)
        for place, value in tally.unlikely():
            found[place].add(value)
        return found

    def spans(self, place: str, values: set[str]) -> Iterator[tuple[int, int]]:
        """Where the values that `find` gave for a place are. A long one runs to its line's end."""
        text = self.texts[place]
        tokens = list(_TOKEN.finditer(text))
        starts = defaultdict(list)
        words = [patterns.folded(token[0]) for token in tokens]
        for position, word in enumerate(words):
            starts[word].append(position)
        for value in values:
            for form in ("text", "number"):
                for key in short_values.keys_of(value, form):
                    found = self.index.spans.get(key, ())
                    yield from ((start, end) for where, start, end in found if where == place)
            is_cut = len(value) >= BEGINNING
            wanted = _TOKEN.findall(patterns.plain(value))
            wanted = list(map(patterns.folded, wanted[:-1] if is_cut and wanted[1:] else wanted))
            for first in starts[wanted[0]] if wanted else ():
                if words[first : first + len(wanted)] == wanted:
                    end = tokens[first + len(wanted) - 1].end()
                    yield tokens[first].start(), (text + "\n").index("\n", end) if is_cut else end
            digits = re.sub(_COUNTRY_CODE_AND_PUNCTUATION, "", value)
            if digits in self.places:
                yield from (each.span() for each in re.finditer("[ ()./-]{0,3}".join(digits), text))

    def _by_words(self, batch: pl.DataFrame) -> Iterator[tuple[str, str]]:
        key, words = pl.col("key"), pl.col("key").str.split(" ")
        cut = _VALUE.str.len_chars() >= BEGINNING
        keyed = batch.with_columns(key=_words(_VALUE)).with_columns(
            key=pl.when(cut).then(key.str.replace(r" \w*$", "")).otherwise(key)
        )
        # Few values have both ends in the page, and only those are worth looking for whole.
        likely = keyed.filter(
            key.str.len_chars() >= SHORTEST,
            ~key.is_in(list(patterns.COMMON_WORDS)),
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
        digits = _VALUE.str.replace_all(_COUNTRY_CODE_AND_PUNCTUATION, "")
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
