import re

import pytest

from apps.core.actors import AGENT, OPERATOR, Actor, StaffRole
from apps.core.errors import Refusal
from apps.tables import labels, queries
from apps.tables.catalog import Label
from apps.tables.names import ColumnName

VIEWER, MEMBER = Actor("vera", StaffRole.VIEWER), Actor("max", StaffRole.MEMBER)
#: The values of the confidential columns, and of the restricted one. The numbers are longer than
#: any that a page has of its own, such as a table's OID or a time's microseconds.
CONFIDENTIAL = ("quince", "medlar", "81234567", "64321987")
RESTRICTED = ("sapote", "loquat")
STAFF = """
    CREATE SCHEMA hr;
    CREATE TABLE hr.staff (id int PRIMARY KEY, team text NOT NULL, note text, fruit text UNIQUE,
                           points numeric, tree text);
    INSERT INTO hr.staff VALUES (1, 'Sales', NULL, 'quince', 81234567, 'sapote'),
        (2, 'Sales', NULL, 'medlar', 81234567.00, 'loquat'),
        (3, 'Support', NULL, NULL, 64321987, NULL);
    CREATE TABLE hr.orders (fruit text, crates int);
    INSERT INTO hr.orders VALUES ('quince', 2), ('quince', 3), ('medlar', 7);
    CREATE TABLE hr.log (line text);
    ANALYZE hr.staff
"""


def label(column, level):
    labels.set_to(ColumnName.parse(column), Label(level), by=OPERATOR)


def leaked(shown, values=CONFIDENTIAL + RESTRICTED):
    """Placeholders are random digits, in which a short number could turn up by chance."""
    text = re.sub(r"masked:[0-9a-f]{16}|6d61736b-[-0-9a-f]{27}", "", str(shown).lower())
    return [value for value in values if value in text]


def outcome(action, *arguments, **options):
    """All that an action tells its caller, whether it works or is refused."""
    try:
        return repr(action(*arguments, **options))
    except Refusal as refusal:
        return str(refusal)


@pytest.fixture
def staff(run):
    """hr.staff, whose closed columns have names and values that no detector would notice."""
    run(STAFF)
    for column in ("staff.fruit", "staff.points", "orders.fruit"):
        label(f"hr.{column}", "confidential")
    label("hr.staff.tree", "restricted")


@pytest.fixture
def read(staff, as_agent):
    return lambda query: [tuple(row) for row in queries.read_sql(query, by=AGENT).rows]


@pytest.fixture
def write(staff, as_agent):
    return lambda script: queries.write_sql(script, by=AGENT)
