"""The names of a folder's files: which are left out, and the page that each becomes."""

import posixpath
import re
import unicodedata
from collections.abc import Collection
from fnmatch import fnmatchcase

from apps.core.errors import Refusal

SUFFIXES = (".md", ".markdown")
EXCLUDED = ("auditoria", "auditoría", "node_modules", ".*")


def is_excluded(name: str, exclude: Collection[str] = ()) -> bool:
    """Whether a pattern matches the relative path `name`, or a folder on it at any depth."""
    parts = composed(name).lower().split("/")
    candidates = {*parts, *("/".join(parts[:end]) for end in range(1, len(parts) + 1))}
    patterns = [posixpath.normpath(composed(p)).strip("/").lower() for p in (*EXCLUDED, *exclude)]
    return any(fnmatchcase(candidate, p) for candidate in candidates for p in patterns)


def paths(names: Collection[str]) -> dict[str, str]:
    """Each file's page: its name without the suffix, and `index` for a folder's front page."""
    owners: dict[str, str] = {}
    # A README is the front page only where no index is, so it has to come last.
    for name in sorted(names, key=lambda name: (_stem(name).lower() == "readme", name)):
        path = posixpath.splitext(name)[0]
        front = posixpath.join(posixpath.dirname(name), "index")
        if _stem(name).lower() in ("index", "readme") and front not in owners:
            path = front
        if path in owners:
            raise Refusal(f"{owners[path]} and {name} would be the same page. Rename one of them.")
        owners[path] = name
    return {name: path for path, name in owners.items()}


def label(path: str) -> str:
    name = posixpath.basename(path.removesuffix("/index"))
    words = re.sub(r"[-_]+", " ", re.sub(r"^\d{1,3}[-_. ]+(?=\D)", "", name))
    return "Home" if path == "index" else words[:1].upper() + words[1:]


def composed(text: str) -> str:
    """macOS stores an accent in a file's name apart from its letter, and links do not."""
    return unicodedata.normalize("NFC", text)


def _stem(name: str) -> str:
    return posixpath.splitext(posixpath.basename(name))[0]
