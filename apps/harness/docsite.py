"""A folder of Markdown as a static site."""

import json
import os
from collections.abc import Collection
from html import escape
from pathlib import Path
from string import Template

from apps.core import doctree
from apps.core.doctree import DocTree, Entry, Page
from apps.core.errors import NotFound, Refusal
from apps.core.files import write_atomically
from apps.harness import shapes, state
from apps.harness.files import jsonc
from config.paths import TEMPLATES

# What the last build wrote: the only files that a build may replace or remove.
_MANIFEST = ".bulkhead-docs.json"
_STYLES = "bulkhead-docs.css"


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
    sources = {name: jsonc.read_text(files[name]) or "" for name in names}
    if not any(
        Path(name).with_suffix("").as_posix().lower() in ("index", "readme") for name in names
    ):
        sources["index.md"] = _contents(doctree.build(sources))
    tree = doctree.build(sources, assets=files.keys() - set(names))
    layout = Template((TEMPLATES / "harness" / "docs_page.html").read_text(encoding="utf-8"))
    site: dict[str, str | Path] = {name: files[name] for name in tree.assets}
    site |= {f"{page.path}.html": _page(layout, tree, at) for at, page in enumerate(tree.pages)}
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
    return f"# Contents\n\n{_menu(tree.navigation, 'index')}\n"


def _page(layout: Template, tree: DocTree, position: int) -> str:
    page, front = tree.pages[position], tree.pages[0]
    neighbours = {"prev": tree.pages[:position][-1:], "next": tree.pages[position + 1 :][:1]}
    return layout.substitute(
        title=escape(page.title if page is front else f"{page.title} · {front.title}"),
        styles="../" * page.path.count("/") + _STYLES,
        navigation=_menu(tree.navigation, page.path),
        heading="" if page.has_heading else f"<h1>{escape(page.title)}</h1>",
        body=page.html,
        neighbours="".join(
            _link(page.path, other, f' rel="{side}"')
            for side, others in neighbours.items()
            for other in others
        ),
    )


def _menu(entries: tuple[Entry, ...], origin: str) -> str:
    items = []
    for entry in entries:
        label = f"<span>{escape(entry.title)}</span>"
        if entry.page:
            label = _link(origin, entry.page, ' aria-current="page"' * (entry.page.path == origin))
        items.append(f"<li>{label}{_menu(entry.children, origin)}</li>")
    return f"<ul>{''.join(items)}</ul>" if items else ""


def _link(origin: str, page: Page, attributes: str) -> str:
    address = escape(doctree.relative_address(origin, page.path))
    return f'<a href="{address}"{attributes}>{escape(" ".join(page.title.split()))}</a>'


def _write(out: Path, site: dict[str, str | Path]) -> None:
    before = set(state.read_json(out / _MANIFEST, {"files": [shapes.NAME]}).get("files", []))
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
            for folder in path.parents:
                if folder != out and folder.is_dir() and not any(folder.iterdir()):
                    folder.rmdir()
    write_atomically(out / _MANIFEST, json.dumps({"files": sorted(site)}))
