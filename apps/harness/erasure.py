"""Removing the harness's own state and links, and nothing of pi's."""

import shutil
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from apps.core.errors import Refusal
from apps.harness import home
from apps.harness.files.edits import ConfigEdit
from apps.harness.setup import pack_links, packages


@dataclass
class Erased:
    removed: list[Path] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def erase(cwd: Path) -> Erased:
    erased, folder = Erased(), home.state_dir()
    if folder.is_symlink():
        raise Refusal(f"{folder} is a symlink. Delete it and the folder behind it yourself.")
    try:
        enabled = pack_links.enabled()
    except Refusal:
        enabled = {}
        erased.warnings.append("domains.json was unreadable, so links to packs may remain.")
    for pack_id in enabled:
        erased.removed += pack_links.disable(pack_id, cwd, "all").removed
    if folder.exists():
        with home.exclusively():
            shutil.rmtree(folder)
        erased.removed.append(folder)
    with suppress(Refusal):
        if packages.extensions(ConfigEdit()):
            erased.warnings.append("pi still loads the extension. Add --uninstall to take it out.")
    return erased
