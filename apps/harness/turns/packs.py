"""Finding packs of skills, prompts and context. The stored formats call a pack a domain."""

import os
from pathlib import Path
from typing import Any, Required

from apps.core.errors import NotFound, Refusal
from apps.harness import home
from apps.harness.files import jsonc, state
from apps.harness.files.validation import Name, ThinkingLevel, record

MAX_CONTEXT = 64_000
_SHAPE = record(
    id=Required[Name],
    name=str,
    description=str,
    triggers=list[Name],
    repoHints=list[Name],
    recommended=record(thinkingLevel=ThinkingLevel),
)


class Pack:
    def __init__(self, folder: Path) -> None:
        self.folder, self.id = folder, folder.name
        manifest = state.read_json(folder / "domain.json", _SHAPE)
        if manifest["id"] != self.id:
            raise Refusal(f"{folder / 'domain.json'}: id must be {self.id}, like its folder.")
        self.name: str = manifest.get("name") or self.id
        self.description: str = manifest.get("description", "")
        self.triggers: list[str] = manifest.get("triggers", [])
        self.hints: list[str] = manifest.get("repoHints", [])
        self.thinking: str | None = manifest.get("recommended", {}).get("thinkingLevel")

    def context(self) -> str:
        text = jsonc.read_text(self._own(self.folder / "context.md")) or ""
        if len(text) > MAX_CONTEXT:
            raise Refusal(
                f"The context.md of {self.id} is over {MAX_CONTEXT:,} characters. Cut it."
            )
        return text.removeprefix("\ufeff").strip()

    def resources(self) -> dict[str, list[Path]]:
        skills = [self._own(path).parent for path in self.folder.glob("skills/*/SKILL.md")]
        prompts = [self._own(path) for path in self.folder.glob("prompts/*.md")]
        return {"skills": sorted(skills), "prompts": sorted(prompts)}

    def _own(self, path: Path) -> Path:
        """A cloned repository must not get another file sent to the model by linking to it."""
        if not path.resolve().is_relative_to(self.folder.resolve()):
            raise Refusal(f"{path} links to a file outside its pack. Put a copy there instead.")
        return path


def discover(cwd: Path) -> tuple[dict[str, Pack], list[str]]:
    """The packs by id, and what is wrong with those left out. A nearer pack wins its id."""
    enabled = [
        Path(place["repoRoot"], "packs", pack_id)
        for pack_id, record in state.read("domains.json").get("enabled", {}).items()
        for place in places(record)
        if applies(place, cwd)
    ]
    nearest = next(filter(None, (_packs_in(folder) for folder in (cwd, *cwd.parents))), [])
    packs, problems = {}, []
    for folder in dict.fromkeys([*_packs_in(home.PACKAGE), *enabled, *nearest]):
        try:
            if (folder / "domain.json").exists():
                packs[folder.name] = Pack(folder)
        except (Refusal, OSError) as problem:
            problems.append(str(problem))
    return dict(sorted(packs.items())), problems


def find(pack_id: str, cwd: Path) -> Pack:
    packs, problems = discover(cwd)
    if pack_id not in packs:
        raise NotFound(
            " ".join([f"There is no pack {pack_id}. Choose from {', '.join(packs)}.", *problems])
        )
    return packs[pack_id]


def places(record: dict[str, Any]) -> list[dict[str, Any]]:
    """A record of domains.json is one place where a pack is enabled, and lists any others."""
    return [{k: v for k, v in record.items() if k != "also"}, *record.get("also", [])]


def applies(place: dict[str, Any], cwd: Path) -> bool:
    return place["scope"] == "agent" or cwd.is_relative_to(place.get("projectRoot", cwd))


def _packs_in(folder: Path) -> list[Path]:
    try:
        # Anyone can make /tmp/packs.
        if folder != home.PACKAGE and (folder / "packs").stat().st_uid not in _trusted(folder):
            return []
        return sorted(p for p in (folder / "packs").iterdir() if (p / "domain.json").is_file())
    except OSError:
        return []


def _trusted(folder: Path) -> tuple[int, ...]:
    return os.geteuid(), folder.stat().st_uid
