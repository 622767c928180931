"""One installation is backed up, and restored into a new home that is then started."""

import json
import os
import stat
import subprocess
from pathlib import Path
from types import SimpleNamespace
from zipfile import ZipFile

import httpx
import pytest

from apps.core.surfaces import Account, Database
from apps.stack import supervision
from apps.stack.privileges import declared, grants
from apps.system import audit_chain, part
from apps.system.master_key import key_file
from tests.backups import sample
from tests.installation import needs_root, open_folder, unstarted

SECRET = "a token that only the system service knows"
BEFORE_A_DROP = """
    CREATE SCHEMA old; CREATE TYPE old.size AS ENUM ('s');
    CREATE TABLE old.t (id serial PRIMARY KEY, gone text, size old.size DEFAULT 's');
    CREATE TABLE old.u AS SELECT 7 AS n; CREATE VIEW old.v AS SELECT * FROM old.t, old.u;
    INSERT INTO old.t (gone) VALUES ('back')
"""
DROP = "ALTER TABLE old.t DROP gone CASCADE; ALTER TABLE old.t RENAME TO x; DROP TABLE old.u"
NOT_THE_AGENTS = "a file outside the workspace"


@pytest.fixture(scope="module")
def trip():
    with open_folder() as folder, sample.provisioned() as original, unstarted() as copy:
        sample.fill(original)
        sample.as_agent(original, Path(__file__).with_name("spy.sql").read_text())
        sample.as_agent(original, BEFORE_A_DROP)
        dropped = original.run("sql", "--write", DROP)["change"]
        arrange_files(original.home, folder / "outside")
        supervision.start(original.home, [part.SERVICE])
        original.run("secret", "set", "token", "--type", "bearer", "--stdin", stdin=SECRET)
        token = original.run("token", "create", "bot", "--agent", "--owner", "olive")["token"]
        original.attempt("verify")
        original.run("backup", "create", folder / "backup.zip")
        restored = copy.run("backup", "restore", folder / "backup.zip")
        before = describe(original)
        safeguards = copy.run("status")["safeguards"]
        copy.up()
        after = describe(copy)
        yield SimpleNamespace(
            archive=folder / "backup.zip",
            outside=folder / "outside",
            original=original,
            copy=copy,
            restored=restored,
            dropped=dropped,
            token=token,
            safeguards=safeguards,
            before=before,
            after=after,
        )


def arrange_files(home, outside):
    outside.mkdir()
    (outside / "private").write_text(NOT_THE_AGENTS)
    (home.workspace / "folder-link").symlink_to(outside)
    (home.workspace / "file-link").symlink_to(outside / "private")
    os.mkfifo(home.workspace / "pipe")
    sample.agent_writes(home, home.downloads / "reports" / "été 1.csv", "a,b\n")
    sample.agent_writes(home, home.own_workspaces / ".memory.md", "- A note\n")


def describe(installation):
    """The privileges on every object, and all that the guard has on record, without oids."""
    names = {"databases": list(map(str, Database)), "closed": declared.table().closed}
    found = {}
    for database in Database:
        with grants.connect(installation.home, database) as owner:
            objects = owner.execute(grants.OBJECTS, names)
            found[database] = {(*row[:-1], frozenset(map(tuple, row[-1]))) for row in objects}
    with grants.connect(installation.home, Database.CONSOLE) as owner:
        for name, query in {
            "labels": "SELECT id, relation_id, name, type, label, decided FROM bulkhead.attribute",
            "tables": "SELECT id, name, attributes::text, filled FROM bulkhead.relation",
            "changes": "SELECT id, actor, summary FROM bulkhead.change",
            "history": "SELECT * FROM bulkhead.schema_change",
            "checks": "SELECT conname, convalidated, obj_description(oid, 'pg_constraint') "
            "FROM pg_constraint WHERE contype = 'c'",
        }.items():
            found[name] = set(owner.execute(query))
    return found


@pytest.mark.parametrize("what", [*Database, "labels", "tables", "changes", "history", "checks"])
def test_privileges_and_records_are_the_same_and_restoring_adds_none(trip, what):
    assert trip.after[what] == trip.before[what] != set()


def test_the_originals_checks_and_backups_do_not_stand_for_the_new_homes(trip):
    assert trip.original.run("status")["safeguards"][0]["at"]
    assert [each["state"] for each in trip.safeguards] == ["unchecked", "none"]


def test_the_new_home_passes_verify(trip):
    assert trip.copy.run("verify")["ok"]


def test_a_token_works_in_the_new_home(trip):
    headers = {"Authorization": f"Bearer {trip.token}"}
    url, query = f"{trip.copy.console_url}/api/v1/sql", {"sql": "SELECT 1"}
    assert httpx.post(url, json=query, headers=headers, timeout=60).json()["rows"] == [[1]]


def test_the_site_serves_the_same_page(trip):
    with trip.original.superuser("site_db") as owner:
        (body,) = owner.execute("SELECT body FROM site_page").fetchone()
    assert body in httpx.get(f"{trip.copy.site_url}/customers/", follow_redirects=True).text


def test_a_function_of_the_agent_never_runs_as_a_superuser(trip):
    ran_as = "SELECT things.ran_as, seen.ran_as FROM spy.things, spy.seen"
    assert sample.as_agent(trip.original, ran_as) == "bulkhead_agent|bulkhead_agent"
    assert sample.as_agent(trip.copy, ran_as) == "bulkhead_staff|bulkhead_staff"
    assert trip.restored["problems"] == []
    [note] = trip.restored["notes"]
    assert "revoked after the backup was made: bot." in note


def test_rows_labels_undo_and_the_trash_are_back(trip):
    sample.assert_intact(trip.copy)


def test_links_in_the_workspace_come_back_as_links(trip):
    workspace = trip.copy.home.workspace
    assert (workspace / "folder-link").readlink() == trip.outside
    assert (workspace / "file-link").readlink() == trip.outside / "private"
    assert (workspace / "drafts").stat().st_uid == trip.copy.home.user(Account.AGENT).pw_uid
    assert trip.outside.stat().st_uid == os.geteuid()


def test_a_limited_agents_workspace_is_back(trip):
    memory = trip.copy.home.own_workspaces / ".memory.md"
    assert memory.read_text() == "- A note\n"
    assert memory.stat().st_uid == trip.copy.home.user(Account.AGENT).pw_uid


def test_downloads_are_open_to_nginx_again(trip):
    folder, nginx = trip.copy.home.downloads / "reports", trip.copy.home.user(Account.NGINX)
    assert (folder / "été 1.csv").read_text() == "a,b\n"
    assert (folder / "été 1.csv").stat().st_gid == nginx.pw_gid
    assert folder.stat().st_mode & stat.S_ISGID or not trip.copy.home.isolated


def test_the_archive_holds_no_key_and_nothing_behind_a_link(trip):
    with ZipFile(trip.archive) as archive:
        everything = b"".join(map(archive.read, archive.namelist())).decode(errors="replace")
    assert "555-0114" in everything
    assert SECRET not in everything
    [master_key] = json.loads(key_file(trip.original.home).read_text())["keys"].values()
    assert master_key not in everything
    assert trip.original.home.key_file(Account.CONSOLE).read_text() not in everything
    assert NOT_THE_AGENTS not in everything


def test_the_audit_log_keeps_its_entries_and_its_head(trip):
    before = trip.original.run("audit", "list")["entries"]
    assert before
    assert trip.copy.run("audit", "list")["entries"] == before
    assert audit_chain.read_head(trip.copy.home) == audit_chain.read_head(trip.original.home)


@needs_root
def test_the_console_cannot_read_an_archive(trip):
    user = trip.copy.home.user(Account.CONSOLE)
    read = subprocess.run(
        ["cat", trip.archive], user=user.pw_uid, group=user.pw_gid, capture_output=True, text=True
    )
    assert "Permission denied" in read.stderr


def test_a_schema_change_from_before_the_backup_can_be_undone(trip):
    trip.copy.run("undo", trip.dropped)

    assert sample.as_agent(trip.copy, "TABLE old.v") == "1|back|s|7"
