import getpass
import os
import signal
from pathlib import Path
from unittest.mock import ANY

import httpx

from apps.stack import parts, supervision
from tests.installation import IS_ROOT, eventually
from tests.stack import processes

USERS = {
    "postgres": "bulkhead_db",
    "redis": "bulkhead_console",
    "nginx": "bulkhead_nginx",
    "console": "bulkhead_console",
    "site": "bulkhead_site",
    "worker": "bulkhead_console",
    "beat": "bulkhead_console",
    "qcluster": "bulkhead_console",
    "agent": "bulkhead_agent",
    "system": "bulkhead_system",
    "maintenance": "root",
}


def test_status_tells_a_script_where_everything_is(stack):
    status = stack.run("status")
    assert status["mode"] == ("isolated" if IS_ROOT else "single-user")
    states = {each["name"]: each["state"] for each in status["services"]}
    assert states.items() >= dict.fromkeys(USERS, "running").items()
    assert Path(status["socket_dir"], f".s.PGSQL.{status['pg_port']}").is_socket()
    assert Path(status["workspace"]).is_dir()
    assert httpx.get(status["site_url"]).status_code == 200
    assert "Log in" in httpx.get(status["console_url"], follow_redirects=True).text


def test_a_new_installation_backs_up_every_day(stack):
    plan = stack.run("backup", "schedule")
    assert (plan["cron"], len(plan["next_runs"])) == ("0 3 * * *", 3)


def test_each_service_runs_as_its_own_user(stack):
    pids = stack.pids()
    for name, user in USERS.items():
        # The maintenance service starts probes as the other users.
        own = {pids[name]} if name == "maintenance" else processes.family(pids[name])
        assert processes.users(own) == {user if IS_ROOT else getpass.getuser()}, name


def test_only_nginx_listens_and_only_on_loopback(stack):
    config, pids = stack.home.config, stack.pids()
    addresses = processes.listening(processes.everything(stack))
    assert {host for host, _ in addresses} == {"127.0.0.1"}
    assert {port for _, port in addresses} >= {config.site_port, config.console_port}
    assert [name for name in USERS if processes.listening({pids[name]})] == ["nginx"]


def test_services_inherit_none_of_the_operators_environment(stack):
    variables = Path(f"/proc/{stack.pid('site')}/environ").read_text()
    assert "config.settings.site" in variables
    assert "OPERATORS_TOKEN" not in variables


def test_a_second_up_restarts_nothing_and_remembers_the_ports(stack):
    ports = stack.site_url, stack.console_url
    before = stack.run("up", "--detach")  # Takes up whatever other tests have changed.
    # The hourly check may have run in between.
    assert stack.run("up", "--detach") == before | {"safeguards": ANY}
    assert (before["site_url"], before["console_url"]) == ports


def test_logs_prints_the_end_of_one_service_or_of_all(stack):
    one = stack.run("logs", "supervisor", "--lines", 2)["logs"]
    assert {name: len(lines) for name, lines in one.items()} == {"supervisor": 2}
    everything = stack.attempt("logs", "--lines", 100_000).stdout
    assert "database system is ready to accept connections" in everything
    assert "spawned: 'nginx'" in everything


def test_killed_services_come_back_and_leave_no_children_behind(stack):
    essential, pids = (
        [each for each in parts.all_services(stack.home) if each.essential],
        stack.pids(),
    )
    before = {service: pids[service.name] for service in essential}
    doomed = set().union(*map(processes.family, before.values()))
    for pid in before.values():
        os.kill(pid, signal.SIGKILL)

    def all_answer():
        now = supervision.processes(stack.home)
        return all(
            now[each.name].pid not in {None, old} and each.answers(stack.home, now[each.name].pid)
            for each, old in before.items()
        )

    eventually(all_answer)
    assert processes.alive(doomed) == set()
    assert httpx.get(stack.site_url).status_code == 200
    assert "olive" in [person["name"] for person in stack.run("staff", "list")["staff"]]
