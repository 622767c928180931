"""`pi audit`."""

from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

from apps.core import terminal
from apps.core.text import counted
from apps.harness.audit import receipts
from apps.harness.commands.base import Run, command

SHOWN = 12

app = Typer()


@command(app, "audit", "audit npm:pi-example@1.2.0")
def audit(
    run: Run,
    source: Annotated[str, Argument(help="npm:NAME[@VERSION], or a tarball.")],
    strict: Annotated[bool, Option("--strict", help="Fail on any finding or gap.")] = False,
) -> None:
    """Inspect an npm package without installing or running it."""
    report = receipts.audit(source)
    run.show(report, "\n".join(_lines(report)))
    if report["matches_receipt"] is False:
        terminal.warn(
            "This version had other content when it was first audited. That receipt is kept. "
            "Find out why it changed before you install it."
        )
        raise Exit(1)
    raise Exit(int(strict and bool(report["findings"] or report["gaps"])))


def _lines(report: dict[str, Any]) -> list[str]:
    package = f"{report['name']}@{report['version']}"
    lines = [f"{package}: {counted(report['files'], 'file')}", report["integrity"]]
    for kind in sorted({sign["kind"] for sign in report["findings"]}):
        signs = [sign for sign in report["findings"] if sign["kind"] == kind]
        lines += [f"{kind.capitalize()}:", *_some(list(map(_sign_line, signs)))]
    if not report["findings"]:
        lines.append("No findings. That is no proof that the package is safe.")
    if report["gaps"]:
        lines += ["Coverage was incomplete:", *_some(report["gaps"])]
    return [*lines, f"Receipt: {report['receipt']}"]


def _sign_line(sign: dict[str, Any]) -> str:
    place = f"{sign['file']}:{sign['line']}" if sign["line"] else sign["file"]
    return f"{place}  {' '.join(sign['excerpt'].split())}"


def _some(lines: list[str]) -> list[str]:
    more = [f"and {len(lines) - SHOWN} more, which --json lists"] if len(lines) > SHOWN else []
    return [f"  {line}" for line in (*lines[:SHOWN], *more)]
