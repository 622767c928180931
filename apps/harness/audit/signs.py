"""What to look for in a package's code. A match is a place to read, not a verdict."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

PER_FILE = 3
_LOADS = r"""(?:require\s{0,9}\(|import\s{0,9}\(|from|import)\s{0,9}["'`](?:node:)?"""
_PATTERNS = {
    "eval": rf"""(?<![\w$])eval\s{{0,9}}[()]|(?<![\w$])Function\s{{0,9}}\(|["'`]eval["'`]\]"""
    rf"""|\brunIn(?:This|New)?Context\b|{_LOADS}vm["'`]""",
    "process": r"child_process|(?<![\w$.])(?:exec|spawn|execFile)(?:Sync)?\s{0,9}\("
    r"|\b(?:pi\.exec|Bun\.spawn|Deno\.Command|execSync|spawnSync|subprocess\.|os\.system)"
    rf"""|{_LOADS}(?:execa|cross-spawn|shelljs|zx)["'`]""",
    "credentials": r"(?<![\w)\]?])\.(?:ssh|aws|npmrc|netrc|gnupg|kube|pgpass|git-credentials)\b"
    r"""|\bid_(?:rsa|ed25519|ecdsa)\b|\b(?:auth|models)\.json|\.docker/config|\.config/g(?:cloud|h)\b"""
    r"""|/etc/(?:passwd|shadow)|["'`/]\.env["'`]|\bsonar\.env|find-generic-password"""
    r"""|\benv(?:\.|\[["'`])\w{0,60}(?:KEY|TOKEN|SECRET|PASSWORD)|stringify\(process\.env\)""",
    "network": r"(?<![\w$])fetch\s{0,9}\(|\b(?:XMLHttpRequest|WebSocket|sendBeacon)\b"
    r"|\bhttps?\.(?:get|request)\s{0,9}\(|\b(?:curl|wget) |/dev/tcp/"
    rf"""|{_LOADS}(?:https?|http2|net|tls|dgram|dns|undici|axios|got|node-fetch|ws)["'`/]""",
}
_SIGNS = {kind: re.compile(pattern) for kind, pattern in _PATTERNS.items()}
_COMPUTED_IMPORT = re.compile(
    r"""(?<![\w$.])(?:require|import)\((?!\s{0,99}(?:"[^"\n]{0,300}"|'[^'\n]{0,300}')\s{0,99}[),])"""
)
_OBFUSCATED = re.compile(r"\b_0x[0-9a-f]{4}|(?:\\x[0-9a-f]{2}){24}")


@dataclass(frozen=True)
class Sign:
    kind: str
    file: str
    line: int | None
    excerpt: str


def search(file: str, text: str) -> Iterator[Sign]:
    """The first few lines of each kind."""
    for kind, pattern in _SIGNS.items():
        position = 0
        for _ in range(PER_FILE):
            if not (match := pattern.search(text, position)):
                break
            start = max(text.rfind("\n", 0, match.start()) + 1, match.start() - 60)
            position = text.find("\n", match.end()) + 1 or len(text)
            excerpt = text[start : min(position, match.end() + 80)].strip()
            yield Sign(kind, file, text.count("\n", 0, match.start()) + 1, excerpt)


def blind_spot(text: str) -> str | None:
    """Why searching this code can't tell what it does, if it can't."""
    if _OBFUSCATED.search(text):
        return "is obfuscated"
    return "loads a module whose name is computed" if _COMPUTED_IMPORT.search(text) else None
