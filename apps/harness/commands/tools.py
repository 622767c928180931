"""`pi audit`, `pi docs`, `pi sonar` and `pi erase`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

from apps.core import terminal
from apps.core.text import counted
from apps.harness import audit, erasure, home, sonar
from apps.harness.commands.base import Invocation, command, read_secret, subgroup
from apps.harness.files.edits import ConfigEdit
from apps.harness.setup import packages

SHOWN = 12

app = Typer()


@command(app, "audit", "audit npm:pi-example@1.2.0")
def audit_package(
    run: Invocation,
    source: Annotated[str, Argument(help="npm:NAME[@VERSION], or a tarball.")],
    strict: Annotated[bool, Option("--strict", help="Fail on any finding or gap.")] = False,
) -> None:
    """Inspect an npm package without installing or running it."""
    report = audit.audit(source)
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


docs_app = subgroup(app, "docs", "Documentation as a static site.")


@command(docs_app, "build", "docs build docs site --exclude drafts")
def build(
    run: Invocation,
    docs_dir: Path,
    out_dir: Path,
    exclude: Annotated[list[str] | None, Option(help="A folder or pattern to leave out.")] = None,
    strict: Annotated[bool, Option("--strict", help="Fail if a link is broken.")] = False,
) -> None:
    """Turn a folder of Markdown into a site. auditoria/ and hidden folders are left out."""
    from apps.harness import docsite  # The renderer is slow to import.

    tree = docsite.build(docs_dir, out_dir, exclude or ())
    for link in tree.broken_links:
        terminal.warn(f"{link.source} links to {link.target}: {link.reason}.")
    pages = [f"{page.path}.html" for page in tree.pages]
    document = {"pages": pages, "assets": sorted(tree.assets), "broken_links": tree.broken_links}
    run.show(document, f"Built {counted(len(pages), 'page')}. Open {out_dir / 'index.html'}.")
    raise Exit(int(strict and bool(tree.broken_links)))


@command(app, "sonar", "sonar --url https://sonar.example.com < token.txt")
def write_sonar(run: Invocation, url: Annotated[str, Option(help="The SonarQube server.")]) -> None:
    """Write sonar.env. The token is read from a hidden prompt or from standard input."""
    path = sonar.write(url, read_secret("Token"))
    run.show({"file": path}, f"Wrote {path}.")


@command(app, "erase", "erase", asks=True)
def erase(
    run: Invocation,
    uninstall: Annotated[bool, Option("--uninstall", help="Take the extension out too.")] = False,
) -> None:
    """Remove the harness's state, backups and pack links. pi's own files stay."""
    terminal.confirm(
        f"Erase {home.state_dir()}, with all backups, and the packs' links?", yes=run.yes
    )
    if uninstall:  # First, because this write makes one more backup.
        packages.uninstall_extension(plan := ConfigEdit())
        run.write(plan.changes(), plan.warnings)
    erased = erasure.erase(Path.cwd())
    for warning in erased.warnings:
        terminal.warn(warning)
    run.show(erased, "\n".join(f"Removed {path}" for path in erased.removed) or "Nothing to erase.")
