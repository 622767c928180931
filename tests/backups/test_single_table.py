import pytest

from apps.backups import single_table
from apps.core.actors import OPERATOR
from apps.core.errors import Refusal
from apps.tables import catalog, connections, labels
from apps.tables.catalog import Label
from apps.tables.names import ColumnName, TableName
from tests.backups import sample


def test_a_table_comes_back_beside_the_live_one_and_is_no_more_open(agent_sql, back_up, cli):
    agent_sql.execute(sample.SQL)
    labels.set_to(ColumnName.parse("crm.customers.phone"), Label.CONFIDENTIAL, by=OPERATOR)
    saved = agent_sql.execute("TABLE crm.customers ORDER BY id").fetchall()
    path = back_up()
    agent_sql.execute("UPDATE crm.customers SET company = 'Oops'")
    labels.set_to(ColumnName.parse("crm.customers.phone"), Label.PUBLIC, by=OPERATOR)
    labels.set_to(ColumnName.parse("crm.customers.country"), Label.RESTRICTED, by=OPERATOR)

    done = cli.run("backup", "restore", path, "--table", "crm.customers")

    assert (done["table"], done["rows"]) == ("crm.customers_restored", 20)
    assert agent_sql.execute("TABLE crm.customers_restored ORDER BY id").fetchall() == saved
    assert agent_sql.execute("SELECT DISTINCT company FROM crm.customers").fetchall() == [("Oops",)]
    with connections.reading() as reader:
        copy = catalog.table(reader, TableName.parse(done["table"]))
    assert copy.key == ["id"]
    assert (copy.column("phone").label, copy.column("country").label) == (
        Label.CONFIDENTIAL,
        Label.RESTRICTED,
    )
    with pytest.raises(Refusal, match="Choose another name for the copy"):
        single_table.restore_table(path, "crm.customers", by=OPERATOR, home=cli.home)
    cli.run("undo", done["change"])
    assert agent_sql.execute("SELECT to_regclass('crm.customers_restored')").fetchone() == (None,)


def test_a_partitioned_table_comes_back_though_its_type_has_gone(agent_sql, back_up, home):
    agent_sql.execute(sample.SQL)
    path = back_up()
    agent_sql.execute("ALTER DOMAIN crm.amount RENAME TO money")
    done = single_table.restore_table(path, "crm.orders", "old.orders", by=OPERATOR, home=home)
    assert done.notes == ["total is text, because there is no type crm.amount any more."]
    assert agent_sql.execute("SELECT count(*), sum(total::numeric) FROM old.orders").fetchone() == (
        60,
        2287.5,
    )
