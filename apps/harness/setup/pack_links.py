"""Enabling a pack by linking its skills and prompts where pi looks for them."""

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from apps.core.errors import NotFound
from apps.harness import home
from apps.harness.files import state
from apps.harness.turns import packs
from apps.harness.turns.packs import Pack

_KINDS = ("skills", "prompts")


@dataclass
class PackLinks:
    linked: list[Path] = field(default_factory=list)
    removed: list[Path] = field(default_factory=list)
    kept: list[Path] = field(default_factory=list)  #: Not the harness's, and so left alone.


def enable(pack: Pack, project: Path | None) -> PackLinks:
    """For one project, or with None for the agent. Again, it catches up with the pack."""
    outcome = PackLinks()
    base, resources = _base(project), pack.resources()
    with state.editing("domains.json") as saved:
        places = _places(saved, pack.id)
        place = next((p for p in places if _project(p, project) == project), {})
        if not place:
            places.append(place)
        wanted = {base / kind / path.name: path for kind in _KINDS for path in resources[kind]}
        ours = {
            link: target
            for link, target in _recorded(place, pack.id, base)
            if _points(link, target)
        }
        outcome.removed = [link for link, target in ours.items() if wanted.get(link) != target]
        outcome.kept = [link for link in wanted if link not in ours and os.path.lexists(link)]
        outcome.linked = [link for link in wanted if link not in outcome.kept]
        place.update(scope="project" if project else "agent", repoRoot=str(pack.folder.parents[1]))
        place.update({"projectRoot": str(project)} if project else {})
        for kind in _KINDS:
            links = [link for link in outcome.linked if link.parent.name == kind]
            place[kind] = [{"name": link.name, "target": str(wanted[link])} for link in links]
            if links:
                (base / kind).mkdir(parents=True, exist_ok=True)
        place.setdefault("enabledAt", state.now())
        _store(saved, pack.id, places)
        for link in outcome.removed:
            link.unlink()
    # After the record, so that no crash leaves a link that the harness does not know as its own.
    for link in outcome.linked:
        if not link.is_symlink():
            link.symlink_to(wanted[link])
    return outcome


def disable(pack_id: str, cwd: Path, scope: str | None = None) -> PackLinks:
    """Where it applies to `cwd`, in one scope or in both. The scope `all` is everywhere."""
    outcome = PackLinks()
    with state.editing("domains.json") as saved:
        places = _places(saved, pack_id)
        here = [p for p in places if packs.applies(p, cwd) and scope in (None, p["scope"])]
        if not (chosen := places if scope == "all" else here):
            raise NotFound(
                f"{pack_id} is not enabled here. `bulkhead pi pack list` shows where it is."
            )
        for place in chosen:
            for link, target in _recorded(place, pack_id, _base(_project(place, cwd))):
                if _points(link, target):
                    link.unlink()
                    outcome.removed.append(link)
                elif os.path.lexists(link):
                    outcome.kept.append(link)
        _store(saved, pack_id, [place for place in places if place not in chosen])
    return outcome


def enabled() -> dict[str, list[str]]:
    """For each pack, `agent` and the projects."""
    return {
        pack_id: [place.get("projectRoot", place["scope"]) for place in packs.places(record)]
        for pack_id, record in state.read("domains.json").get("enabled", {}).items()
    }


def _places(saved: dict[str, Any], pack_id: str) -> list[dict[str, Any]]:
    record = saved.get("enabled", {}).get(pack_id)
    return packs.places(record) if record else []


def _store(saved: dict[str, Any], pack_id: str, places: list[dict[str, Any]]) -> None:
    if places:
        saved.setdefault("enabled", {})[pack_id] = places[0] | (
            {"also": places[1:]} if places[1:] else {}
        )
    else:
        del saved["enabled"][pack_id]


def _project(place: dict[str, Any], here: Path | None) -> Path | None:
    """Alfred-Pi did not record the project, and took it to be the current folder."""
    if place["scope"] == "agent":
        return None
    return Path(place.get("projectRoot") or here or Path.cwd())


def _base(project: Path | None) -> Path:
    return project / ".pi" if project else home.agent_dir()


def _recorded(place: dict[str, Any], pack_id: str, base: Path) -> Iterator[tuple[Path, Path]]:
    for kind in _KINDS:
        for link in place.get(kind, []):
            if isinstance(link, dict) and "/" not in link["name"]:
                target = Path(os.path.normpath(link["target"]))
                if target.is_relative_to(Path(place["repoRoot"], "packs", pack_id)):
                    yield base / kind / link["name"], target


def _points(link: Path, target: Path) -> bool:
    return link.is_symlink() and Path(os.path.normpath(link.parent / link.readlink())) == target
