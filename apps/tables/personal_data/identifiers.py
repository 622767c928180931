"""Numbers that carry a check digit or a structure: cards, bank accounts and national ids."""

import re
from dataclasses import dataclass
from importlib import import_module

from apps.tables.personal_data.kinds import Kind

_CARD_ISSUERS = re.compile(
    r"4\d{15}|(5[1-5]|2[2-7]|35|6[025])\d{14}|3[47]\d{13}|3(0[0-5]|[68]\d)\d{11}"
)


@dataclass(frozen=True)
class Scheme:
    kind: Kind
    #: The module of python-stdnum that checks it, if it has a check.
    module: str
    #: How it is written when it can hardly be anything else, so that one is enough.
    distinct: str = ""
    #: How it is written when any other number may look the same, and pass its check by chance.
    bare: str = ""

    def is_valid(self, value: str) -> bool:
        if self.kind is Kind.CARD:
            value = re.sub(r"\D", "", value)
            if not _CARD_ISSUERS.fullmatch(value):
                return False
        return not self.module or import_module(f"stdnum.{self.module}").is_valid(value)


_ID = Kind.NATIONAL_ID
CARD = Scheme(
    Kind.CARD,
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
