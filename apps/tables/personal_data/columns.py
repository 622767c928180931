"""Judge a column by its name, its type, its table and a sample of its values."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from apps.tables.personal_data import headers, text
from apps.tables.personal_data import values as sample
from apps.tables.personal_data.headers import Hint, Strength, TableSubject
from apps.tables.personal_data.text import DataKind

MAX_VALUES = 2000
MAX_LENGTH = 2000
MAX_JSON_KEYS = 200

_NUMERIC = re.compile(r"(small|big)?(int|serial)|numeric|decimal|real|double|float|money")
_TEMPORAL = re.compile(r"date|time|interval")
_UNNAMED = re.compile(r"(column|field)[ _]?\d+", re.I)
_ARRAY_ITEM = re.compile(r'"((?:[^"\\]|\\.)*)"|([^{},"]+)')
JSON_PAIR = re.compile(r'"([^"\\]{1,80})"\s*:\s*(?:"((?:[^"\\]|\\.)*)"|(-?\d[\d.]*))')
#: Only people have these, so a table with one of them is about people.
_OF_PEOPLE = {
    DataKind.NAME,
    DataKind.NATIONAL_ID,
    DataKind.BIRTH_DATE,
    DataKind.PAY,
    DataKind.HEALTH,
}
_HALVES = {"first", "last"}
_DIGITS = {DataKind.PHONE: 7, DataKind.BANK_ACCOUNT: 9, DataKind.CARD: 13}


def classify(
    name: str,
    type: str,
    values: Sequence[str],
    *,
    table: str = "",
    neighbours: Sequence[str] = (),
) -> DataKind | None:
    """The kind of personal data that a column seems to hold, if any.

    `type` is PostgreSQL's name for it. `values` is a sample, as text, and may be empty. `table` is
    without its schema, and `neighbours` are the names of its other columns.
    """
    values = values[:MAX_VALUES]
    if type.endswith("[]"):
        items = (item for value in values for item in _ARRAY_ITEM.findall(value[:MAX_LENGTH]))
        values = [quoted.replace('\\"', '"') or bare for quoted, bare in items if bare != "NULL"]
    fields, plain = _split_json(values)
    column = _Column(name, type.removesuffix("[]").lower(), _distinct(plain), table, neighbours)
    if kind := column.kind():
        return kind
    for (parent, key), leaves in list(fields.items())[:MAX_JSON_KEYS]:
        beside = [other for owner, other in fields if owner == parent and other != key]
        if kind := _Column(key or name, "text", _distinct(leaves), parent or name, beside).kind():
            return kind
    return None


@dataclass
class _Column:
    name: str
    type: str
    values: Sequence[str]
    table: str
    neighbours: Sequence[str]

    def kind(self) -> DataKind | None:
        for hint in headers.hints(self.name):
            if self._can_hold(hint.kind) and self._bears_out(hint):
                return hint.kind
        if self.type == "inet":
            return None if self._is_about_things else DataKind.IP_ADDRESS
        if not self.values or self.type.startswith(("bool", "uuid")) or _TEMPORAL.match(self.type):
            return None
        return self._by_numbers() or (None if _NUMERIC.match(self.type) else self._by_text())

    def _can_hold(self, kind: DataKind) -> bool:
        """Whether the type and the values leave the header's meaning open."""
        if self.type.startswith("bool") or sample.are_flags(self.values):
            return kind is DataKind.HEALTH
        if _TEMPORAL.match(self.type):
            return kind is DataKind.BIRTH_DATE
        if self.type == "uuid":
            return kind is DataKind.CREDENTIAL
        if _NUMERIC.match(self.type) and sample.are_fractions(self.values):
            return kind in (DataKind.PAY, DataKind.HEALTH)
        if kind is DataKind.IP_ADDRESS and self._is_about_things:
            return not sample.are_private_addresses(self.values)
        if kind in (DataKind.NAME, DataKind.EMAIL):
            return not (_NUMERIC.match(self.type) or sample.are_numbers(self.values))
        # A column "naissances" or "passports" counts them.
        if kind is DataKind.NATIONAL_ID or (
            kind is DataKind.BIRTH_DATE and self.name.endswith("s")
        ):
            return not sample.are_numbers(self.values, shorter_than=4)
        if kind in _DIGITS and self.name.lower() not in ("cvv", "cvc"):
            # A column "phone" beside "web" and "shop" counts orders.
            return not sample.are_numbers(self.values, shorter_than=6)
        return True

    def _bears_out(self, hint: Hint) -> bool:
        if hint.strength is Strength.SURE:
            return True
        if hint.strength is Strength.AT_WORK:
            return self._is_about_work and not self._is_about_things
        if hint.kind is DataKind.NAME:
            return self._is_name(hint)
        if hint.strength is Strength.LIKELY:
            if hint.kind is DataKind.CREDENTIAL:
                return not _NUMERIC.match(self.type) and not self.name.lower().endswith("tokens")
            return not self._is_about_things
        if hint.kind in _DIGITS and self.values:
            return sample.have_digits(self.values, _DIGITS[hint.kind])
        subject = headers.subject_of(hint.rest)
        return subject is TableSubject.PEOPLE or (not subject and self._rows is TableSubject.PEOPLE)

    def _is_name(self, hint: Hint) -> bool:
        subject = self._subject
        if subject is TableSubject.THINGS or sample.are_firms(self.values):
            return False
        if subject is TableSubject.PEOPLE:
            return True
        if sample.have_given_names(self.values):
            return not self._names_a_thing
        if hint.strength is Strength.LIKELY:
            return self._rows is not TableSubject.THINGS
        if subject is TableSubject.PARTIES:
            is_of_people = self._rows is TableSubject.PEOPLE and sample.are_written_as_names(
                self.values
            )
            return is_of_people or not self.values
        is_bare = headers.is_plain_name(self.name)
        if is_bare and self._rows is TableSubject.PARTIES:
            return not self.values and bool(self._beside & {DataKind.EMAIL, DataKind.PHONE})
        return is_bare and self._rows is TableSubject.PEOPLE

    def _by_numbers(self) -> DataKind | None:
        is_code = headers.is_code(self.name)
        kind = sample.checked_kind(self.values)
        if kind and (not is_code or kind is DataKind.CARD or self._rows is TableSubject.PEOPLE):
            return kind
        if not is_code and self._is_in_a_payroll and sample.are_sums_of_money(self.values):
            return DataKind.PAY
        if not is_code and sample.are_ip_addresses(self.values) and not self._is_about_things:
            return DataKind.IP_ADDRESS
        return DataKind.PHONE if sample.are_phones(self.values, international=is_code) else None

    def _by_text(self) -> DataKind | None:
        if kind := self._found_inside():
            return kind
        if self._names_people:
            return DataKind.NAME
        if self._subject is TableSubject.THINGS:
            return None
        if sample.are_full_names(self.values) and not self._names_a_thing:
            return DataKind.NAME
        if sample.are_streets(self.values) and not self._is_about_things:
            return DataKind.ADDRESS
        is_health = sample.are_conditions(self.values) or sample.are_diagnosis_codes(self.values)
        return DataKind.HEALTH if is_health and self._rows is not TableSubject.THINGS else None

    def _found_inside(self) -> DataKind | None:
        """One value is enough, unless it is one code among many that has the shape by chance."""
        whole, is_code = set(self.values), headers.is_code(self.name)
        for match in text.find("\n".join(self.values)):
            if match.kind in (DataKind.CREDENTIAL, DataKind.EMAIL, DataKind.BANK_ACCOUNT):
                return match.kind
            is_judged = match.value in whole and match.kind in (DataKind.PHONE, DataKind.IP_ADDRESS)
            if not is_code and not is_judged:
                return match.kind
        return None

    @cached_property
    def _subject(self) -> TableSubject | None:
        """Whom the header is about."""
        if _UNNAMED.fullmatch(self.name):
            return None
        return headers.subject_of(headers.words_of(self.name))

    @cached_property
    def _rows(self) -> TableSubject | None:
        """Whom the table is about."""
        named = headers.subject_of(headers.words_of(self.table))
        if named is not TableSubject.THINGS and self._beside & _OF_PEOPLE:
            return TableSubject.PEOPLE
        if not named and DataKind.EMAIL in self._beside:
            return TableSubject.PARTIES
        return named

    @cached_property
    def _beside(self) -> set[DataKind]:
        hints = (hint for name in self.neighbours for hint in headers.hints(name))
        return {hint.kind for hint in hints if hint.strength is Strength.SURE}

    @property
    def _names_people(self) -> bool:
        """Whether the header leaves room for people, and the values bear it out."""
        if self.name.lower() in _HALVES and _HALVES & set(map(str.lower, self.neighbours)):
            return sample.share(self.values, str.istitle) >= 0.7
        return headers.names_a_person(self.name) and (
            sample.are_written_as_names(self.values) or sample.have_given_names(self.values)
        )

    @property
    def _is_in_a_payroll(self) -> bool:
        """Tax and deductions tell the pay that they come of."""
        is_of_people = bool(self._beside & _OF_PEOPLE) or any(
            map(headers.names_a_person, self.neighbours)
        )
        return is_of_people and headers.is_a_payroll(self.table) and not self._is_about_things

    @property
    def _is_about_work(self) -> bool:
        """Whether a row is someone's employment, and not a sale that names a buyer."""
        return headers.is_about_work(self.table) or DataKind.PAY in self._beside

    @property
    def _is_about_things(self) -> bool:
        return (self._subject or self._rows) is TableSubject.THINGS

    @property
    def _names_a_thing(self) -> bool:
        """A school or a product may be called after a person."""
        return self._rows is TableSubject.THINGS and headers.is_plain_name(self.name)


def _distinct(values: Sequence[str]) -> list[str]:
    stripped = (value[:MAX_LENGTH].strip() for value in values)
    return list(dict.fromkeys(filter(None, stripped)))[:MAX_VALUES]


def _split_json(values: Sequence[str]) -> tuple[dict[tuple[str, str], list[str]], list[str]]:
    """The leaves of the JSON values by their parent's key and their own, and the other values."""
    fields, plain = defaultdict(list), []
    for value in values:
        if not value.startswith(("{", "[", '"')):
            plain.append(value)
            continue
        try:
            leaves = list(_leaves(json.loads(value), "", ""))
        except (ValueError, RecursionError):  # A sample cuts long values short.
            pairs = JSON_PAIR.findall(value[:MAX_LENGTH])
            leaves = [("", key, string or number) for key, string, number in pairs]
            plain.append(value)
        for parent, key, leaf in leaves:
            fields[parent, key].append(leaf)
    return fields, plain


def _leaves(node: Any, parent: str, key: str) -> Iterator[tuple[str, str, str]]:
    if isinstance(node, dict):
        for name, child in node.items():
            yield from _leaves(child, key, name)
    elif isinstance(node, list):
        for child in node:
            yield from _leaves(child, parent, key)
    elif node is not None:
        yield parent, key, str(node)
