"""Backing up while others write."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from psycopg import errors

from apps.backups import actions
from apps.backups.databases import dump
from apps.core.actors import OPERATOR
from apps.core.surfaces import Database, Role
from tests.installation import eventually


def test_writes_go_on_during_a_backup_and_none_is_half_in_it(agent_sql, home):
    agent_sql.execute("""
        CREATE SCHEMA s; CREATE TABLE s.a (id int PRIMARY KEY);
        CREATE TABLE s.b (a int REFERENCES s.a)
    """)
    written = []

    def write_at_each_step(step, done, total):
        written.append(len(written))
        agent_sql.execute(
            f"INSERT INTO s.a VALUES ({written[-1]}); INSERT INTO s.b VALUES ({written[-1]})"
        )

    actions.create_backup(by=OPERATOR, home=home, progress=write_at_each_step)
    assert len(written) > 10
    assert actions.check_backup(by=OPERATOR, home=home).problems == []


def test_a_table_that_is_rewritten_as_a_backup_begins_does_not_look_empty(agent_sql, login, home):
    agent_sql.execute("CREATE SCHEMA s; CREATE TABLE s.t (n int); INSERT INTO s.t VALUES (1), (2)")
    watcher = login(Role.OWNER)

    def count_in_snapshot():
        with dump.snapshots_taken(home) as taken:
            return taken[Database.CONSOLE].connection.execute("SELECT count(*) FROM s.t").fetchone()

    with ThreadPoolExecutor() as pool:
        with agent_sql.transaction():
            agent_sql.execute("ALTER TABLE s.t ALTER n TYPE bigint")
            counted = pool.submit(count_in_snapshot)
            eventually(lambda: watcher.execute("SELECT FROM pg_locks WHERE NOT granted").rowcount)
        assert counted.result() == (2,)


def test_the_outbox_stands_still_only_while_the_snapshots_are_taken(login, home, monkeypatch):
    console, export, waited = login(Role.CONSOLE), dump._export, []
    console.execute("SET lock_timeout = '20ms'")

    def export_while_delivering(session):
        with pytest.raises(errors.LockNotAvailable):
            console.execute("DELETE FROM publishing_delivery")
        waited.append(session.info.dbname)
        return export(session)

    monkeypatch.setattr(dump, "_export", export_while_delivering)
    with dump.snapshots_taken(home):
        console.execute("SET lock_timeout = '30s'; DELETE FROM publishing_delivery")
    assert {Database.CONSOLE, Database.SITE} <= set(waited)
