from types import SimpleNamespace

import pytest

from apps.backups import actions, records
from apps.backups.databases import clients
from apps.backups.databases.scratch import ScratchCluster
from apps.core.actors import OPERATOR
from apps.core.errors import Refusal
from apps.core.home import Home
from apps.core.progress import silent
from tests.backups.make_release import RELEASES
from tests.installation import open_folder

# The function finds its table only on the search path that the agent had.
FRAGILE = """
    CREATE SCHEMA shop;
    SET search_path = shop;
    CREATE TABLE rates AS SELECT 2 AS rate;
    CREATE FUNCTION rate() RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT rate FROM rates';
    CREATE TABLE prices (net int, gross int GENERATED ALWAYS AS (net * rate()) STORED);
    INSERT INTO prices VALUES (10), (20)
"""


def test_rows_that_a_check_has_outlived_still_restore(agent_sql, back_up, home):
    agent_sql.execute("""
        CREATE SCHEMA shop;
        CREATE TABLE shop.offers (made timestamptz CONSTRAINT fresh CHECK (made = now()));
        INSERT INTO shop.offers VALUES (now())
    """)
    back_up()
    checked = actions.check_backup(by=OPERATOR, home=home)
    assert checked.ok
    assert [note.partition(":")[0] for note in checked.notes] == [
        "The check fresh on shop.offers binds only new and changed rows now"
    ]
    assert records.load(home)[0].checked_at
    assert not ScratchCluster(home.root).pg_data.exists()


def test_a_table_that_does_not_come_back_fails_the_check_and_the_restore(agent_sql, back_up, cli):
    agent_sql.execute(FRAGILE)
    path = back_up()
    said = cli.refusal("backup", "check", path.name)
    assert "shop.prices in console_db is missing." in said
    assert 'relation "rates" does not exist' in said
    assert records.load(cli.home)[0].problems

    with open_folder() as folder:
        with pytest.raises(Refusal, match="Add --partial"):
            actions.restore_installation(path, by=OPERATOR, home=Home(folder))
        assert list(folder.iterdir()) == []


def test_no_check_starts_that_could_fill_the_live_disk(home, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda path: SimpleNamespace(free=2**20))
    with pytest.raises(Refusal, match="1 MB are free"):
        actions.check_backup(max(RELEASES.glob("*.zip")), by=OPERATOR, home=home)


def test_other_values_are_told_from_another_order(agent_sql):
    agent_sql.execute("CREATE SCHEMA s; CREATE TABLE s.t AS SELECT generate_series(1, 9) AS n")
    saved = clients.checksums(agent_sql, ["s.t"], silent)
    agent_sql.execute("UPDATE s.t SET n = n WHERE n = 1")
    assert list(clients.differences(agent_sql, saved, silent)) == []
    agent_sql.execute("UPDATE s.t SET n = 2 WHERE n = 1")
    assert list(clients.differences(agent_sql, saved, silent)) == [
        "s.t in console_db has other values than it had."
    ]
    agent_sql.execute("DELETE FROM s.t WHERE n = 9")
    assert list(clients.differences(agent_sql, saved, silent)) == [
        "s.t in console_db has 8 rows, and had 9."
    ]
