"""What a sample of a column's values looks like, taken together."""

import re
from collections.abc import Callable, Sequence
from functools import cache
from importlib.resources import files

from apps.core.text import fold
from apps.tables.personal_data.text import SCHEMES, DataKind, is_ip_address

#: One random number in ten passes a check digit, so it takes this many to rule out chance.
MIN_CHECKED = 5

_PHONE = re.compile(
    r"(\+[1-9]\d{7,14}|\+[1-9]\d{0,3}[ (-][\d ()./-]{6,18}|\+\d{1,3}(\.\d{1,4}){3,5}"
    r"|\(\d{1,5}\) ?\d[\d .-]{5,12}|(1[ .-])?[2-9]\d\d[ .-]\d{3}[ .-]\d{4}|[6-9]\d\d \d{3} \d{3}"
    r"|0\d([ .]\d\d){4}|0[1-9]\d{1,3} \d{3,4} ?\d{3,4})( ?(x|ext\.?) ?\d+)?"
)
_STREET = re.compile(
    r"""\b\d+[a-z]?,?\ (\w+\.?\ ){1,3}(street|st|road|rd|avenue|ave|lane|ln|drive|dr|boulevard|blvd
            |way|court|ct|place|pl|close|terrace|crescent|square|gardens|grove|mews|parkway|row)\b
      | \b(flat|apt|apartment|suite)\.?\ \d
      | \b\d+(\ ?(bis|ter))?,?\ (rue|avenue|av|boulevard|bd|chemin|allee|impasse|place|quai|cours)\b
      | (strasse|str\.?|weg|gasse|platz|allee|ring|damm|ufer|straat|laan|gracht|plein|dreef|singel
            |kade|dijk|steeg|hof|pad|baan|gatan?|vagen|grand|stigen|torget|vej|gade|alle|veien|vegen
            |bakken|stien|katu|tie|kuja|polku)\ \d{1,4}\ ?[a-z]?\b
      | ^(calle|c/|c\.|avenida|avda|av|plaza|pza|paseo|pasaje|camino|carretera|ronda|rambla|glorieta
            |urbanizacion|via|viale|vicolo|piazza|corso|strada|borgo|contrada|largo|rua|r\.|travessa
            |alameda|praca|ul|ulica|aleja|al\.|plac|pl\.|os\.)[. ]\D{3,40}\d""",
    re.X,
)
_SURNAME = re.compile(
    r"\w{2}(sk[ia]|ck[ia]|wicz|czyk|czak|sson|[dlnrs]sen|[aioe]nen|mann|[nrlp]ez|[ei]lli|etti|ucci"
    r"|escu|enko|oglu|poulos|gaard|[sd]tra)$"
)
_CONDITION = re.compile(
    r"\b(asthma|asthme|asma|astma|diabet|cukrzyca|hyperten[st]|hiperten|bluthochdruck|cancer|krebs"
    r"|kanker|depressi|depresi|anxiety|migrain|migrane|epilep|arthrit|artrit|hiv\b|hepatit|leuk[ae]"
    r"|schizo|bipolar|adhd|autis|dementia|demenz|alzheimer|parkinson|copd|pneumonia|eczema|covid"
    r"|influenza|bronchit|obesity|insomnia|pregnan|heart (disease|failure)|dementie|demence|dyslex)"
)
_FIRM = re.compile(
    r"&|\d|\b(inc|ltd|llc|llp|plc|corp|co|company|group|holdings?|gmbh|ag|kg|sarl|sas|s\.?a|s\.?l"
    r"|srl|spa|lda|ltda|b\.?v|n\.?v|ab|a/s|aps|oy|z o\.?o|university|school|hospital|street|team)\b"
)
_TITLE = re.compile(r"^(mr|mrs|ms|miss|dr|prof|herr|frau|mme|mw|dhr|sra?|sig|dott|pani?)\.? ")
_NAME = re.compile(r"[^\W\d_]+([ ,.'\u2019-]{1,2}[^\W\d_]+){0,4}\.?")
_OF_PLACES = {"fort", "lake", "mount", "port", "saint", "sainte", "san", "santa", "sao", "st"}
_NUMBER = re.compile(r"[-+]?[\d.,]+")
_YES_OR_NO = {
    "true",
    "false",
    "yes",
    "no",
    "y",
    "n",
    "t",
    "f",
    "0",
    "1",
    "ja",
    "nein",
    "oui",
    "non",
}


def share(values: Sequence[str], test: Callable[[str], object]) -> float:
    return sum(bool(test(value)) for value in values) / len(values) if values else 0


def checked_kind(values: Sequence[str]) -> DataKind | None:
    """The kind of number whose check nearly all the values pass."""
    if len(values) >= MIN_CHECKED:
        for scheme in SCHEMES:
            shape = re.compile(scheme.bare or "(?!)")
            if share(values, shape.fullmatch) >= 0.9 and share(values, scheme.is_valid) >= 0.9:
                return scheme.kind
    return None


def are_phones(values: Sequence[str], *, international: bool = False) -> bool:
    """`international` takes only those that start with a plus."""
    written = [value for value in values if value.startswith("+") or not international]
    if values and sum(bool(_PHONE.fullmatch(value)) for value in written) >= len(values) / 4:
        return True
    is_long = re.compile(r"(00)?[1-9]\d{9,12}").fullmatch
    if international or len(values) < MIN_CHECKED or share(values, is_long) < 0.9:
        return False
    return share(values, _is_mobile_with_country_code) >= 0.9


def are_ip_addresses(values: Sequence[str]) -> bool:
    """Version numbers have four parts too, but small ones."""
    addresses = [value for value in values if is_ip_address(value.removesuffix("/32"))]
    is_large = re.compile(r":|^\d{3}\.|^10\.|^[2-9]\d\.\d*[1-9]").search
    return len(addresses) > len(values) * 0.8 and share(addresses, is_large) > 0.5


def are_private_addresses(values: Sequence[str]) -> bool:
    return share(values, re.compile(r"(10|127|192\.168|172\.(1[6-9]|2\d|3[01]))\.").match) == 1


def are_streets(values: Sequence[str]) -> bool:
    return share(values, lambda value: len(value) < 150 and _STREET.search(fold(value))) >= 0.5


def are_conditions(values: Sequence[str]) -> bool:
    return share(values, lambda value: _CONDITION.search(fold(value))) >= 0.4


def are_diagnosis_codes(values: Sequence[str]) -> bool:
    """Of ICD-10. A code with no point could be anything."""
    is_code = re.compile(r"[A-TV-Z]\d\d(\.\d[\dA-Z]{0,3})?").fullmatch
    has_points = share(values, lambda value: "." in value) >= 0.5
    return len({value[0] for value in values}) > 2 and has_points and share(values, is_code) >= 0.9


def are_sums_of_money(values: Sequence[str]) -> bool:
    return share(values, re.compile(r"\d{3,7}\.\d\d").fullmatch) >= 0.5


def are_fractions(values: Sequence[str]) -> bool:
    return share(values, re.compile(r"-?\d{1,4}\.\d*[1-9]\d*").fullmatch) >= 0.3


def are_full_names(values: Sequence[str]) -> bool:
    """No list has every name, so fewer need be known where all are written as names are."""
    known = share(values, lambda value: " " in value and _has_known_name(value))
    return known >= 0.4 or (known >= 0.25 and len(values) >= 12 and are_written_as_names(values))


def are_written_as_names(values: Sequence[str]) -> bool:
    def is_so(value: str) -> bool:
        words = value.split()
        is_capitalised = len(words) > 1 and words[0][0].isupper() and words[-1][0].isupper()
        return is_capitalised and bool(_NAME.fullmatch(value)) and not _FIRM.search(fold(value))

    return share(values, is_so) >= 0.7


def have_given_names(values: Sequence[str]) -> bool:
    return share(values, _has_known_name) >= 0.3


def are_firms(values: Sequence[str]) -> bool:
    return share(values, lambda value: _FIRM.search(fold(value))) >= 0.3


def are_flags(values: Sequence[str]) -> bool:
    return share(values, lambda value: value.lower() in _YES_OR_NO) == 1


def are_numbers(values: Sequence[str], *, shorter_than: int = 100) -> bool:
    return share(values, lambda value: _NUMBER.fullmatch(value) and len(value) < shorter_than) == 1


def have_digits(values: Sequence[str], fewest: int) -> bool:
    """Whether most are numbers of that length, with or without punctuation."""
    return share(values, re.compile(rf"[+(]*(\d[ ()/-]*){{{fewest},}}").fullmatch) >= 0.5


def _has_known_name(value: str) -> bool:
    name, titles = _TITLE.subn("", fold(value[:80]))
    if not _NAME.fullmatch(name) or _FIRM.search(name):
        return False
    words = re.split(r"[ -]", name.rpartition(", ")[2])
    if titles or words[0] in _given_names():
        return True
    # The surname may come first, but so may the "San" of a town.
    is_reversed = len(words) == 2 and words[1] in _given_names() and words[0] not in _OF_PLACES
    return is_reversed or (len(words) > 1 and bool(_SURNAME.search(words[-1])))


def _is_mobile_with_country_code(digits: str) -> bool:
    import phonenumbers
    from phonenumbers import PhoneNumberType

    try:
        number = phonenumbers.parse("+" + digits.removeprefix("00"))
    except phonenumbers.NumberParseException:
        return False
    mobile = (PhoneNumberType.MOBILE, PhoneNumberType.FIXED_LINE_OR_MOBILE)
    return phonenumbers.number_type(number) in mobile


@cache
def _given_names() -> frozenset[str]:
    return frozenset((files(__package__) / "given_names.txt").read_text().split())
