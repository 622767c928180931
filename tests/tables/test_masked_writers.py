"""What a masked writer makes is screened like anything else, and closed only if it is a copy."""

import pytest

from apps.core.actions import agreed
from apps.core.actors import AGENT, OPERATOR, Actor, StaffRole
from apps.core.surfaces import Account
from apps.tables import labels, queries
from apps.tables.names import ColumnName, TableName
from apps.tables.rows import actions
from apps.tables.rows.selection import RowSelection
from tests.tables.labelling import column, decide, labels_of

MEMBER = Actor("max", StaffRole.MEMBER)
STAFF = TableName("crm", "staff")
CLOSED = {"who": "confidential", "points": "confidential", "tree": "restricted"}


@pytest.fixture(autouse=True)
def staff(run):
    run("""
        CREATE TABLE crm.staff (id int PRIMARY KEY, team text, n int, who text, points int,
            tree text);
        INSERT INTO crm.staff VALUES (1, 'Sales', 0, 'Xu of Wick', 81234, 'fig'),
            (2, 'Legal', 0, 'Ub of Hoy', 67891, 'elm');
        CREATE TABLE crm.log (line text, n int)
    """)
    for name, label in CLOSED.items():
        decide(f"crm.staff.{name}", label)


def test_what_the_agent_makes_from_open_columns_stays_open(as_agent):
    for script in (
        "CREATE TABLE crm.made AS SELECT team, count(who) AS n FROM crm.staff GROUP BY 1",
        "INSERT INTO crm.made SELECT team, count(DISTINCT tree) FROM crm.staff GROUP BY 1",
        "ALTER TABLE crm.staff ADD upper text DEFAULT lower('X'); "
        "UPDATE crm.staff SET upper = upper(team) WHERE who IS NOT NULL",
        "ALTER TABLE crm.staff ALTER n TYPE bigint",
        "ALTER TABLE crm.staff ADD twice int GENERATED ALWAYS AS (id * 2) STORED",
        "INSERT INTO crm.made VALUES ('Support', 7)",
        "DELETE FROM crm.staff WHERE id NOT IN (SELECT min(id) FROM crm.staff GROUP BY points)",
    ):
        queries.write_sql(script, by=AGENT)
        assert (labels_of("crm.staff"), labels_of("crm.made")) == (CLOSED, {}), script
    queries.alter_table(STAFF, "ALTER n TYPE text USING n || team", by=AGENT)
    assert labels_of("crm.staff") == CLOSED


def test_a_members_write_through_masks_closes_only_what_it_copies_into():
    selection = RowSelection.parse("empty:tree=no")
    actions.set_column(STAFF, selection, "team", "Support", by=MEMBER, confirm=agreed)
    update = "UPDATE crm.staff SET {} WHERE tree IS NOT NULL"
    queries.write_sql(update.format("points = points + 1, team = 'A'"), by=MEMBER)
    assert labels_of("crm.staff") == CLOSED
    queries.write_sql(update.format("n = points + 1, team = 'B'"), by=MEMBER)
    assert labels_of("crm.staff") == CLOSED | {"n": "unlabelled"}


def test_a_members_change_of_type_is_traced_although_the_owner_runs_it():
    queries.alter_table(STAFF, "ALTER n TYPE bigint USING points + 1", by=MEMBER)
    assert labels_of("crm.staff") == CLOSED | {"n": "unlabelled"}
    assert column("crm.staff.n").label_reason.endswith("USING points + …")


@pytest.mark.parametrize(
    ("values", "closed"),
    [
        ("'Sales has grown', 2", {}),
        ("'Ask Xu of Wick.', 2", {"line": "unlabelled"}),
        ("'One earns 81,234.', 67891", {"line": "unlabelled", "n": "unlabelled"}),
    ],
)
def test_the_agent_may_quote_one_value_of_a_column_that_it_was_shown(settings, values, closed):
    for name in ("who", "points"):
        labels.reveal_column(ColumnName.parse(f"crm.staff.{name}"), by=OPERATOR, confirm=agreed)
    settings.SURFACE = Account.AGENT
    queries.write_sql(f"INSERT INTO crm.log VALUES ({values})", by=AGENT)
    assert labels_of("crm.log") == closed


def test_the_agent_cannot_test_guesses_at_a_column_that_it_was_not_shown(settings):
    labels.reveal_column(ColumnName.parse("crm.staff.who"), by=OPERATOR, confirm=agreed)
    settings.SURFACE = Account.AGENT
    queries.write_sql("INSERT INTO crm.log (n) VALUES (81234), (67891)", by=AGENT)
    assert labels_of("crm.log") == {}
