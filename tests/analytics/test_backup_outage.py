from zipfile import ZipFile

import pytest
from django.conf import settings
from django.urls import reverse

from apps.analytics.clickhouse import server, tables
from apps.analytics.clickhouse.connection import ClickHouseDown
from apps.backups import actions, records, tasks
from apps.core.actors import OPERATOR
from apps.stack import supervision
from tests.analytics.conftest import load
from tests.installation import Installation, eventually, open_folder


@pytest.fixture
def home(clickhouse):
    records.save_all(settings.HOME, [])
    load("at,cost\n2026-01-01T00:00:00Z,2\n")
    yield settings.HOME
    for entry in records.load(settings.HOME):
        entry.path.unlink(missing_ok=True)
    records.save_all(settings.HOME, [])


@pytest.fixture
def outage(home):
    supervision.of(home).stop_together({server.SERVER.name})
    yield
    supervision.start(home, [server.SERVER])
    eventually(lambda: server.SERVER.answers(home, 0))


def events_in(path):
    with ZipFile(path) as archive:
        assert archive.testzip() is None
        return [name for name in archive.namelist() if name.startswith("clickhouse/")]


def test_without_clickhouse_the_rest_is_saved_and_everyone_is_told(outage, cli, console):
    made = cli.attempt("backup", "create")
    assert made.returncode == 0
    assert "This backup lacks ClickHouse. When it was made: ClickHouse does not" in made.stderr
    assert "all internal data but ClickHouse" in made.stdout
    [listed] = cli.run("backup", "list")["backups"]
    assert [each["section"] for each in listed["missing"]] == ["ClickHouse"]

    admin = console("admin")
    tasks.report_partial_backups()
    tasks.report_partial_backups()
    assert admin.get(reverse("store:notices")).text.count("A backup lacks ClickHouse") == 1
    assert "It lacks ClickHouse." in admin.get("/").text
    assert "lacks ClickHouse" in admin.get("/backups/").text

    with open_folder() as folder:
        restored = Installation(folder / "home")
        assert restored.run("backup", "restore", listed["path"])["missing"] == listed["missing"]


def test_no_half_table_is_left_in_a_backup_when_clickhouse_dies_meanwhile(home, monkeypatch):
    def die(client, layout):
        raise ClickHouseDown("ClickHouse does not answer.")

    monkeypatch.setattr(tables, "read", die)
    entry = actions.create_backup(by=OPERATOR, home=home)
    assert (entry.lacks, events_in(entry.path)) == ("ClickHouse", [])


def test_clickhouse_is_started_for_the_backup_before_an_upgrade(outage, home):
    entry = actions.before_upgrade(home, "0.0.9")
    assert (entry.missing, len(events_in(entry.path))) == ([], 2)


def test_an_upgrade_goes_on_if_clickhouse_does_not_start(outage, home, monkeypatch, capsys):
    def start(home, wanted):
        if any(each.name == server.SERVER.name for each in wanted):
            raise ClickHouseDown("The clickhouse service did not start.")

    with monkeypatch.context() as patched:
        patched.setattr(supervision, "start", start)
        assert actions.before_upgrade(home, "0.0.9").lacks == "ClickHouse"
    assert "This backup lacks ClickHouse" in capsys.readouterr().err
