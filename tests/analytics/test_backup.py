from apps.analytics import signals
from apps.analytics.clickhouse import connection, server
from apps.bridge.visits import write
from apps.stack import supervision
from apps.stack.services import POSTGRES
from tests.analytics.conftest import load, signal
from tests.installation import Installation, eventually, open_folder

EVENTS = 'at,mail,cost,note\n2026-01-01T00:00:00.5Z,a@example.com,0.10,"é\n"\n,,2,""\n'


def test_a_restore_brings_back_the_rows_and_labels_on_a_server_of_its_own(clickhouse, cli):
    load(EVENTS)
    write([signal("2026-01-01")])
    signals.flow()
    with open_folder() as folder:
        cli.run("backup", "create", folder / "backup.zip")
        restored = Installation(folder / "home")
        restored.run("backup", "restore", folder / "backup.zip")
        try:
            supervision.start(restored.home, [POSTGRES, server.SERVER])
            eventually(lambda: server.SERVER.answers(restored.home, 0))
            status = restored.run("analytics", "status")
            found = restored.run("analytics", "sql", "SELECT * FROM events ORDER BY cost")["rows"]
        finally:
            supervision.stop(restored.home)
        assert connection.find_address(restored.home).port != connection.find_address(cli.home).port
    events, visits = status["tables"]
    assert (status["engine"], visits["rows"]) == ("clickhouse", 1)
    mail = {"name": "mail", "type": "text", "label": "confidential", "judged_by": "detector"}
    assert events["columns"][1] == mail
    assert found == [
        ["2026-01-01T00:00:00+00:00", 500000, "a@example.com", "0.1", "é\n"],
        [None, None, None, "2", ""],
    ]
