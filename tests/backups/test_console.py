import re
from datetime import timedelta
from unittest.mock import Mock

import pytest
from django.urls import reverse
from django.utils import timezone

from apps.backups import actions, procedures, records, runs
from apps.backups.models import JOB
from apps.backups.part import BackupsPart
from apps.console import jobs, work
from apps.console.models import Run
from apps.core.actors import OPERATOR
from apps.core.errors import Refusal
from apps.stack.maintenance import as_operator


def test_an_admin_backs_up_and_everyone_sees_when(console, home, maintenance, drain_queue):
    admin, viewer = console("admin"), console("viewer")
    assert "Never" in viewer.get("/").text
    assert viewer.post("/backups/create/").status_code == 403

    admin.post("/backups/create/")
    assert "Try again when that is done" in admin.post("/backups/check/").text
    work.progress_of(Run.objects.get())("Counting", 1, 4)
    assert '<progress max="100" value="25">' in admin.get("/backups/").text
    drain_queue()
    [entry] = records.load(home)
    assert entry.path.name in admin.get("/backups/").text
    assert "It has not been checked." in viewer.get("/").text
    run = Run.objects.get()
    assert (run.state, run.by) == ("done", "the-admin")
    assert "Saving the workspace" in run.output


def test_a_failure_is_shown_until_there_is_a_later_backup(
    console, maintenance, back_up, drain_queue
):
    admin = console("admin")
    admin.post("/backups/check/")
    drain_queue()
    assert "Make one with the screen “Backups”" in admin.get("/backups/").text
    assert "Checking a backup failed." in admin.get("/").text
    back_up()
    assert "Checking a backup failed." not in admin.get("/").text


def test_an_admin_restores_a_table_beside_the_live_one(
    console, maintenance, run, back_up, drain_queue
):
    run('CREATE TABLE crm."Old leads" AS SELECT generate_series(1, 3) AS id')
    back_up()
    run('DELETE FROM crm."Old leads"')
    admin, table = console("admin"), 'crm."Old leads"'
    [address] = re.findall(r'href="(/backups/\d+/restore/)"', admin.get("/backups/").text)

    assert console("member").post(address, {"table": table}).status_code == 403
    assert "already" in admin.post(address, {"table": table, "new_name": table}).text
    assert "reserved" in admin.post(address, {"table": table, "new_name": "public.x"}).text
    admin.post(address, {"table": table, "new_name": "crm.monday"})
    drain_queue()

    assert "Restored 3 rows" in admin.get("/backups/").text
    assert run("SELECT sum(id) FROM crm.monday") == [(6,)]
    assert run('TABLE crm."Old leads"') == []
    assert "the-admin" in admin.get(reverse("tables:table_changes", args=["crm.monday"])).text


def test_a_backup_whose_file_is_gone_has_not_passed(console, cli, maintenance, back_up):
    path, admin = back_up(), console("admin")
    actions.check_backup(path, by=OPERATOR, home=cli.home)

    def shown():
        [listed] = actions.list_backups(by=OPERATOR, home=cli.home)
        [safeguard] = BackupsPart().safeguards(cli.home)
        assert safeguard.state == listed.status
        texts = admin.get("/").text, admin.get("/backups/").text
        return listed.status, "It passed its check" in texts[0], ">passed<" in texts[1]

    assert shown() == ("passed", True, True)
    with pytest.MonkeyPatch.context() as patched:
        patched.setattr("apps.core.rpc.Endpoint.call", Mock(side_effect=Refusal("It is down.")))
        assert shown() == ("passed", False, False)
    path.write_bytes(bytes(path.stat().st_size))
    assert shown() == ("unchecked", False, False)
    path.write_bytes(b"PK")
    assert shown() == ("changed", False, False)
    path.unlink()
    assert shown() == ("gone", False, False)
    assert cli.run("backup", "list")["backups"][0]["status"] == "gone"
    assert cli.run("status")["safeguards"][1]["state"] == "gone"
    assert "None left" in admin.get("/").text


def test_the_console_can_name_no_file_to_restore_from(home, maintenance):
    with pytest.raises(Refusal, match="backup: Input should be a valid integer"):
        as_operator(procedures.restore_table)(
            home, 0, backup="/etc/passwd", table="a.b", new_name="", by=OPERATOR
        )


def test_a_schedule_in_words_is_run_by_the_maintenance_service(console, home, maintenance):
    admin = console("admin")
    assert admin.post("/backups/", {"words": "whenever"}).status_code == 400
    admin.post("/backups/", {"words": "every Sunday at 3am"})
    assert runs.show_schedule(by=OPERATOR).cron == "0 3 * * 0"

    jobs.due(timezone.now())
    assert not Run.objects.filter(job=JOB).exists()
    jobs.due(timezone.now() + timedelta(days=7))
    jobs.perform(Run.objects.get(job=JOB).pk)

    [entry] = records.load(home)
    assert (entry.reason, entry.problems) == ("schedule", [])
    assert entry.checked_at
    assert entry.path.name in Run.objects.get(job=JOB).message
    admin.post("/backups/", {"words": "", "stop": ""})
    assert JOB not in jobs.all_jobs()
