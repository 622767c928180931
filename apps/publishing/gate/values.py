"""Finding a column's values in a page, in flat memory.

Both sides are reduced to their words, or to their digits, so that case, accents, punctuation and
spacing make no difference. Values too short for that are left to `ShortValueCounter`.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from functools import lru_cache

import polars as pl

from apps.publishing.gate import patterns
from apps.publishing.gate.patterns import COMMON_WORDS, Key
from apps.publishing.gate.sources import BEGINNING, SearchColumn, SearchSource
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
        self.index = ShortValueIndex(texts)

    def find(self, source: SearchSource, column: SearchColumn) -> dict[str, set[str]]:
        """The column's values that are in the page, by place."""
        found: dict[str, set[str]] = defaultdict(set)
        has_any = {"text": True, "number": self.index.numbers, "date": self.index.dates}
        if not has_any[column.form]:
            return found
        counter = ShortValueCounter(self.index, source, column)
        for batch in _frames(source.read(column)):
            counter.add(batch)
            if column.form != "date":
                wordy = _VALUE.str.contains(r"\p{L}")
                for place, value in (
                    *self._by_words(batch.filter(wordy)),
                    *self._by_digits(batch.filter(~wordy)),
                ):
                    found[place].add(value)
        for place, value in counter.unlikely():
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
                for key in keys_of(value, form):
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


# Finding short values: amounts, dates and words such as a first name.
#
# Any page holds some by chance. One counts only where chance is an unlikely cause, which it is
# beside another value of its row, or alone if its column has few values and it has many digits.
#
# Suppose that the page had nothing to do with the table. A value then falls into one of the `n`
# rows that have its neighbour with a probability of about `n` times the value's own. That is
# multiplied by the number of such values that the page offers, and divided by the number that did
# fall in.

#: The highest chance of a coincidence at which a value counts, beside another and alone.
CHANCE_BESIDE, CHANCE_ALONE = 0.03, 0.002
DATE_CHANCE, WORD_CHANCE = 0.001, 0.005
#: In characters. In a table, a value's neighbours are the cells of its row.
NEAR, WIDEST_ROW = 150, 2000
#: A longer value is a sentence, and its words do not stand for it.
MAX_WORDS = 4
MAX_CANDIDATES = 100_000
MAX_OCCURRENCES = 50
SHORTEST_WORD, MAX_WORD_LENGTH = 3, 5

_YEARS = range(1900, 2101)
_NUMBER = r"^[^\w\s]{0,3}(?:[A-Z]{3})? ?(\d[\d.,' ]*?) ?(?:[^\w\s]|[A-Z]{3}|kr|zł)?$"
_DATE = r"^(?:\d{4}-\d\d-\d\d|\d\d?[-/.]\d\d?[-/.]\d{4})$"


@dataclass(frozen=True)
class ValueContext:
    """The values that compete for a coincidence, such as the five-digit numbers in a table."""

    place: str
    in_table: bool
    shape: str


@dataclass(frozen=True)
class ValuePair:
    """A value that the page has beside another value of its row."""

    context: ValueContext
    key: Key
    value: str
    other: SearchColumn
    neighbour: Key


class ShortValueIndex:
    """Where the texts have each number, date and short word."""

    def __init__(self, texts: Mapping[str, str]) -> None:
        self.texts = texts
        self.spans: dict[Key, list[tuple[str, int, int]]] = defaultdict(list)
        for place, text in texts.items():
            short = (word for word in patterns.words(text) if _is_short_word(word[0]))
            for found in (patterns.figures(text), short):
                for key, start, end in found:
                    self.spans[key].append((place, start, end))
        self.numbers = [key for key in self.spans if isinstance(key, float)]
        self.dates = [key for key in self.spans if isinstance(key, date)]
        self.words = [key for key in self.spans if isinstance(key, str)]
        self._offered: Counter[ValueContext] | None = None

    def offered(self, context: ValueContext) -> int:
        if self._offered is None:
            self._offered = Counter(each for key in self.spans for each in self.contexts(key))
        return self._offered[context]

    def contexts(self, key: Key) -> set[ValueContext]:
        return {context for context, _ in self._surroundings(key)}

    def neighbours(self, key: Key, *, capitalised: bool) -> dict[ValueContext, set[Key]]:
        found: dict[ValueContext, set[Key]] = defaultdict(set)
        for context, sides in self._surroundings(key, capitalised):
            for side in sides:
                found[context].update(key for key, _, _ in patterns.figures(side))
                found[context].update(word for word, _, _ in patterns.words(side))
        return found

    def _surroundings(
        self, key: Key, capitalised: bool = False
    ) -> Iterator[tuple[ValueContext, tuple[str, str]]]:
        seen: Counter[str] = Counter()
        for place, start, end in self.spans[key]:
            text = self.texts[place]
            if seen[place] == MAX_OCCURRENCES or (capitalised and text[start].islower()):
                continue
            seen[place] += 1
            before, after = text[max(0, start - WIDEST_ROW) : start], text[end : end + WIDEST_ROW]
            row = before.rpartition("\n")[2], after.partition("\n")[0]
            in_table = "\t" in row[0] or "\t" in row[1]
            prose = before[-NEAR:].rpartition("\t")[2], after[:NEAR].partition("\t")[0]
            yield ValueContext(place, in_table, _shape(key)), row if in_table else prose


class ShortValueCounter:
    """The values of one column that the page has too, counted as the column streams by."""

    def __init__(self, index: ShortValueIndex, source: SearchSource, column: SearchColumn) -> None:
        self.index, self.source, self.column = index, source, column
        self.rows = 0
        self.counts: Counter[str] = Counter()
        #: How many values lie in each hundred in which the page has a number.
        self.hundreds: Counter[float] = Counter()

    def add(self, batch: pl.DataFrame) -> None:
        self.rows += len(batch)
        index = self.index
        if len(self.counts) < MAX_CANDIDATES:
            wanted = _may_be_among(self.column, index.numbers, index.dates, index.words)
            self.counts.update(dict(batch.filter(wanted)["value"].value_counts().iter_rows()))
        if self.column.form == "number":
            hundreds = batch["value"].cast(pl.Float64, strict=False).abs() // 100
            near = hundreds.filter(hundreds.is_in([number // 100 for number in index.numbers]))
            self.hundreds.update(dict(near.value_counts().iter_rows()))

    def unlikely(self) -> Iterator[tuple[str, str]]:
        """The place and the value of each that chance does not explain."""
        frequency: Counter[Key] = Counter()
        for value, count in self.counts.items():
            frequency.update(dict.fromkeys(self._keys(value), count))
        chances = {key: self._chance(key, count) for key, count in frequency.items()}
        rare = {
            value: keys
            for value in self.counts
            if (keys := [key for key in self._keys(value) if chances[key] <= CHANCE_BESIDE])
        }
        yield from self._alone(rare)
        if pairs := set(self._pairs(rare)):
            yield from self._beside(pairs, chances)

    def _chance(self, key: Key, count: int) -> float:
        """That another row has this value: by its digits, or as the column's other values say."""
        others = count - 1.0
        if isinstance(key, float) and key.is_integer():
            others = max(others, (self.hundreds[key // 100] - count) / 100)
        return max(_chance(key), others / self.rows)

    def _keys(self, value: str) -> list[Key]:
        return [key for key in keys_of(value, self.column.form) if key in self.index.spans]

    def _alone(self, rare: Mapping[str, list[Key]]) -> Iterator[tuple[str, str]]:
        met = defaultdict(set)
        for value, keys in rare.items():
            for key in keys:
                if isinstance(key, float) and self.rows * _chance(key) <= CHANCE_ALONE:
                    for context in self.index.contexts(key):
                        met[context].add((value, key))
        for context, found in met.items():
            for value, key in found:
                trials = self.index.offered(context) / len(found)
                if self.rows * _chance(key) * trials <= CHANCE_ALONE:
                    yield context.place, value

    def _pairs(self, rare: Mapping[str, list[Key]]) -> Iterator[ValuePair]:
        others = [column for column in self.source.columns if column != self.column]
        if not rare or not others:
            return
        neighbours = lru_cache(maxsize=10_000)(self.index.neighbours)
        for rows in self.source.read(self.column, among=rare, beside=others):
            for value, *row in rows:
                for key in rare[value]:
                    for context, near in neighbours(key, capitalised=value[0].isupper()).items():
                        yield from (
                            ValuePair(context, key, value, other, neighbour)
                            for other, cell in zip(others, row, strict=True)
                            for neighbour in _marks_of(cell or "", other.form) & near
                            if neighbour != key
                        )

    def _beside(
        self, pairs: set[ValuePair], chances: Mapping[Key, float]
    ) -> Iterator[tuple[str, str]]:
        met, wanted = defaultdict(set), defaultdict(set)
        for pair in pairs:
            met[pair.context, pair.other].add(pair.key)
            wanted[pair.other].add(pair.neighbour)
        sharing = {other: self._rows_with(other, keys) for other, keys in wanted.items()}
        for pair in pairs:
            chance = chances[pair.key] * max(1, sharing[pair.other][pair.neighbour])
            if not isinstance(pair.key, str):  # A word's chance is that of being in any page.
                chance *= self.index.offered(pair.context) / len(met[pair.context, pair.other])
            if chance <= CHANCE_BESIDE:
                yield pair.context.place, pair.value

    def _rows_with(self, column: SearchColumn, keys: Collection[Key]) -> Counter[Key]:
        numbers = [key for key in keys if isinstance(key, float)]
        dates = [key for key in keys if isinstance(key, date)]
        wanted = _may_be_among(column, numbers, dates, [])
        if words := [key for key in keys if isinstance(key, str)]:
            wanted |= _folded(_VALUE).str.contains_any(words)
        found: Counter[Key] = Counter()
        for batch in _frames(self.source.read(column)):
            for value, count in batch.filter(wanted)["value"].value_counts().iter_rows():
                found.update({key: count for key in _marks_of(value, column.form) if key in keys})
        return found


def _frames(batches: Iterable[Iterable[Iterable[str]]]) -> Iterator[pl.DataFrame]:
    for rows in batches:
        yield pl.DataFrame({"value": [value for (value,) in rows]}, {"value": pl.String})


@lru_cache(maxsize=2**16)
def keys_of(value: str, form: str = "text") -> frozenset[Key]:
    """The ways in which a page may give a short value. A large amount may be rounded."""
    if re.match(_DATE, value):
        return frozenset(key for key, _, _ in patterns.figures(value) if isinstance(key, date))
    if number := re.match(_NUMBER, value):
        is_plain = re.fullmatch(r"\d+(\.\d+)?", number[1]) and form == "number"
        exact = {float(number[1])} if is_plain else patterns.amounts(number[1])
        whole = {float(int(amount + 0.5)) for amount in exact if 1000 <= amount < 1e15}
        return frozenset(whole | {round(amount, n) for amount in exact for n in (2, 6)})
    word = patterns.folded(value.strip())
    return frozenset([word] if word.isalpha() and _is_short_word(word) else [])


@lru_cache(maxsize=2**16)
def _marks_of(value: str, form: str) -> frozenset[Key]:
    """What a page may have that points to a row with this value, as "Maria" does for a name."""
    if re.match(_DATE, value) or re.match(_NUMBER, value):
        keys = keys_of(value, form)
        return frozenset(key for key in keys if _chance(key) < 0.01 or isinstance(key, date))
    words = [word for word, _, _ in patterns.words(value.partition("@")[0])]
    telling = (word for word in words if len(word) > 1 and word not in COMMON_WORDS)
    codes = (float(digits) for digits in re.findall(r"\d{3,15}", value))
    marks: list[Key] = [*telling, *(code for code in codes if _chance(code) < 0.01)]
    return frozenset(marks if len(words) <= MAX_WORDS else [])


def _may_be_among(
    column: SearchColumn, numbers: list[float], dates: list[date], words: list[str]
) -> pl.Expr:
    """A quick test that lets through every value with one of these keys, and few others."""
    tests = [pl.lit(False)]
    if numbers and column.form != "date":
        among = pl.Series(numbers, dtype=pl.Float64).implode()
        digits = pl.when(_VALUE.str.contains(_NUMBER)).then(_VALUE)
        readings = [digits.str.replace_all(r"[^\d.]", "")]
        if column.form == "text":
            readings.append(digits.str.replace_all(r"[^\d,]", "").str.replace(",", "."))
        for amount in (reading.cast(pl.Float64, strict=False) for reading in readings):
            whole = pl.when(amount >= 1000).then((amount + 0.5).floor())
            tests += [each.is_in(among) for each in (amount.round(6), amount.round(2), whole)]
    if dates and column.form != "number":
        forms = ("%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y")
        tests.append(_VALUE.is_in([f"{day:{form}}" for day in dates for form in forms]))
    if words and column.form == "text":
        short = pl.when(_VALUE.str.len_chars() <= 2 * MAX_WORD_LENGTH).then(_VALUE)
        tests.append(_folded(short.str.strip_chars()).is_in(words))
    return pl.any_horizontal(tests) & _VALUE.is_not_null()


def _folded(text: pl.Expr) -> pl.Expr:
    """As `patterns.folded`."""
    letters = {"ł": "l", "ø": "o", "æ": "ae", "ð": "d", "þ": "th", "ß": "ss"}
    lower = text.str.to_lowercase().str.replace_many(letters)
    return lower.str.normalize("NFKD").str.replace_all(r"\p{Mn}", "")


def _chance(key: Key) -> float:
    """That an unrelated value of the same shape is this one. Round numbers are common."""
    if not isinstance(key, float):
        return DATE_CHANCE if isinstance(key, date) else WORD_CHANCE
    if key in _YEARS:
        return 0.1
    digits = f"{key:.6f}".rstrip("0").replace(".", "").lstrip("0")
    significant = len(digits.rstrip("0"))
    return float(10 ** -(significant + (len(digits) - significant) / 4))


def _shape(key: Key) -> str:
    if isinstance(key, float):
        return f"{len(f'{key:.0f}')} digits{'' if key.is_integer() else ' and decimals'}"
    return type(key).__name__


def _is_short_word(word: str) -> bool:
    return SHORTEST_WORD <= len(word) <= MAX_WORD_LENGTH and word not in COMMON_WORDS
