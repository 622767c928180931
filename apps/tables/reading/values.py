"""Ways to read a column's values: as text, as true and false, or as numbers.

Numbers stay text all the way, so that no digit is lost. Dates and times are in `datetimes`.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from decimal import Decimal
from typing import NamedTuple

import polars as pl

from apps.tables.reading.messages import type_name
from apps.tables.reading.options import INTEGER_BITS, TEXTS, ColumnType
from apps.tables.reading.spool import FormatHints

#: What stands for no value among numbers or dates. A spreadsheet's errors are in its language.
MISSING = (
    r"|--?|[\u2013\u2014]|n/a|N/A|NA|NULL|null|None|\\N|0000-00-00(?: 00:00:00)?"
    r"|#[¡¿]?[A-ZÀ-Ü/0_]{3,12}[!?]|#N/[ABD]|#NV|Err:5[0-9]{2}"
)


class LineValue(NamedTuple):
    line: int
    value: str


class Interpretation(ABC):
    """One way to read the values of a column, such as "numbers with a decimal comma"."""

    noun: str  # What a value must be, as in "is not a number".
    option = ""  # The option that chooses between the styles of this kind.
    #: The facts that the user should hear of, each with what became of such a value.
    remarks: Mapping[str, str] = {}

    def __init__(self, target: ColumnType | None, style: str = "") -> None:
        self.target, self.style = target, style
        self.facts: dict[str, LineValue] = {}  # The first cell of which each fact is true.
        self.misfit: LineValue | None = None
        self.rewrites = False

    @property
    @abstractmethod
    def type(self) -> str:
        """The narrowest type that holds the values so far."""

    @property
    @abstractmethod
    def plain(self) -> str | None:
        """A pattern for values that PostgreSQL reads as they are, and that add no new fact."""

    @abstractmethod
    def parse(self, values: pl.Series) -> pl.Series:
        """Spell the values as PostgreSQL does, with null for each that doesn't fit."""

    def observe(self, values: pl.Series, parsed: pl.Series) -> Iterator[tuple[str, pl.Series]]:
        """Name facts, each with a mask of the values of which it is true."""
        yield from ()

    def convert(self, values: pl.Series) -> pl.Series:
        return self.parse(values)

    @property
    def convincing(self) -> bool:
        """Whether values that all fit are more than a coincidence."""
        return True

    def reservation(self) -> tuple[LineValue, str] | None:
        """A value that fits but may mean something else, and what. Naming a type overrules it."""
        return None

    def objections(self) -> dict[str, str]:
        """The facts that forbid the import, each with its reason."""
        return {}


def only(values: pl.Series, mask: pl.Series) -> pl.Series:
    """The values, with null where the mask is not true."""
    return values.zip_with(mask.fill_null(False), pl.Series([None], dtype=pl.String))


def matches(values: pl.Series, pattern: str) -> pl.Series:
    return values.str.contains(rf"\A(?:{pattern})\z")


ACCENTS = r"\u0300-\u036f\u3099\u309a"
GUARD = r"\A'('*[=+\-@\t\r])"  # As a CSV export puts it before text that looks like a formula.
#: As exports make a spreadsheet keep digits as text: ="01569" and '01569.
FORCED_TEXT = r"""\A(?:="((?:[^"]|"")*)"|'('*[0-9][0-9 .,/-]{2,}))\z"""


class Texts(Interpretation):
    """Text, and any type that is left for PostgreSQL to parse."""

    noun = "text"
    plain = None
    remarks = {
        "guard": "is read without the ' that keeps a spreadsheet from taking it for a formula",
        "forced": "is read without the marks that make a spreadsheet keep it as text",
        "accents": "has accents as separate characters, which are joined to their letters",
    }

    def __init__(self, target: ColumnType | None, hints: FormatHints) -> None:
        super().__init__(target)
        self.hints = hints
        self.verbatim = hints.nested or bool(target and target.insisted and target.base in TEXTS)
        self.length = target.size if target and target.base in TEXTS else None

    @property
    def type(self) -> str:
        return "jsonb" if self.hints.nested else "text"

    def parse(self, values: pl.Series) -> pl.Series:
        bare = values.str.replace(GUARD, "${1}") if "guard" in self.facts else values
        if "forced" in self.facts:
            bare = only(_unforce(values).fill_null(bare), values != '=""')
        values = bare
        if "empty" in self.facts:
            values = only(values, values != "")
        if "accents" in self.facts:
            values = values.zip_with(~_has_accents(values), values.str.normalize("NFC"))
        return values

    def observe(self, values: pl.Series, parsed: pl.Series) -> Iterator[tuple[str, pl.Series]]:
        if self.hints.empty_is_null:
            yield "empty", values == ""
        is_marked = values.str.contains(rf"\A['=]|[{ACCENTS}]").any()
        if is_marked and self.hints.guarded:
            yield "forced", values.str.contains(FORCED_TEXT)
        if is_marked and not self.verbatim:
            yield "accents", _has_accents(values) & (values != values.str.normalize("NFC"))
            yield "guard", values.str.contains(GUARD) & self.hints.guarded
        if self.length is not None:
            yield "long", self.parse(values).str.len_chars() > self.length

    def objections(self) -> dict[str, str]:
        return {"long": f"is longer than the {self.length} characters that the column holds"}


def _unforce(values: pl.Series) -> pl.Series:
    """The text inside the marks, and null where there are none."""
    in_formula, after_quote = values.str.extract_groups(FORCED_TEXT).struct.unnest()
    return in_formula.str.replace_all('""', '"').fill_null(after_quote)


def _has_accents(values: pl.Series) -> pl.Series:
    return values.str.contains(f"[{ACCENTS}]").fill_null(False)


# Excel saves booleans in the language of its user.
CERTAIN = [
    ("true", "false"),
    ("verdadero", "falso"),
    ("verdadeiro", "falso"),
    ("wahr", "falsch"),
    ("vrai", "faux"),
]
LIKELY = [("yes", "no"), ("t", "f"), ("y", "n")]
ON_REQUEST = [("1", "0"), ("on", "off")]


def _spellings(pairs: list[tuple[str, str]]) -> dict[str, str]:
    return {yes: "true" for yes, _ in pairs} | {no: "false" for _, no in pairs}


INFERRED = _spellings(CERTAIN + LIKELY)


class Booleans(Interpretation):
    noun = "true or false"
    type = "boolean"

    @property
    def plain(self) -> str | None:
        return "true|false|True|False|TRUE|FALSE|t|f|yes|no|Y|N" if self.convincing else None

    @property
    def convincing(self) -> bool:
        # A column of only "NO" or "F" may be countries or sexes.
        return "certain" in self.facts or self.facts.keys() >= {"true", "false"}

    def parse(self, values: pl.Series) -> pl.Series:
        spellings = INFERRED | _spellings(ON_REQUEST if self.target else [])
        return values.str.to_lowercase().replace_strict(spellings, default=None)

    def observe(self, values: pl.Series, parsed: pl.Series) -> Iterator[tuple[str, pl.Series]]:
        yield "certain", values.str.to_lowercase().is_in(list(_spellings(CERTAIN)))
        yield "true", parsed == "true"
        yield "false", parsed == "false"


CURRENCY = (
    r"(?:US|CA?|AU?|NZ|HK|MX|R|S)?\$|[€£¥₹₩₪₺₽]|zł|Kč|kr\.?"
    "|USD|EUR|GBP|CHF|CAD|AUD|NZD|JPY|CNY|INR|MXN|BRL|SEK|NOK|DKK|PLN|CZK|ZAR"
)
SPACES = " \xa0\u202f\u2009"
INTEGER_TYPES = {16: pl.Int16, 32: pl.Int32, 64: pl.Int64}
SAFE_DIGITS = {16: 4, 32: 9, 64: 18}
SPECIAL = {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}
OPENING = re.compile(rf"(?:[-+(\u2212{SPACES}.,]|{CURRENCY})*[0-9]|-?(NaN|nan|[Ii]nf)|[$£€] *-$")
MONEY_NAME = re.compile(
    r"amount|amt|balance|budget|cash|charge|cost|credit|debit|expense|income|loss|margin|paid"
    r"|payment|price|profit|revenue|sales|spend|total|variance|betrag|saldo|umsatz|importe|montant"
    r"|(^|_)(net|gross|tax|vat|fees?|due|value|valor|solde|usd|eur|gbp|qty|quantity)($|_)"
)


class Numbers(Interpretation):
    noun = "a number"
    option = "decimal"
    remarks = {
        "currency": "is read without its currency sign",
        "percent": "is read as a fraction, in which 100% is 1",
    }

    def __init__(self, target: ColumnType | None, style: str, name: str = "") -> None:
        super().__init__(target, style)
        self.bits = INTEGER_BITS.get(target.base) if target else None
        self.currency = ""
        self.is_named_for_money = bool(MONEY_NAME.search(name))

    @property
    def type(self) -> str:
        return "numeric" if self.facts.keys() & {"fraction", "percent"} else "bigint"

    @property
    def plain(self) -> str | None:
        if "bare" not in self.facts:
            return "0"
        digits, decimals = SAFE_DIGITS[self.bits or 64], 30
        if self.target and self.target.size is not None:
            digits, decimals = self.target.size - self.target.scale, self.target.scale
        if digits < 1 or decimals < 0:
            return None
        whole = rf"-?(?:0|[1-9][0-9]{{0,{digits - 1}}})"
        if digits == SAFE_DIGITS[64] and not (self.target and self.target.size):
            whole = f"(?:{whole}|[1-8][0-9]{{18}})"  # Most 19-digit ids fit a bigint too.
        if self.style == "." and "fraction" in self.facts and decimals and not self.bits:
            return rf"{whole}(?:\.[0-9]{{1,{decimals}}})?"
        return whole

    def parse(self, values: pl.Series) -> pl.Series:
        is_percent = values.str.contains("%", literal=True)
        if has_percent := is_percent.any():
            values = values.str.replace(rf"\A\+?(.*?)[{SPACES}]*%(\)?)\z", "${1}${2}")
        signed = self._move_sign(self._drop_currency(values))
        digits = only(signed, matches(signed, self._pattern()))
        marks = "," if self.style == "." else "."
        digits = digits.str.replace_all(f"[{marks}'\u2019{SPACES}]", "").str.strip_prefix("+")
        if self.style == ",":
            digits = digits.str.replace(",", ".", literal=True)
        unusual = digits.filter(digits.str.contains(r"[a-zA-Z]|\A-?(?:\.|0[0-9])")).unique()
        if len(unusual):
            digits = digits.replace(unusual, [_spell(value) for value in unusual])
        if has_percent:
            digits = _hundredths(digits).zip_with(is_percent.fill_null(False), digits)
        return digits.str.replace(r"\.0+\z", "") if self.bits else digits

    def observe(self, values: pl.Series, parsed: pl.Series) -> Iterator[tuple[str, pl.Series]]:
        yield "fraction", parsed.cast(pl.Int64, strict=False).is_null()
        yield "zeros", values.str.contains(r"\A(?:-?0[0-9]|\+[0-9]{7,}\z)")
        is_percent = values.str.contains("%", literal=True)
        yield "percent", is_percent
        yield "bare", ~is_percent & values.str.contains("[1-9]")
        yield "negative", values.str.contains(r"\(|-\z")
        yield "money", values.str.contains(r"[0-9][.,][0-9]{2,3}(?:[^0-9eE]|\z)|%")
        is_shortened = _is_shortened(values)
        yield "shortened", is_shortened
        yield "measured", ~is_shortened & values.str.contains("[.,eE]")
        if self.currency:
            yield "currency", values.str.contains(self.currency, literal=True)
        if self.bits:
            yield "excess", parsed.cast(INTEGER_TYPES[self.bits], strict=False).is_null()
        elif self.target and self.target.size is not None:
            yield "excess", _exceeds(parsed, self.target.size, self.target.scale)

    def reservation(self) -> tuple[LineValue, str] | None:
        facts = self.facts
        is_float = self.target and self.target.base in ("real", "double precision")
        if "shortened" in facts and "measured" not in facts and not is_float:
            return facts["shortened"], "may be a long id whose last digits a spreadsheet dropped"
        is_money = self.is_named_for_money or self.currency or "money" in facts
        if "negative" in facts and not is_money:
            return facts["negative"], "would be negative among amounts, but may be a size or a code"
        if "percent" in facts and "bare" in facts:
            return facts["bare"], "has no % sign, though other values have one"
        if "zeros" in facts and self.target:
            return facts["zeros"], "would lose its leading 0 or +"
        return None

    def objections(self) -> dict[str, str]:
        if not self.target:
            return {}
        return {"excess": f"does not fit {type_name(self.target.spelling)}, and is never rounded"}

    def _pattern(self) -> str:
        point, group = (r"\.", ",") if self.style == "." else (",", r"\.")
        grouped = [f"[1-9][0-9]{{0,2}}(?:{g}[0-9]{{3}})+" for g in (group, f"['\u2019{SPACES}]")]
        lakhs = ["[1-9][0-9]?(?:,[0-9]{2})+,[0-9]{3}"] if self.style == "." else []
        whole = "|".join(
            ["[0-9]{1,1000}" if self.target else "0|[1-9][0-9]{0,999}", *grouped, *lakhs]
        )
        fraction = f"(?:{whole})?{point}[0-9]+"
        # Unless a number is called for, +34 is a dialling code and 12E3 is a part number.
        plus, exponent_sign = (r"\+?", "[-+]?") if self.target else ("", "[-+]")
        return (
            rf"(?:-|{plus})(?:{whole})(?:[eE]{exponent_sign}[0-9]{{1,3}})?"
            rf"|[-+]?{fraction}(?:[eE][-+]?[0-9]{{1,3}})?|NaN|nan|-?[Ii]nf(?:inity)?"
        )

    def _drop_currency(self, values: pl.Series) -> pl.Series:
        """Drop the column's one currency sign. A second currency then fails to be a number."""
        if not self.currency:
            signs = values.str.extract(CURRENCY, 0).drop_nulls()
            if signs.is_empty():
                return values
            self.currency = signs[0]
        sign, gap = re.escape(self.currency), f"[{SPACES}]*"
        # A spreadsheet's accounting format shows nought as a dash.
        values = values.str.replace(rf"\A(?:{sign}{gap}-|-{gap}{sign})\z", "0")
        return values.str.replace(rf"\A([-+(\u2212]?){sign}{gap}|{gap}{sign}(\)?)\z", "${1}${2}")

    def _move_sign(self, values: pl.Series) -> pl.Series:
        if not values.str.contains(r"\A[(\u2212]|-\z").any():
            return values
        return values.str.replace(r"\A(?:\((.+)\)|(.+)-|\u2212(.+))\z", "-${1}${2}${3}")


def has_thousands(column: Iterable[pl.Series], *, is_money: bool) -> bool:
    """Whether only the large numbers have a comma, as in 6,718 beside 822, or all are prices."""
    has_small = is_money
    for values in column:
        if values.str.contains(r"\.|[0-9]{4}|%").any():
            return False
        has_small = has_small or matches(values, "[^0-9]*[0-9]{1,3}[^0-9]*").any()
    return has_small


def _spell(value: str) -> str:
    return SPECIAL.get(value.lower().removesuffix("inity")) or format(Decimal(value), "f")


def _hundredths(digits: pl.Series) -> pl.Series:
    """Move the point two places to the left."""
    padded = digits.str.replace(r"\A(-?)", "${1}00")
    moved = padded.str.replace(r"\A(-?)0*([0-9]+)([0-9]{2})(?:\.([0-9]+))?\z", "${1}${2}.${3}${4}")
    return only(moved.str.replace(r"\.?0*\z", ""), moved != padded)


def _is_shortened(values: pl.Series) -> pl.Series:
    """Where a number of 12 digits or more has only its first ones, as 1.23457E+15 has."""
    parts = values.str.extract_groups(r"\A[0-9](?:[.,]([0-9]+))?[eE]\+?([1-3][0-9])\z")
    written, exponent = parts.struct.unnest()
    lowest = (written.str.len_bytes().fill_null(0) + 1).clip(lower_bound=11)
    return (exponent.cast(pl.UInt32) >= lowest).fill_null(False)


def _exceeds(parsed: pl.Series, precision: int, scale: int) -> pl.Series:
    room = precision - scale
    whole = f"[0-9]{{1,{room}}}" if room > 0 else "0"
    if scale < 0:
        whole = f"0|[0-9]{{1,{precision}}}0{{{-scale}}}"
    return ~matches(parsed, rf"NaN|-?(?:{whole})(?:\.[0-9]{{0,{max(scale, 0)}}}0*)?")
