import inspect
import subprocess
from datetime import datetime

import pytest
from playwright.sync_api import expect

from apps.core.actors import Actor
from apps.core.errors import Refusal
from apps.core.home import Home
from apps.core.surfaces import SERVICE_ACCOUNTS
from apps.stack import lifecycle, maintenance, runtime, supervision
from apps.stack.maintenance import as_operator
from tests.installation import as_user, eventually, needs_root

CONNECT = "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])"


def test_beat_has_the_installation_verified_and_the_console_shows_it(stack, owner_page):
    done = "SELECT message FROM console_run WHERE job = 'verify' AND finished_at IS NOT NULL"
    message = eventually(lambda: stack.psql("bulkhead_console", "console_db", done).stdout)
    assert "checks passed" in message

    owner_page.get_by_role("link", name="Isolation").first.click()
    expect(owner_page.get_by_role("row", name="site: databases")).to_contain_text("4 refused")


@needs_root
def test_only_the_console_may_open_the_socket(stack):
    program = runtime.of(stack.home)

    def attempt(user):
        command = [program.python, "-c", CONNECT, stack.home.socket("maintenance")]
        options = {"env": program.environment, "cwd": "/", "text": True, **as_user(user)}
        return subprocess.run(command, capture_output=True, **options).stderr

    assert attempt("bulkhead_console") == ""
    for user in {"nobody", *(account.user for account in SERVICE_ACCOUNTS)} - {"bulkhead_console"}:
        assert "PermissionError" in attempt(user), user


def test_the_service_runs_only_its_procedures(stack):
    assert as_operator(supervision.states)(stack.home)["maintenance"] == "running"
    with pytest.raises(Refusal, match="no such procedure"):
        as_operator(lifecycle.provision)(stack.home)


def test_a_procedure_takes_no_more_than_numbers_times_names_and_an_actor():
    taken = {
        (name, each.annotation)
        for procedure in maintenance.PROCEDURES
        for name, each in inspect.signature(procedure).parameters.items()
        if each.annotation not in (int, int | None, datetime, Actor)
    }
    assert taken == {("home", Home), ("table", str), ("new_name", str | None)}
