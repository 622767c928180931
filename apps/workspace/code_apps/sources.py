"""An app's folder in the workspace."""

import os
from pathlib import Path
from string import Template

from apps.core.errors import NotFound, Refusal
from apps.workspace import files
from apps.workspace.code_apps import releases
from apps.workspace.code_apps.releases import Bundle, Surface
from apps.workspace.service import as_agent
from config import paths

SCAFFOLD = paths.TEMPLATES / "workspace" / "scaffold"
#: Where each file of the scaffold goes, if not under its own name.
PLACES = {"index.html": "templates/index.html", "app.css": "static/app.css"}


@as_agent
def scaffold(name: str, surface: Surface) -> list[str]:
    folder = _folder(name)
    if folder.exists():
        raise Refusal(f"apps/{name} exists already. Choose another name, such as {name}_tools.")
    values = {"name": name, "title": name.replace("_", " ").capitalize()}
    made = {"__init__.py": ""}
    for source in (*(SCAFFOLD / "common").iterdir(), *(SCAFFOLD / surface).iterdir()):
        file = source.name.removesuffix("-tpl")
        made[PLACES.get(file, file)] = Template(source.read_text()).substitute(values)
    for path, text in made.items():
        files.write(folder / path, text)
    return sorted(made)


@as_agent
def read(name: str) -> Bundle:
    folder = _folder(name)
    if not folder.is_dir():
        raise NotFound(f"There is no apps/{name} in the workspace. Start with `bulkhead app new`.")
    found: dict[str, str] = {}
    for parent, folders, names in os.walk(folder):
        folders[:] = filter(_is_source, folders)
        for path in (Path(parent, each) for each in (*folders, *filter(_is_source, names))):
            if path.is_symlink():
                raise Refusal(f"{path} is a symbolic link. Put a copy in its place.")
            if not path.is_dir():
                text = files.read(path, max_bytes=releases.MAX_CHARACTERS)
                found[path.relative_to(folder).as_posix()] = text
                releases.require_size(len(found), sum(map(len, found.values())))
    return Bundle(name=name, files=dict(sorted(found.items())))


def _folder(name: str) -> Path:
    return files.inside(f"apps/{releases.require_name(name)}")


def _is_source(name: str) -> bool:
    """Editors and Python leave files of their own behind."""
    return not (name.startswith(".") or name.endswith("~") or name == "__pycache__")
