import subprocess

import pytest
from playwright.sync_api import expect

from apps.core.errors import Refusal
from apps.core.surfaces import SERVICE_ACCOUNTS
from apps.stack import maintenance, runtime
from tests.installation import as_user, eventually, needs_root

CONNECT = "import socket, sys; socket.socket(socket.AF_UNIX).connect(sys.argv[1])"


def test_beat_has_the_installation_verified_and_the_console_shows_it(stack, owner_page):
    done = "SELECT message FROM console_jobrun WHERE job = 'verify' AND finished_at IS NOT NULL"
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


@pytest.mark.parametrize("request_", ["provision", "verify /etc", "x" * 60])
def test_the_service_takes_only_its_fixed_verbs(stack, request_):
    with pytest.raises(Refusal, match="knows only ping, verify"):
        maintenance.ask(stack.home, request_)
