"""Notice columns of e-mail addresses, phone numbers and credentials."""

import re

import polars as pl

from apps.tables.reading.dataset import Sensitive

EMAIL = r"(?:\A|[\s<(,;:\"'\[=])[\w.%+'-]+@(?:[\w-]+\.)+\p{L}{2,}"
NOT_EMAIL = r"@[0-9]x\.[a-z]+\z|\Agit@"
EMAIL_HEADER = re.compile(r"(^|_)(e_?mails?|correo|courriel)(_address(es)?)?(_\d+)?$")
PHONE_HEADER = re.compile(
    r"(^|_)((tele|cell|mobile)?phones?|tel|fax|msisdn|whatsapp|tel[eé]fono|telefone?|téléphone"
    r"|m[oó]vil|celular)(_?(number|num|no|nr|nummer|home|work|mobile))?_?\d*$"
    r"|^((contact|customer|home|work)_)?(mobile|cell)(_(number|no))$"
)
MAYBE_PHONE_HEADER = re.compile(r"(^|_)(mobile|cell|contact_(number|no))$")
CODE_HEADER = re.compile(
    r"(^|_)(id|ref|reference|code|sku|isbn|order|invoice|account|zip|part)(_|$)"
)
PHONE = re.compile(
    r"(\+[1-9]\d{7,14}|\+[1-9]\d{0,3}[ (-][\d ()./-]{6,18}|\+\d{1,3}(\.\d{1,4}){3,5}"
    r"|\(\d{1,5}\) ?\d[\d .-]{5,12}|(1[ .-])?[2-9]\d\d[ .-]\d{3}[ .-]\d{4}|[6-9]\d\d \d{3} \d{3}"
    r"|0\d([ .]\d\d){4}|0[1-9]\d{1,3} \d{3,4} ?\d{3,4})( ?(x|ext\.?) ?\d+)?"
)
CREDENTIAL_HEADER = re.compile(
    r"(^|_)(pass(word|wd|phrase|code)|pwd|contraseña|passwort|secret|token|credentials?|cvv|cvc"
    r"|(api|access|secret|private|license|signing)_?key)(_(hash|digest|value|encrypted|\d+))?$"
)
CREDENTIAL = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY|\b(AKIA[0-9A-Z]{16}|gh[pousr]_\w{30}|github_pat_\w{20}"
    r"|xox[abpr]-[\w-]{10}|[sr]k_(live|test)_\w{10}|sk-[\w-]{20}|AIza[\w-]{35}"
    r"|eyJ[\w-]{8,}\.eyJ[\w-]+\.)|^(\$(2[aby]|argon2\w*|scrypt)\$|pbkdf2_sha\d+\$)"
    r"|://[^/\s:@]+:[^/\s@]+@"
)


def has_email(values: pl.Series) -> bool:
    values = values.filter(values.str.contains("@", literal=True))
    return len(values) > 0 and (values.str.contains(EMAIL) & ~values.str.contains(NOT_EMAIL)).any()


def classify(name: str, kind: str, sample: list[str], any_email: bool) -> Sensitive | None:
    """Judge a column by its name, its type, a sample of its values and `has_email`."""
    if kind.startswith(("boolean", "date", "time")):
        return None
    if CREDENTIAL_HEADER.search(name) or any(map(CREDENTIAL.search, sample)):
        return "credential"
    if any_email or (EMAIL_HEADER.search(name) and not sample):
        return "email"
    return "phone" if _is_phone(name, sample) else None


def _is_phone(name: str, sample: list[str]) -> bool:
    if not sample:
        return bool(PHONE_HEADER.search(name))
    if PHONE_HEADER.search(name):
        return any(len(re.findall(r"\d", value)) >= 6 for value in sample)
    if MAYBE_PHONE_HEADER.search(name):
        dialled = sum(bool(re.fullmatch(r"[+(\d][\d ()/-]{8,}", value)) for value in sample)
        return dialled >= len(sample) / 2
    phones = [value for value in sample if PHONE.fullmatch(value)]
    if CODE_HEADER.search(name):
        phones = [value for value in phones if value.startswith("+")]
    return len(phones) >= len(sample) / 4
