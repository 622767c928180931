"""What the agent is told before it starts: the rules, its skills and the memory."""

from concurrent.futures import ThreadPoolExecutor

from django.conf import settings
from django.db import connections
from django.template.loader import render_to_string

from apps.core.actors import AGENT
from apps.core.errors import Refusal
from apps.workspace import files, memory, skills

NAME = "AGENTS.md"
#: How many seconds the search of the memory may take. A client gives up on a server that is slow
#: to start.
PATIENCE = 6


def compose(*, has_shell: bool) -> str:
    """With a shell it names commands, and otherwise the MCP server's tools."""
    try:
        remembered = memory.read() if has_shell else _masked_memory()
    except Refusal as refusal:
        remembered = memory.Memory(text="", suggestion=f"The memory could not be read. {refusal}")
    context = {
        "shell": has_shell,
        "console_url": settings.CONSOLE_URL,
        "skills": [skill for skill in skills.installed() if not skill.fault],
        "memory": remembered,
    }
    return render_to_string("workspace/briefing.md", context).strip() + "\n"


def _masked_memory() -> memory.Memory:
    def search() -> memory.Memory:
        try:
            return memory.seen_by(AGENT)
        finally:
            connections.close_all()

    pool = ThreadPoolExecutor(1)
    try:
        return pool.submit(search).result(PATIENCE)
    except TimeoutError:
        raise Refusal(f"Masking it takes a while. Call `read_file` on {memory.NAME}.") from None
    finally:
        pool.shutdown(wait=False)


def write() -> None:
    files.write_if_changed(files.root() / NAME, compose(has_shell=True).encode())
