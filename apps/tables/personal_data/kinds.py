"""The kinds of personal data, and what messages call them."""

from enum import StrEnum


class Kind(StrEnum):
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
    Kind.NAME: ("names of people", "a person's name"),
    Kind.EMAIL: ("e-mail addresses", "an e-mail address"),
    Kind.PHONE: ("phone numbers", "a phone number"),
    Kind.NATIONAL_ID: ("national ids", "a national id"),
    Kind.BANK_ACCOUNT: ("bank accounts", "a bank account"),
    Kind.CARD: ("card numbers", "a card number"),
    Kind.BIRTH_DATE: ("birth dates", "a birth date"),
    Kind.PAY: ("people's pay", "someone's pay"),
    Kind.ADDRESS: ("home addresses", "a home address"),
    Kind.HEALTH: ("health data", "a fact about someone's health"),
    Kind.IP_ADDRESS: ("IP addresses", "an IP address"),
    Kind.CREDENTIAL: ("credentials", "a credential"),
}
