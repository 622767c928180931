"""`pi audit`, `pi docs`, `pi sonar` and `pi erase`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

from apps.core import terminal
from apps.harness import erasure, home, sonar
from apps.harness.audit import receipts
from apps.harness.commands.base import Run, command, read_secret, subgroup
from apps.harness.files.plan import Plan
from apps.harness.setup import packages

SHOWN = 12

app = Typer()
docs_app = subgroup(app, "docs", "Documentation as a static site.")


@command(app, "audit", "audit npm:pi-example@1.2.0")
def audit(
    run: Run,
    source: Annotated[str, Argument(help="npm:NAME[@VERSION], or a tarball.")],
    strict: Annotated[bool, Option("--strict", help="Fail on any finding or gap.")] = False,
) -> None:
    """Inspect an npm package without installing or running it."""
    report = receipts.audit(source)
    run.show(report, "\n".join(_audit_lines(report)))
    if report["matches_receipt"] is False:
        terminal.warn(
            "This version had other content when it was first audited. That receipt is kept. "
            "Find out why it changed before you install it."
        )
        raise Exit(1)
    raise Exit(int(strict and bool(report["findings"] or report["gaps"])))


@command(docs_app, "build", "docs build docs site --exclude drafts")
def build(
    run: Run,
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
    run.show(document, f"Built {len(pages)} pages. Open {out_dir / 'index.html'}.")
    raise Exit(int(strict and bool(tree.broken_links)))


@command(app, "sonar", "sonar --url https://sonar.example.com < token.txt")
def write_sonar(run: Run, url: Annotated[str, Option(help="The SonarQube server.")]) -> None:
    """Write sonar.env. The token is read from a hidden prompt or from standard input."""
    path = sonar.write(url, read_secret("Token"))
    run.show({"file": path}, f"Wrote {path}.")


@command(app, "erase", "erase", asks=True)
def erase(
    run: Run,
    uninstall: Annotated[bool, Option("--uninstall", help="Take the extension out too.")] = False,
) -> None:
    """Remove the harness's state, backups and pack links. pi's own files stay."""
    terminal.confirm(
        f"Erase {home.state_dir()}, with all backups, and the packs' links?", yes=run.yes
    )
    if uninstall:  # First, because this write makes one more backup.
        packages.uninstall_extension(plan := Plan())
        run.write(plan.changes(), plan.warnings)
    erased = erasure.erase(Path.cwd())
    for warning in erased.warnings:
        terminal.warn(warning)
    run.show(erased, "\n".join(f"Removed {path}" for path in erased.removed) or "Nothing to erase.")


def _audit_lines(report: dict[str, Any]) -> list[str]:
    lines = [f"{report['name']}@{report['version']}: {report['files']} files", report["integrity"]]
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
