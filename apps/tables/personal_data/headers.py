"""What the name of a column or a table says about its contents."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cache, lru_cache
from importlib.resources import files

from apps.core.text import fold
from apps.tables.personal_data.text import DataKind

_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_WORD = re.compile(r"ipv[46]|[^\W\d_]+")
_SPELLED_UMLAUT = re.compile(r"(?<=[aou])e")
_MAX_TERM_LENGTH = 4


class Strength(Enum):
    SURE = auto()
    LIKELY = auto()
    POSSIBLE = auto()
    AT_WORK = auto()


class TableSubject(Enum):
    PEOPLE = auto()
    #: Customers and the like, who may be people or firms.
    PARTIES = auto()
    THINGS = auto()


@dataclass(frozen=True)
class Hint:
    """A term in a header."""

    kind: DataKind
    strength: Strength
    #: The header's other words.
    rest: tuple[str, ...]


class Terms:
    """One list of the vocabulary."""

    def __init__(self, listed: str) -> None:
        terms = listed.replace("_", "").split()
        self.whole = {term for term in terms if "*" not in term}
        compounds = [term.replace("*", ".*") for term in terms if "*" in term]
        self.compound = re.compile("|".join(compounds) or "(?!)")

    def spans(self, words: Sequence[str]) -> Iterator[tuple[int, int]]:
        """The runs of words that are a term, longest first."""
        for length in range(min(len(words), _MAX_TERM_LENGTH), 0, -1):
            for start in range(len(words) - length + 1):
                run = "".join(words[start : start + length])
                forms = {run, run.removesuffix("s"), _SPELLED_UMLAUT.sub("", run)}
                if forms & self.whole or (length == 1 and any(map(self.compound.fullmatch, forms))):
                    yield start, start + length

    def occur_in(self, words: Sequence[str]) -> bool:
        return any(self.spans(words))


@lru_cache(maxsize=4096)
def words_of(name: str) -> tuple[str, ...]:
    words = _WORD.findall(fold(_CAMEL_HUMP.sub(" ", name[:200].replace("IPv", "Ipv"))))
    if all(len(word) == 1 for word in words):  # D.O.B.
        return ("".join(words),)
    return tuple(word for word in words if word not in terms("linking").whole)


@lru_cache(maxsize=4096)
def hints(name: str) -> tuple[Hint, ...]:
    """The terms in a header that its other words do not rule out, strongest first."""
    words, found = words_of(name), []
    for strength in Strength:
        for kind in map(DataKind, _sections()):
            for start, end in terms(kind, strength.name.lower()).spans(words):
                rest = words[:start] + words[end:]
                if not _is_ruled_out(kind, rest):
                    found.append(Hint(kind, strength, rest))
                    break
    return tuple(found)


def subject_of(words: Sequence[str]) -> TableSubject | None:
    """The last word that names one decides: `customer_products` lists products."""
    ends = {
        end: subject
        for subject in TableSubject
        for _, end in terms(subject.name.lower()).spans(words)
    }
    return ends[max(ends)] if ends else None


def is_plain_name(name: str) -> bool:
    """Whether a header is just "name", in some language."""
    return "".join(words_of(name)) in terms("name", "alone").whole


def names_a_phone(name: str) -> bool:
    """Whether a header is a phone number's, as `work_phone` is and `phone_revenue` is not."""
    last = words_of(name)[-1:]
    return any(
        (hint.kind, hint.strength) == (DataKind.PHONE, Strength.SURE)
        and (hint.rest[-1:] != last or terms("phone", "suffixes").occur_in(last))
        for hint in hints(name)
    )


@lru_cache(maxsize=4096)
def names_a_person(name: str) -> bool:
    """Whether a header ends in one, as `account_manager` and `approved_by` do."""
    words = words_of(name)
    spans = (span for section in ("people", "roles") for span in terms(section).spans(words))
    # Categories have these too.
    return words[-1:] not in (("parent",), ("child",)) and any(e == len(words) for _, e in spans)


def is_about_work(name: str) -> bool:
    return terms("work").occur_in(words_of(name))


def is_a_payroll(name: str) -> bool:
    return terms("payroll").occur_in(words_of(name))


def is_code(name: str) -> bool:
    return terms("codes").occur_in(words_of(name))


@cache
def terms(section: str, key: str = "") -> Terms:
    listed = _vocabulary()[section]
    return Terms(listed.get(key, "") if isinstance(listed, dict) else listed)


def _is_ruled_out(kind: DataKind, rest: Sequence[str]) -> bool:
    others = [word for word in rest if not terms(kind, "despite").occur_in([word])]
    return terms("metadata").occur_in(others) or terms(kind, "unless").occur_in(rest)


def _sections() -> list[str]:
    return [name for name, section in _vocabulary().items() if isinstance(section, dict)]


@cache
def _vocabulary() -> dict[str, str | dict[str, str]]:
    return tomllib.loads((files(__package__) / "vocabulary.toml").read_text())
