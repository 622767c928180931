"""The agent service. It runs as the agent, and only the Console can reach its socket.

It also holds the socket behind /mcp, and starts that server when a request comes.
"""

import logging
import threading
import time
from collections.abc import Callable

import django
from django.conf import settings
from django.db import Error, connections

from apps.core.errors import Refusal
from apps.core.surfaces import Database
from apps.workspace import service, socket_activation

logger = logging.getLogger(__name__)

CHORE_SECONDS = 10
MCP_SERVER = "apps.agent.http_server"


def do_chores(*chores: Callable[[], object]) -> None:
    """For ever. A chore that fails, as while PostgreSQL is down, is logged once and tried again."""
    faults: dict[object, str] = {}
    done_at: dict[object, object] = {}
    while True:
        state = current_state()
        for chore in (each for each in chores if done_at.get(each) != state):
            try:
                chore()
                done_at[chore] = state
                faults.pop(chore, None)
            except Exception as error:
                if faults.get(chore) != str(error):
                    logger.warning("%s failed: %s", chore.__module__, error)
                faults[chore] = str(error)
                connections.close_all()
        time.sleep(CHORE_SECONDS)


def current_state() -> object:
    """It differs whenever a chore may be due, and costs an idle service far less than they do.

    PostgreSQL's snapshot changes with every commit that wrote anything.
    """
    from apps.workspace import briefing, files

    try:
        with connections[Database.CONSOLE.alias].cursor() as cursor:
            cursor.execute("SELECT pg_current_snapshot()::text")
            snapshot = cursor.fetchone()
        names = (briefing.NAME, files.MEMORY_FILE, "skills/*/SKILL.md")
        paths = (path for name in names for path in files.root().glob(name))
        return snapshot, {path: path.stat().st_ctime_ns for path in paths}
    except (Error, OSError):
        connections.close_all()
        return object()


def load_chores() -> list[Callable[[], object]]:
    """They need models, so Django must be set up first."""
    from apps.workspace import briefing, notes, skills
    from apps.workspace.jobs import runner

    return [notes.update_progress, briefing.write, skills.record, runner.close_interrupted]


def main() -> None:
    django.setup()
    from apps.workspace import briefing

    try:
        briefing.prepare_workspace()
    except Refusal as refusal:
        logger.warning("%s", refusal)
    threading.Thread(target=do_chores, args=load_chores(), daemon=True).start()
    mcp = socket_activation.listen(settings.HOME.socket("mcp"))
    threading.Thread(target=socket_activation.serve, args=(mcp, MCP_SERVER), daemon=True).start()
    service.ENDPOINT.server(settings.HOME, service.find).serve_forever()


if __name__ == "__main__":
    main()
