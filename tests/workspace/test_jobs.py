import os
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

import psycopg
import pytest
from django.conf import settings
from django.utils import timezone
from hypothesis import given
from hypothesis import strategies as st

from apps.console import jobs
from apps.console.approvals import workflow
from apps.console.models import Run
from apps.core import schedules
from apps.core.actions import agreed
from apps.core.actors import AGENT, OPERATOR, Actor, StaffRole
from apps.core.errors import Refusal
from apps.core.surfaces import Account
from apps.store import installation
from apps.workspace.jobs import actions, handover, runner, scripts
from apps.workspace.jobs.actions import JOB
from apps.workspace.models import Job
from tests.installation import eventually

MEMBER = Actor("max", StaffRole.MEMBER)
HOURLY = "# schedule: 0 * * * *\n"
WHO = """import os
from apps.tables.client import connect
print(os.geteuid(), os.getcwd(), *connect().execute("select session_user").fetchone())
"""


@pytest.fixture
def approved(put):
    def approve(file, text):
        put(f"jobs/{file}", text)
        workflow.ask_and_approve(JOB, scripts.read(file), by=OPERATOR)
        return Job.named(file)

    return approve


def ended(job):
    [run] = eventually(lambda: [run for run in runner.latest(job.name) if run.state != "running"])
    [logged] = actions.with_output([run], by=OPERATOR)
    return logged, logged.output


def tick(hours):
    """What beat's tick and a worker do, so many hours from now. It returns the runs begun."""
    jobs.due(timezone.now() + timedelta(hours=hours))
    due = Run.objects.filter(job__startswith="agent:", finished_at=None, is_delegated=False)
    return [jobs.perform(run.pk) for run in due]


def test_a_shell_script_is_parsed_and_not_run_or_quoted(put, workspace):
    put("jobs/a.sh", f"{HOURLY}shopt -s extglob\necho !(a) $(touch {workspace}/ran)\n")
    scripts.read("a.sh")
    assert not (workspace / "ran").exists()
    for text, fault in {"fi quince": "syntax error", "echo 'quince": "unexpected EOF"}.items():
        put("jobs/a.sh", f"{HOURLY}{text}\n")
        with pytest.raises(Refusal, match=rf"^a\.sh, line 2: {fault}\.$"):
            actions.check_job("a.sh", by=OPERATOR)


def test_after_one_approval_a_job_runs_as_the_agent_once_in_each_slot(put, console):
    put("jobs/who.py", HOURLY + WHO)
    request = workflow.ask(JOB, scripts.read("jobs/who.py"), by=MEMBER)
    assert not tick(1)
    admin = console("admin")
    assert "+import os" in admin.get(request.get_absolute_url()).text
    workflow.approve_request(request.pk, by=OPERATOR)
    assert [len(tick(hours)) for hours in (0, 1, 1)] == [0, 1, 0]
    run, output = ended(Job.named("who"))
    uid = settings.HOME.user(Account.AGENT).pw_uid
    assert (run.exit_code, output) == (0, f"{uid} {settings.HOME.workspace} bulkhead_agent\n")
    assert runner.start(scripts.read("who.py"), run.slot).key == run.key
    assert [len(installation.current().list(each)) for each in ("cron:", "exec:")] == [1, 1]
    shown = admin.get("/agent/jobs/who/").text
    assert output in shown
    assert "Runs every hour" in shown
    handover.finish_runs()
    assert Run.objects.filter(job="agent:who", state="done", output=output).count() == 1


def test_an_edit_does_not_run_until_it_is_approved(approved, put, console):
    job = approved("bound.sh", f"{HOURLY}echo approved\n")
    put("jobs/bound.sh", f"{HOURLY}echo edited\n")
    tick(1)
    assert ended(job)[1] == "approved\n"
    assert "The file has been edited" in console("viewer").get("/agent/jobs/").text
    request = workflow.ask(JOB, scripts.read("bound.sh"), by=MEMBER)
    assert "-echo approved\n+echo edited" in JOB.describe(JOB.details_of(request))


def test_the_agent_cannot_write_an_approval(approved, agent_sql):
    job = approved("own.sh", HOURLY)
    agent_sql.execute("SET ROLE NONE")
    for statement in (
        "UPDATE public.workspace_job SET script = '{}'",
        "DELETE FROM public.workspace_app",
    ):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            agent_sql.execute(statement)
    with pytest.raises(Refusal, match="The agent may not"):
        actions.run_job(job.name, by=AGENT)


def test_the_time_limit_ends_a_job_and_its_children(approved):
    job = approved("slow.sh", f"{HOURLY}# timeout: 2\n(trap '' TERM; sleep 60) &\necho $!\nwait\n")
    actions.run_job(job.name, by=MEMBER)
    with pytest.raises(Refusal, match="still running"):
        actions.run_job(job.name, by=MEMBER)
    run, output = ended(job)
    assert run.state == "timed out"
    eventually(lambda: not is_alive(int(output)), seconds=20)


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_a_failure_keeps_the_ends_of_its_output_and_is_reported_once(approved, console):
    noise = "head -c 5000000 /dev/zero | tr '\\0' ' '"
    text = f"{HOURLY}echo first\n{noise}\nprintf 'last \\377\\0 ghp_{'a1' * 18}' >&2\nexit 3\n"
    job = approved("loud.sh", text)
    member = console("member")
    member.post("/agent/jobs/loud/act/", {"action": "run"})
    run, output = ended(job)
    assert (run.state, run.exit_code) == ("failed", 3)
    assert output.startswith("first\n")
    assert output.endswith("last \ufffd\ufffd [redacted]")
    assert len(output) < 65_000
    assert "Exit code 3" in member.get("/agent/jobs/loud/").text
    handover.finish_runs()
    handover.finish_runs()
    assert console("admin").get("/notices/").text.count("job loud") == 1
    address = Run.objects.get(job=job.key).get_absolute_url()
    assert "first" not in member.get(address).text.partition("went wrong")[2][:2_000]
    assert "failed with exit code 3" in member.get("/jobs/").text


def test_a_paused_or_removed_job_does_not_run(approved, console):
    job, admin = approved("idle.sh", HOURLY), console("admin")
    admin.post("/agent/jobs/idle/act/", {"action": "pause"})
    assert not tick(1)
    jobs.record_switch(job.key, on=True, by=OPERATOR)
    assert console("member").post("/agent/jobs/idle/act/", {"action": "remove"}).status_code == 403
    asked = admin.post("/agent/jobs/idle/act/", {"action": "remove"})
    assert Job.objects.exists()
    admin.post("/agent/jobs/idle/act/", {"action": "remove", "confirmed": asked.context["digest"]})
    assert not tick(2)


def test_approving_an_edit_leaves_a_paused_job_paused(approved):
    job = approved("nap.sh", HOURLY)
    actions.pause_job("nap", by=OPERATOR)
    approved("nap.sh", f"{HOURLY}echo edited\n")
    assert not tick(1)
    actions.remove_job("nap", by=OPERATOR, confirm=agreed)
    approved("nap.sh", HOURLY)
    assert jobs.is_on(job.key)


def test_removing_a_job_withdraws_the_edit_that_waits(approved, put):
    approved("gone.sh", HOURLY)
    put("jobs/gone.sh", f"{HOURLY}echo edited\n")
    edit = actions.submit_job("gone.sh", by=MEMBER)
    actions.remove_job("gone", by=OPERATOR, confirm=agreed)
    edit.refresh_from_db()
    assert (edit.state, edit.message) == ("void", "operator removed the job.")


def test_output_that_the_agent_has_spoiled_does_not_keep_a_run_open(approved):
    job = approved("odd.sh", HOURLY)
    actions.run_job("odd", by=MEMBER)
    run, _ = ended(job)
    spoiled = runner.ScriptOutput(run=run.id, text="x").to_json().replace('"x"', r'"\u0000"')
    installation.current().set(f"exec:{run.id}", spoiled)
    handover.finish_runs()
    assert Run.objects.filter(job=job.key, state="done", output="").exists()


def test_output_is_not_copied_out_of_an_encrypted_store(approved, monkeypatch):
    job = approved("private.sh", f"{HOURLY}echo 84250\n")
    actions.run_job("private", by=MEMBER)
    ended(job)
    chosen = settings.HOME.config.store.model_copy(update={"key_file": Path("store.key")})
    home = SimpleNamespace(config=SimpleNamespace(store=chosen))
    monkeypatch.setattr(handover, "settings", SimpleNamespace(HOME=home))
    handover.finish_runs()
    assert Run.objects.filter(job=job.key, state="done", output="").exists()


def test_a_refusal_of_the_store_crosses_from_the_agent_service(approved):
    job, slot = approved("torn.sh", HOURLY), timezone.now()
    installation.current().set(runner.ScriptRun(job="torn", slot=slot, sha256="").key, "{}")
    with pytest.raises(Refusal, match="cannot be read"):
        runner.start(handover.script_of(job), slot)


def test_a_new_service_closes_the_runs_of_the_one_before(approved):
    job = approved("lost.sh", HOURLY)
    runner.ScriptRun(job="lost", slot=timezone.now(), sha256="").save(installation.current())
    runner.close_interrupted.__wrapped__()
    assert ended(job)[0].state == "interrupted"


@pytest.mark.parametrize(
    "text",
    [
        "# schedule: 0 3 * * 0\n# timeout: 9\necho\n",
        '\ufeff#!/bin/sh\r\n\r\n#Schedule = "0  3 * * 0" \r\n#\tTIMEOUT:9\r\necho\r\n',
        "# schedule: every Sunday at 3am\n# timeout: 9",
        "# Schedule: 3am on Sundays\n# Time-out: 9",
    ],
)
def test_settings_are_read_as_people_type_them(put, text):
    put("jobs/a.sh", text)
    script = scripts.read("a.sh")
    assert (script.schedule, script.timeout, "\r" in script.text) == ("0 3 * * 0", 9, False)


@pytest.mark.parametrize(
    ("file", "text", "why"),
    [
        ("a.sh", "echo\n# schedule: 0 * * * *", "no schedule"),
        ("a.sh", "# schedule: 61 * * * *", "not a cron expression"),
        ("a.sh", HOURLY * 2, "schedule twice"),
        ("a.sh", f"{HOURLY}# timeout: 5m", "timeout"),
        ("a.sh", f"{HOURLY}# timezone: Mars", "timezone"),
        ("a.sh", f"{HOURLY}# time zone: Europe", "timezone"),
        ("../scratch/a.sh", HOURLY, "directly in jobs/"),
    ],
)
def test_a_bad_script_is_refused_with_its_cause(put, file, text, why):
    put(os.path.normpath(f"jobs/{file}"), text)
    with pytest.raises(Refusal, match=why):
        scripts.read(file)


@st.composite
def headers(draw, **values):
    """The comments at the top of a script, as different people would write these settings."""
    form = st.sampled_from(["# {}: {}", "#{}={}", "  #\t{} : {} ", '# {} = "{}"', "## {}: {}"])
    case = st.sampled_from([str.lower, str.title, str.upper])
    lines = [draw(form).format(draw(case)(name), draw(value)) for name, value in values.items()]
    return "\n".join(["#!/bin/sh", *draw(st.permutations([*lines, "", "# Adds up the scores."]))])


@given(headers(schedule=st.just("5 4 * * 1"), timezone=st.just("Asia/Tokyo"), timeout=st.just(9)))
def test_settings_are_read_from_the_top_of_the_script_alone(header):
    script = scripts.parse("a.sh", f"{header}\necho\n# timeout: 1\n")
    assert (script.schedule, script.timezone.key, script.timeout) == ("5 4 * * 1", "Asia/Tokyo", 9)


@given(
    headers(
        schedule=st.sampled_from(["daily", "hourly", "0 0 L * *", "0 0 31 2 *", "@daily", ""]),
        timezone=st.sampled_from(["UTC", "Asia/Tokyo", "Asia", "", "../UTC", "/", "é", "a" * 300]),
        timeout=st.sampled_from([1, 21_600, 21_601, 0, "1e3", "", "9" * 5_000]),
    )
)
def test_any_settings_are_refused_or_can_be_stored_and_scheduled(header):
    try:
        script = scripts.parse("a.sh", header)
    except Refusal:
        return
    stored = handover.script_of(Job(script=script.model_dump(mode="json")))
    assert stored == script
    assert schedules.next_slots(stored.schedule, stored.timezone, timezone.now())


@pytest.mark.parametrize("line", ["# coding: utf-7", "x = 1  # \u202e"])
def test_code_that_may_not_be_what_it_seems_needs_an_override(put, line):
    put("jobs/sly.py", f"{HOURLY}{line}\n")
    with pytest.raises(Refusal, match="--override"):
        workflow.ask_and_approve(JOB, scripts.read("sly.py"), by=OPERATOR)


def test_a_run_that_dies_with_its_service_keeps_what_it_printed(approved, agent_service):
    """It comes last, since the module's tests share that service."""
    job = approved("lost.sh", f"{HOURLY}echo so far\nsleep 60\n")
    started = actions.run_job("lost", by=MEMBER)
    eventually(started.read_output)
    handover.finish_runs()
    assert Run.objects.get(job=job.key).state == "running"

    agent_service.kill()
    agent_service.wait()
    handover.finish_runs()
    assert started.reloaded().state == "interrupted"
    run = Run.objects.get(job=job.key)
    assert (run.state, run.output) == ("failed", "so far\n")

    Run.objects.update(finished_at=timezone.now() - timedelta(days=31))
    handover.finish_runs()
    assert Run.objects.get(job=job.key).output == ""
