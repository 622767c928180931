import subprocess
from contextlib import closing
from functools import partial

import pytest
from django.conf import settings

from apps.core import postgres
from apps.core.surfaces import Database, Role
from apps.stack import runtime
from apps.workspace.part import SERVICE
from tests.browsing import logged_in
from tests.installation import eventually
from tests.workspace import desk


@pytest.fixture(scope="module")
def agent_service(django_db_setup):
    """Only for as long as a module needs it, because it keeps `skills:` filled."""
    home = django_db_setup
    command, variables = SERVICE.command_line(home), runtime.of(home).environment
    with subprocess.Popen(command, env=variables, cwd="/") as process:
        try:
            eventually(lambda: SERVICE.answers(home, process.pid))
            yield process
        finally:
            process.terminate()
    with postgres.connect(home, Database.CONSOLE, Role.OWNER) as owner:
        owner.execute("DELETE FROM store_entry")


@pytest.fixture
def workspace(db, agent_service):
    """The workspace of the `db` installation, with its service."""
    for name in (".memory.md", "progress.md"):
        (settings.HOME.workspace / name).unlink(missing_ok=True)
    return settings.HOME.workspace


@pytest.fixture
def put(workspace):
    return partial(desk.put, settings.HOME)


@pytest.fixture(scope="module")
def olive(stack):
    """The owner's HTTP client, logged in to the running Console."""
    with closing(logged_in(stack, "olive")) as client:
        yield client
