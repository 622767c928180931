"""A folder of Markdown as a static site."""

import json
import os
from collections.abc import Collection
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import Any

from django.template import Engine

from apps.core.errors import NotFound, Refusal
from apps.core.files import write_atomically
from apps.documents import doctree
from apps.documents.doctree import DocTree, NavigationEntry
from apps.harness.files import jsonc, state
from apps.harness.files.validation import Name, record
from config.paths import TEMPLATES

# What the last build wrote: the only files that a build may replace or remove.
_MANIFEST = ".bulkhead-docs.json"
_STYLES = "bulkhead-docs.css"
# Every page lists all the others, so the site grows with the square of their number.
MAX_PAGES = 2_000
_ENGINE = Engine(dirs=[str(TEMPLATES / "harness")])


def build(docs: Path, out: Path, exclude: Collection[str] = ()) -> DocTree:
    docs, out = docs.resolve(), out.resolve()
    if not docs.is_dir():
        raise NotFound(f"There is no folder {docs}.")
    if docs.is_relative_to(out):
        raise Refusal(f"{out} holds the sources. Build into a folder of its own.")
    files = _files(docs, out, exclude)
    names = [name for name in files if name.lower().endswith(doctree.SUFFIXES)]
    if not names:
        raise NotFound(f"{docs} has no Markdown files outside its excluded folders.")
    if len(names) > MAX_PAGES:
        raise Refusal(
            f"{docs} has {len(names):,} pages, and a site takes {MAX_PAGES:,}. "
            "Leave folders out with --exclude."
        )
    sources = {name: jsonc.read_text(files[name]) or "" for name in names}
    if not any(
        Path(name).with_suffix("").as_posix().lower() in ("index", "readme") for name in names
    ):
        sources["index.md"] = _contents(doctree.build(sources))
    tree = doctree.build(sources, assets=files.keys() - set(names))
    site: dict[str, str | Path] = {name: files[name] for name in tree.assets}
    site |= {f"{page.path}.html": _page(tree, at) for at, page in enumerate(tree.pages)}
    _write(out, site | {_STYLES: TEMPLATES / "harness" / "docs.css"})
    return tree


def _files(docs: Path, out: Path, exclude: Collection[str]) -> dict[str, Path]:
    def is_public(path: Path) -> bool:
        """A symlink must not bring in what is excluded, or what lies outside the folder."""
        return all(
            place.is_relative_to(docs)
            and not place.is_relative_to(out)
            and not doctree.is_excluded(place.relative_to(docs).as_posix(), exclude)
            for place in (path, Path(os.path.realpath(path)))
        )

    found: list[Path] = []
    for parent, folders, names in os.walk(docs):
        folders[:] = [name for name in folders if is_public(Path(parent, name))]
        found += [path for name in names if (path := Path(parent, name)).is_file()]
    return {path.relative_to(docs).as_posix(): path for path in found if is_public(path)}


def _contents(tree: DocTree) -> str:
    """The front page of a folder that has none."""
    menu = _render("docs_menu.html", lines=_menu(tree.navigation, "index"))
    return f"# Contents\n\n{menu}\n"


def _page(tree: DocTree, position: int) -> str:
    page = tree.pages[position]
    sides = {"prev": tree.pages[:position][-1:], "next": tree.pages[position + 1 :][:1]}
    return _render(
        "docs_page.html",
        page=page,
        front=tree.pages[0],
        styles="../" * page.path.count("/") + _STYLES,
        lines=_menu(tree.navigation, page.path),
        neighbours=[
            (side, _line(NavigationEntry(other.title, other), page.path))
            for side, others in sides.items()
            for other in others
        ],
    )


def _menu(entries: tuple[NavigationEntry, ...], origin: str) -> list[dict[str, Any]]:
    return [_line(entry, origin) for entry in entries]


def _line(entry: NavigationEntry, origin: str) -> dict[str, Any]:
    return {
        "title": " ".join(entry.title.split()),
        "address": entry.page and doctree.relative_address(origin, entry.page.path),
        "current": entry.page and entry.page.path == origin,
        "below": _menu(entry.children, origin),
    }


def _render(template: str, **context: Any) -> str:
    return _ENGINE.render_to_string(template, context)


def _write(out: Path, site: dict[str, str | Path]) -> None:
    before = set(state.read_json(out / _MANIFEST, record(files=list[Name])).get("files", []))
    for name in sorted(site.keys() - before):
        if os.path.lexists(out / name):
            raise Refusal(
                f"{out / name} is not from an earlier build. Move it, or build elsewhere."
            )
    out.mkdir(parents=True, exist_ok=True)
    # Claimed first, so that a build that is interrupted does not block the next.
    write_atomically(out / _MANIFEST, json.dumps({"files": sorted(before | site.keys())}))
    for name, content in site.items():
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        write_atomically(out / name, content if isinstance(content, str) else content.read_bytes())
    for name in before - site.keys():
        if (path := out / name).resolve().is_relative_to(out):
            path.unlink(missing_ok=True)
            with suppress(OSError):  # At the first folder that still holds something.
                for folder in takewhile(lambda folder: folder != out, path.parents):
                    folder.rmdir()
    write_atomically(out / _MANIFEST, json.dumps({"files": sorted(site)}))
