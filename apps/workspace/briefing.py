"""What the agent finds when it starts: its folders, the manual, the rules, skills and memory."""

from concurrent.futures import ThreadPoolExecutor

from django.conf import settings
from django.db import connections
from django.template.loader import render_to_string

from apps.core.actors import AGENT
from apps.core.errors import Refusal
from apps.workspace import files, news, notes, skills
from config import paths

FOLDERS = ("apps", "drafts", "jobs", "scratch", "skills", "uploads")

NAME = "AGENTS.md"
#: How many seconds the search of the memory may take. A client gives up on a server that is slow
#: to start.
PATIENCE = 6


def prepare_workspace() -> None:
    """Put back what is missing, and bring the manual up to date."""
    for name in FOLDERS:
        with files.refusing(files.root() / name, "made"):
            (files.root() / name).mkdir(exist_ok=True)
    for page in paths.DOCS.rglob("*.md"):
        copy = files.root() / "docs" / page.relative_to(paths.DOCS)
        files.write_if_changed(copy, page.read_bytes())
    skills.install_shipped()


def compose(*, has_shell: bool) -> str:
    """With a shell it names commands, and otherwise the MCP server's tools."""
    try:
        remembered = notes.stored_memory() if has_shell else _masked_memory()
    except Refusal as refusal:
        remembered = notes.AgentMemory(
            text="", suggestion=f"The memory could not be read. {refusal}"
        )
    context = {
        "shell": has_shell,
        "console_url": settings.CONSOLE_URL,
        "skills": [skill for skill in skills.installed() if not skill.fault],
        "memory": remembered,
        "setbacks": news.recent(),
    }
    return render_to_string("workspace/briefing.md", context).strip() + "\n"


def _masked_memory() -> notes.AgentMemory:
    def search() -> notes.AgentMemory:
        try:
            return notes.read_memory(by=AGENT)
        finally:
            connections.close_all()

    pool = ThreadPoolExecutor(1)
    try:
        return pool.submit(search).result(PATIENCE)
    except TimeoutError:
        raise Refusal(
            f"Masking it takes a while. Call `read_file` on {notes.MEMORY_FILE}."
        ) from None
    finally:
        pool.shutdown(wait=False)


def write() -> None:
    files.write_if_changed(files.root() / NAME, compose(has_shell=True).encode())
