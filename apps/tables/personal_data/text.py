"""The kinds of personal data, and those that can be told by their value alone, in any text."""

import ipaddress
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from importlib import import_module


class DataKind(StrEnum):
    NAME = "name"
    EMAIL = "email"
    PHONE = "phone"
    NATIONAL_ID = "national_id"
    BANK_ACCOUNT = "bank_account"
    CARD = "card"
    BIRTH_DATE = "birth_date"
    PAY = "pay"
    ADDRESS = "address"
    HEALTH = "health"
    IP_ADDRESS = "ip_address"
    CREDENTIAL = "credential"

    @property
    def description(self) -> str:
        """Finishes the sentence "The column looks like …"."""
        return _WORDING[self][0]

    @property
    def singular(self) -> str:
        """One value, with its article: "a bank account"."""
        return _WORDING[self][1]


_WORDING = {
    DataKind.NAME: ("names of people", "a person's name"),
    DataKind.EMAIL: ("e-mail addresses", "an e-mail address"),
    DataKind.PHONE: ("phone numbers", "a phone number"),
    DataKind.NATIONAL_ID: ("national ids", "a national id"),
    DataKind.BANK_ACCOUNT: ("bank accounts", "a bank account"),
    DataKind.CARD: ("card numbers", "a card number"),
    DataKind.BIRTH_DATE: ("birth dates", "a birth date"),
    DataKind.PAY: ("people's pay", "someone's pay"),
    DataKind.ADDRESS: ("home addresses", "a home address"),
    DataKind.HEALTH: ("health data", "a fact about someone's health"),
    DataKind.IP_ADDRESS: ("IP addresses", "an IP address"),
    DataKind.CREDENTIAL: ("credentials", "a credential"),
}


_CARD_ISSUERS = re.compile(
    r"4\d{15}|(5[1-5]|2[2-7]|35|6[025])\d{14}|3[47]\d{13}|3(0[0-5]|[68]\d)\d{11}"
)


@dataclass(frozen=True)
class Scheme:
    kind: DataKind
    #: The module of python-stdnum that checks it, if it has a check.
    module: str
    #: How it is written when it can hardly be anything else, so that one is enough.
    distinct: str = ""
    #: How it is written when any other number may look the same, and pass its check by chance.
    bare: str = ""

    def is_valid(self, value: str) -> bool:
        if self.kind is DataKind.CARD:
            value = re.sub(r"\D", "", value)
            if not _CARD_ISSUERS.fullmatch(value):
                return False
        return not self.module or import_module(f"stdnum.{self.module}").is_valid(value)


_ID = DataKind.NATIONAL_ID
CARD = Scheme(
    DataKind.CARD,
    "luhn",
    r"\d{4}(?: \d{4}){3}|\d{4}(?:-\d{4}){3}|\d{4}[ -]\d{6}[ -]\d{4,5}",
    r"\d{14,16}",
)
SCHEMES = (
    CARD,
    # python-stdnum would let through the few real numbers that have been published.
    Scheme(_ID, "", r"(?!000|666|9)\d{3}-(?!00)\d\d-(?!0000)\d{4}"),
    Scheme(_ID, "", r"[A-CEGHJ-PR-TW-Z][A-CEGHJ-NPR-TW-Z] \d\d \d\d \d\d [A-D]"),
    Scheme(_ID, "es.dni", r"\d{8}-?[A-Z]|\d\d\.\d{3}\.\d{3}-?[A-Z]"),
    Scheme(_ID, "es.nie", r"[XYZ]-?\d{7}-?[A-Z]"),
    Scheme(_ID, "it.codicefiscale", r"[A-Z]{6}\d\d[A-Z]\d\d[A-Z]\d{3}[A-Z]"),
    Scheme(_ID, "fr.nir", r"[12] \d\d \d\d \d[\dAB] \d{3} \d{3} \d\d", r"[12]\d{14}"),
    Scheme(_ID, "fi.hetu", r"\d{6}[-+A]\d{3}[\dA-Y]"),
    Scheme(_ID, "se.personnummer", r"(?:19|20)?\d{6}[-+]\d{4}", r"(?:19|20)?\d{10}"),
    Scheme(_ID, "dk.cpr", bare=r"\d{6}-\d{4}"),
    Scheme(_ID, "no.fodselsnummer", r"\d{6} \d{5}", r"\d{11}"),
    Scheme(_ID, "be.nn", r"\d\d\.\d\d\.\d\d-\d{3}\.\d\d", r"\d{11}"),
    Scheme(_ID, "ch.ssn", r"756\.\d{4}\.\d{4}\.\d\d", r"756\d{10}"),
    Scheme(_ID, "br.cpf", r"\d{3}\.\d{3}\.\d{3}-\d\d", r"\d{11}"),
    Scheme(_ID, "pl.pesel", bare=r"\d{11}"),
    Scheme(_ID, "de.idnr", bare=r"\d\d ?\d{3} ?\d{3} ?\d{3}"),
    Scheme(_ID, "nl.bsn", bare=r"\d{9}|\d{4}\.\d\d\.\d{3}"),
    Scheme(_ID, "pt.nif", bare=r"[123]\d{8}"),
    Scheme(_ID, "gb.nhs", bare=r"\d{3} ?\d{3} ?\d{4}"),
    Scheme(_ID, "ie.pps", bare=r"\d{7}[A-W][AHW]?"),
)


#: How far before a value a word such as "card" or "version" is looked for.
CUE_DISTANCE = 30

_EMAIL = re.compile(r"(?<![\w.%+'-])[\w.%+'-]{1,64}@(?:[\w-]{1,63}\.){1,8}[^\W\d_]{2,24}\b")
# Pictures for dense screens, and SSH remotes.
_NOT_EMAIL = re.compile(r"@\dx\.[a-z]+$|^git@", re.I)
_URL_LOGIN = re.compile(r"://[^/\s@]*$")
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
_IBAN = re.compile(r"\b[A-Z]{2}\d\d(?:[ -]?[A-Z\d]{4}){2,7}(?:[ -]?[A-Z\d]{1,3})?\b", re.I | re.A)
_IPV4 = re.compile(r"(?<![\w.-])(?<![A-Za-z]/)\d{1,3}(?:\.\d{1,3}){3}(?![\w-]|[./]\d)")
_IPV6 = re.compile(r"(?<![\w:])[23][\da-f]{3}:(?:[\da-f]{0,4}:){1,6}[\da-f]{1,4}(?![\w:/])", re.I)
_LOCAL_IPV4 = re.compile(
    r"(0|10|127|169\.254|192\.168|172\.(1[6-9]|2\d|3[01])|2(2[4-9]|[3-5]\d))\."
)
_VERSION_CUE = re.compile(r"(version|release|build|firmware|section|§|[=<>]=)\W*$", re.I)
_CUES = {
    DataKind.CARD: re.compile(r"card|visa|amex|karte|carte|tarjeta|cart[aã]|kaart|kort", re.I),
    DataKind.NATIONAL_ID: re.compile(
        r"\b(ssn|bsn|pesel|cpr|cpf|nif|nir|nhs|pps|ahv|steuer-?id|personnummer|f.dselsnummer"
        r"|national id|social security|s.curit. sociale)",
        re.I,
    ),
}
_KEY = re.compile(
    r"""-----BEGIN\ [A-Z ]*PRIVATE\ KEY[A-Z ]*-----\s*[A-Za-z\d+/=\s:,\\]{20,}
      | \b(?:A[KS]IA[0-9A-Z]{16} | gh[pousr]_\w{30,} | github_pat_\w{20,} | glpat-[\w-]{20,}
          | xox[abpr]-[\w-]{10,} | [sr]k_(?:live|test)_\w{10,} | sk-(?=[a-z-]*[A-Z\d])[\w-]{20,}
          | AIza[\w-]{35} | eyJ[\w-]{8,}\.eyJ[\w-]+\.[\w-]* | pbkdf2_sha\d+\$\S{10,})
      | \$(?:2[aby]|argon2\w*|scrypt)\$\S{10,}""",
    re.X,
)
_URL_PASSWORD = re.compile(r"://[^/\s:@]{0,100}:([^/\s@]{1,200})@")
_ASSIGNED_SECRET = re.compile(
    r"""(?:pass(?:word|wort|wd|phrase)|secret|token|(?:api|access|secret)[_ -]?key|bearer(?=\ ))
        ["']?(?:\ ?[:=]\ ?|\ is\ |(?<=bearer)\ )["']?
        ((?=[^\s"']{0,200}\d)(?=[^\s"']{0,200}[a-z])[\w!#%&*+/=@^~-]{8,200})(?![\w(\[]|\.\w)""",
    re.I | re.X,
)
_PLACEHOLDER = re.compile(
    r"(?i:example|your|change.?me|x{4}|^(my)?(pass(word|wd)?|secret)$)|\*{3}|…|\.{3}"
    r"|^[$<{%\[]|^[A-Z_]+$"
)
#: Thai, Chinese and Japanese put no space around an address or a number.
UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"
_SEAM = re.compile(rf"[{UNSPACED}](?=[a-z0-9+(])|(?<=[a-z0-9])[{UNSPACED}]", re.I)


@dataclass(frozen=True)
class Match:
    kind: DataKind
    value: str
    start: int

    @property
    def end(self) -> int:
        return self.start + len(self.value)


def find(text: str) -> list[Match]:
    """E-mail addresses, phone numbers, accounts, cards, ids, IP addresses and credentials.

    They come in the order of the text, and none overlaps another.
    """
    if not text.isascii():
        text = _SEAM.sub(" ", text)
    taken, found = bytearray(len(text)), []
    for finder in (_credentials, _emails, _ibans, _identifiers, _ip_addresses, _phones):
        for match in finder(text):
            if not any(taken[match.start : match.end]):
                taken[match.start : match.end] = b"\1" * len(match.value)
                found.append(match)
    return sorted(found, key=lambda match: match.start)


def without_figures(text: str) -> str:
    """Blank out dates, times and amounts. Everything else keeps its position."""
    return _FIGURE.sub(lambda figure: "\n" * len(figure[0]), text)


def _credentials(text: str) -> Iterator[Match]:
    for pattern in (_KEY, _URL_PASSWORD, _ASSIGNED_SECRET):
        for found in pattern.finditer(text):
            secret = found[pattern.groups]
            if not _PLACEHOLDER.search(secret.lstrip("$") if pattern is _KEY else secret):
                yield Match(DataKind.CREDENTIAL, secret, found.start(pattern.groups))


def _emails(text: str) -> Iterator[Match]:
    for found in _EMAIL.finditer(text) if "@" in text else ():
        if not _NOT_EMAIL.search(found[0]) and not _URL_LOGIN.search(_before(found)):
            yield Match(DataKind.EMAIL, found[0], found.start())


def _ibans(text: str) -> Iterator[Match]:
    for found in _IBAN.finditer(text):
        from stdnum import iban

        # The pattern may have taken in the short words that follow.
        ends = [word.end() for word in re.finditer(r"\w+", found[0]) if word.end() >= 15]
        for end in reversed(ends):
            if iban.is_valid(found[0][:end], check_country=False):
                yield Match(DataKind.BANK_ACCOUNT, found[0][:end], found.start())
                break


def _identifiers(text: str) -> Iterator[Match]:
    """Where most numbers of one shape fail the check, the rest have passed it by chance."""
    names_an_id = _CUES[DataKind.NATIONAL_ID].search(text)
    for scheme in SCHEMES:
        for shape in filter(None, (scheme.distinct, scheme.bare)):
            needs_cue = shape == scheme.bare and scheme.kind is not DataKind.CARD
            if not needs_cue or names_an_id:
                yield from _of_shape(text, scheme, shape, needs_cue)


def _of_shape(text: str, scheme: Scheme, shape: str, needs_cue: bool) -> Iterator[Match]:
    by_length = defaultdict(list)
    for found in re.finditer(rf"(?<![\w+-])(?<!\d[.,/])(?:{shape})(?!\w|[.,/-]\d)", text):
        by_length[len(found[0])].append(found)
    for candidates in by_length.values():
        values = {found[0] for found in candidates}
        valid = set(filter(scheme.is_valid, values))
        is_telling = not needs_cue and len(valid) >= len(values) / 2
        for found in candidates:
            if found[0] in valid and (is_telling or _CUES[scheme.kind].search(_before(found))):
                yield Match(scheme.kind, found[0], found.start())


def _ip_addresses(text: str) -> Iterator[Match]:
    """An address on a private network says nothing about a person to an outsider."""
    for found in _IPV4.finditer(text):
        parts = found[0].split(".")
        is_version = max(map(int, parts)) <= 20 or "0" in parts[3:] or parts[1:3] == ["0", "0"]
        is_amount = all(len(part) == 3 for part in parts[1:])
        is_other = _LOCAL_IPV4.match(found[0]) or _VERSION_CUE.search(_before(found))
        if not (is_version or is_amount or is_other) and is_ip_address(found[0]):
            yield Match(DataKind.IP_ADDRESS, found[0], found.start())
    for found in _IPV6.finditer(text):
        if is_ip_address(found[0]):
            yield Match(DataKind.IP_ADDRESS, found[0], found.start())


def is_ip_address(value: str) -> bool:
    try:
        ipaddress.ip_address(value)
    except ValueError:
        return False
    return True


def _phones(text: str) -> Iterator[Match]:
    for found in _PHONE.finditer(without_figures(text)):
        if not _NOT_PHONE.match(found[0]):
            yield Match(DataKind.PHONE, found[0], found.start())


def _before(found: re.Match[str]) -> str:
    return found.string[max(0, found.start() - CUE_DISTANCE) : found.start()]
