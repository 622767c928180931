"""A foreign key holds the values of the key that it refers to, and so takes its label."""

import pytest

from apps.core.actors import AGENT
from apps.tables import labels, queries
from apps.tables.names import ColumnName
from tests.tables.labelling import column, decide, labels_of


@pytest.fixture(autouse=True)
def keys(run):
    run("""
        CREATE TABLE crm.a (k int PRIMARY KEY, team text);
        CREATE TABLE crm.b (k int UNIQUE REFERENCES crm.a, n int);
        CREATE TABLE crm.c (k int REFERENCES crm.b (k)) PARTITION BY HASH (k);
        CREATE TABLE crm.c0 PARTITION OF crm.c FOR VALUES WITH (MODULUS 1, REMAINDER 0);
        CREATE TABLE crm.loose (k int);
        INSERT INTO crm.a VALUES (7, 'Sales'); INSERT INTO crm.b VALUES (7, 2);
        INSERT INTO crm.c VALUES (7); INSERT INTO crm.loose VALUES (7)
    """)


def test_a_label_passes_down_a_chain_of_keys_and_joins_still_work(as_agent):
    labels.raise_to(ColumnName.parse("crm.a.k"), labels.Label.CONFIDENTIAL, by=AGENT)
    assert [labels_of(f"crm.{name}") for name in ("b", "c", "c0")] == [{"k": "confidential"}] * 3
    assert column("crm.b.k").label_reason == "It refers to crm.a.k, which is confidential."
    joined = queries.read_sql("SELECT team, n FROM crm.a JOIN crm.b USING (k)", by=AGENT)
    assert list(map(tuple, joined.rows)) == [("Sales", 2)]


def test_a_key_that_is_declared_later_closes_its_column(run):
    decide("crm.loose.k", "public")
    decide("crm.a.k", "restricted")
    run("ALTER TABLE crm.loose ADD FOREIGN KEY (k) REFERENCES crm.a")
    assert labels_of("crm.loose") == {"k": "restricted"}


def test_an_admin_can_open_it_until_the_key_rises_again(run):
    decide("crm.a.k", "confidential")
    decide("crm.b.k", "internal")
    run("ALTER TABLE crm.b ADD more int")
    assert labels_of("crm.b") == {}
    decide("crm.a.k", "restricted")
    assert [labels_of("crm.b"), labels_of("crm.c")] == [{"k": "restricted"}] * 2


def test_a_closed_foreign_key_leaves_its_list_of_choices_open():
    decide("crm.b.k", "confidential")
    assert labels_of("crm.a") == {}
