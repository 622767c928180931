"""What the commands that ask for or give approval share."""

from typing import Annotated

from typer import Exit, Option

from apps.console.approvals.checks import Verdict
from apps.core.terminal import show, warn

Override = Annotated[
    str, Option(metavar="REASON", help="Go ahead despite the findings. The reason is recorded.")
]
Wait = Annotated[
    float,
    Option(metavar="SECONDS", min=0, help="How long the agent waits for the Console's check."),
]
CheckOnly = Annotated[
    bool, Option("--check", help="Say what the request would meet, and file none.")
]


def show_verdict(verdict: Verdict, as_json: bool) -> None:
    """The exit status is 1 unless an admin could approve it as it is."""
    warn(*verdict.notes)
    lines = [verdict.title, verdict.summary, *verdict.findings, verdict.obstacle]
    show({"ok": verdict.ok} | dict(verdict), as_json, "\n".join(lines).rstrip())
    if not verdict.ok:
        raise Exit(1)
