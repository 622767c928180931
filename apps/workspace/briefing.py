"""What the agent is told before it starts: the rules, its skills and the memory."""

from django.conf import settings
from django.template.loader import render_to_string

from apps.core.errors import Refusal
from apps.workspace import files, memory, skills

NAME = "AGENTS.md"


def compose(*, has_shell: bool) -> str:
    """With a shell it names commands, and otherwise the MCP server's tools."""
    try:
        remembered = memory.read()
    except Refusal as refusal:
        remembered = memory.Memory(text="", suggestion=f"The memory could not be read. {refusal}")
    context = {
        "shell": has_shell,
        "console_url": settings.CONSOLE_URL,
        "skills": [skill for skill in skills.installed() if not skill.fault],
        "memory": remembered,
    }
    return render_to_string("workspace/briefing.md", context).strip() + "\n"


def write() -> None:
    files.write_if_changed(files.root() / NAME, compose(has_shell=True).encode())
