"""`pi docs`, `pi sonar` and `pi erase`."""

from pathlib import Path
from typing import Annotated

from typer import Exit, Option, Typer

from apps.core import terminal
from apps.core.text import counted
from apps.harness import erasure, home, sonar
from apps.harness.commands.base import Run, command, read_secret, subgroup
from apps.harness.files.plan import Plan
from apps.harness.setup import packages

app = Typer()
docs_app = subgroup(app, "docs", "Documentation as a static site.")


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
    run.show(document, f"Built {counted(len(pages), 'page')}. Open {out_dir / 'index.html'}.")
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
