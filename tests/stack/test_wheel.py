"""A wheel, run by an ordinary user in the foreground: single-user mode."""

import getpass
import json
import os
import shutil
import signal
import subprocess
from contextlib import contextmanager

from apps.stack import runtime, runtime_copy
from tests.installation import IS_ROOT, ROOT, Installation, as_user, free_ports, open_folder
from tests.stack import processes
from tests.stack.packaging import do_the_main_job, install, uv

USER = "nobody" if IS_ROOT else None
MAX_HOME_LENGTH = 77


def install_wheel(folder):
    uv("build", "--wheel", "--out-dir", folder, ROOT)
    is_closed = IS_ROOT and runtime.closed_part(runtime_copy.INTERPRETER)
    python = "/usr/bin/python3" if is_closed else runtime_copy.INTERPRETER
    program = install(next(folder.glob("*.whl")), folder / "venv", python)
    # So that the user's Python keeps the bytecode of what it imports. The files are uv's cache.
    for inner, _, _ in os.walk(folder / "venv" / "lib") if USER else ():
        shutil.chown(inner, USER)
    return program


@contextmanager
def in_the_foreground(installation):
    site, console = map(str, free_ports(2))
    command = [installation.program, "up", "--json", "--site-port", site, "--console-port", console]
    options = {"env": installation.environment, "cwd": "/", **as_user(USER)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, **options) as up:
        try:
            yield json.loads(up.stdout.readline())
        finally:
            up.send_signal(signal.SIGINT)
    assert up.returncode == 0


def test_a_wheel_does_the_main_job_in_single_user_mode():
    with open_folder(USER) as folder:
        longest = folder / "é".ljust(MAX_HOME_LENGTH - len(bytes(folder)) - 2, "x")
        installation = Installation(longest, install_wheel(folder), USER)
        with in_the_foreground(installation) as status:
            do_the_main_job(installation, folder)
            started = processes.everything(installation)

            assert status["mode"] == "single-user"
            assert processes.users(started) == {USER or getpass.getuser()}
            assert installation.run("verify")["mode"] == "single-user"
            refused = installation.psql("bulkhead_site", "console_db", "SELECT 1")
            assert "permission denied for database" in refused.stderr
        assert processes.alive(started) == set()
