"""What a column is to someone who knows no SQL. All of it is read from PostgreSQL's own catalog.

Money is a domain over numeric that is named for its currency, and a file one over text. A choice is
an enum, a link a foreign key, and a formula a generated column.
"""

import re
from enum import StrEnum

from apps.tables.catalog import Column, Table

#: Names of whole numbers that name something, and do not count it.
NAMING = re.compile(
    r"(^|[_ ])(id|key|code|no|nr|number|ref|sku|zip|postcode)$"
    r"|^((?!(\w*[_ ])?(per|this|last|next|prior|previous|a|by|in|of)[_ ])\w+[_ ])?"
    r"(year|yr|month|quarter|week|period|date)$"
)
FILE_DOMAIN = "file"
_MONEY_DOMAIN = re.compile(r"\.money_([a-z]{3})$")


class Kind(StrEnum):
    TEXT = "text"
    NUMBER = "number"
    MONEY = "money"
    DATE = "date"
    MOMENT = "date and time"
    YES_NO = "yes/no"
    CHOICE = "choice"
    LINK = "link to another table"
    FILE = "file"
    FORMULA = "formula"
    #: Any other of PostgreSQL's types, which is typed as it spells it.
    OTHER = "other"


def kind_of(table: Table, column: Column) -> Kind:
    """Of a formula, this is the kind of its result."""
    kinds = {
        Kind.LINK: table.reference(column.name) and not column.is_masked,
        Kind.MONEY: currency_of(column),
        Kind.FILE: is_file(column),
        Kind.CHOICE: column.members,
        Kind.YES_NO: column.category == "B",
        Kind.NUMBER: column.is_number,
        Kind.DATE: column.base_type == "date",
        Kind.MOMENT: column.is_day_or_moment,
        Kind.TEXT: column.category == "S",
    }
    return next((kind for kind, holds in kinds.items() if holds), Kind.OTHER)


def currency_of(column: Column) -> str:
    found = column.is_number and _MONEY_DOMAIN.search(column.bare_type)
    return found[1].upper() if found else ""


def is_file(column: Column) -> bool:
    return column.base_type == "text" and column.bare_type.endswith(f".{FILE_DOMAIN}")


def is_quantity(table: Table, column: Column) -> bool:
    """Whether its sum means anything."""
    is_key = column.name in table.key or table.reference(column.name)
    return column.is_number and not (is_key or NAMING.search(column.name.lower()))


def heading(table: Table, name: str) -> str:
    """As in "Close date". A link shows names, so its heading leaves out the "id"."""
    short = name.removesuffix("_id") if name in table.links else name
    is_taken = short != name and any(column.name == short for column in table.columns)
    words = (name if is_taken else short).replace("_", " ").strip() or name
    return words[0].upper() + words[1:] if name.islower() else name
