"""Choosing one pack for a turn: by triggers, then by hints in the repository, then as before."""

import re
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from apps.harness import home
from apps.harness.files import state
from apps.harness.turns.packs import Pack

CONTEXT, WITH_THINKING = "context", "context+thinking"


class Candidate:
    def __init__(self, pack: Pack, text: str, folders: list[Path], last: str | None) -> None:
        self.pack = pack
        words = {_plain(trigger): trigger for trigger in pack.triggers}
        self.triggers = [trigger for word, trigger in words.items() if _occurs(word, text)]
        self.hints = [hint for hint in pack.hints if any(_present(hint, f) for f in folders)]
        self.was_last = pack.id == last

    @property
    def reason(self) -> str | None:
        if self.triggers:
            return "triggers"
        return "hints" if self.hints else "last choice" if self.was_last else None


def rank(text: str, cwd: Path, packs: Iterable[Pack]) -> list[Candidate]:
    """Best first. Each later test also settles a tie in the one before."""
    last = state.read("autopilot.json").get("lastDomainId")
    folders, plain = home.project_folders(cwd), _plain(text)
    candidates = [Candidate(pack, plain, folders, last) for pack in packs]
    return sorted(candidates, key=lambda c: (-len(c.triggers), -len(c.hints), not c.was_last))


def best(ranked: list[Candidate]) -> Candidate | None:
    return next((candidate for candidate in ranked if candidate.reason), None)


def remember(chosen: Candidate) -> None:
    if not chosen.was_last:
        with state.editing("autopilot.json") as saved:
            saved.update(lastDomainId=chosen.pack.id, lastDomainAt=state.now())


def status() -> dict[str, object]:
    saved = state.read("autopilot.json")
    return {
        "enabled": saved.get("enabled", False),
        "routing": saved.get("routing", CONTEXT),
        "last_pack": saved.get("lastDomainId"),
    }


def switch(enabled: bool, routing: str | None = None) -> None:
    with state.editing("autopilot.json") as saved:
        if enabled and not saved.get("enabled"):
            saved["enabledAt"] = state.now()
        saved.update(enabled=enabled, routing=routing or saved.get("routing", CONTEXT))


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).casefold().split())


def _occurs(word: str, text: str) -> bool:
    # The first test is only the quicker: it saves compiling a pattern for every trigger.
    return bool(word and word in text and re.search(rf"(?<!\w){re.escape(word)}(?!\w)", text))


def _present(hint: str, folder: Path) -> bool:
    """A hint is a path, where `*` stands for part of one name. No turn waits for a whole tree."""
    pattern = re.sub(r"\*+", "*", hint.removeprefix("**/")).strip("/")
    try:
        return any(folder.glob(pattern)) if "*" in pattern else (folder / pattern).exists()
    except (OSError, ValueError):
        return False
