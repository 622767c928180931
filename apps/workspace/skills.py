"""Skills: folders in `skills/` that each hold a SKILL.md, with its name and description."""

import hashlib
from pathlib import Path

from pydantic import BaseModel

from apps.core.actors import Actor
from apps.core.errors import Refusal
from apps.documents import front_matter
from apps.store import installation
from apps.store.credentials import redact
from apps.store.namespaces import Namespace
from apps.store.records import Record
from apps.workspace import files
from apps.workspace.service import as_agent

SHIPPED = Path(__file__).with_name("shipped")
#: Lies beside a shipped skill, and holds the hash that it was installed with.
STAMP = ".shipped"
MAX_BYTES = 200_000
MAX_SKILLS = 200
MAX_DESCRIPTION_LENGTH = 1_024


class Skill(BaseModel, frozen=True):
    name: str
    description: str = ""
    sha256: str = ""
    #: Why the agent is not told of it.
    fault: str = ""


class SkillRecord(Record):
    skill: Skill

    @property
    def key(self) -> str:
        return Namespace.SKILLS + self.skill.name


def install_shipped(top: Path) -> None:
    """A shipped skill is brought up to date, unless someone has edited it."""
    for source in SHIPPED.glob("*/SKILL.md"):
        target = top / "skills" / source.relative_to(SHIPPED)
        stamp = target.with_name(STAMP)
        if not target.exists() or (stamp.exists() and stamp.read_text() == _hash(target)):
            files.write_if_changed(target, source.read_bytes())
            files.write_if_changed(stamp, _hash(source).encode())


@as_agent
def installed() -> list[Skill]:
    found = sorted((files.root() / "skills").glob("*/SKILL.md"))
    return [_read(path) for path in found[:MAX_SKILLS]]


def offered_to(by: Actor) -> list[Skill]:
    """Others' skills may tell of other apps, so whoever is limited gets only the shipped ones."""
    found = map(_read, sorted(SHIPPED.glob("*/SKILL.md"))) if by.is_limited else installed()
    return [skill for skill in found if not skill.fault]


def record() -> None:
    """Make the store's `skills:` say what the folder holds."""
    store = installation.current()
    known = {each.key: each.skill for each in SkillRecord.scan(store, Namespace.SKILLS)}
    for found in (SkillRecord(skill=skill) for skill in installed() if not skill.fault):
        if known.pop(found.key, None) != found.skill:
            found.save(store)
    store.delete_many(known)


def _read(path: Path) -> Skill:
    name = path.parent.name.encode(errors="replace").decode()
    try:
        description = _description(files.read(path, max_bytes=MAX_BYTES))
    except Refusal as refusal:
        return Skill(name=name, fault=str(refusal).encode(errors="replace").decode())
    return Skill(name=name, description=description, sha256=_hash(path))


def _description(text: str) -> str:
    if not (description := front_matter.split(text)[0].get("description", prose=True)):
        raise Refusal("It must begin with a `description:` between two lines of ---.")
    return redact(description)[:MAX_DESCRIPTION_LENGTH]


def _hash(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
