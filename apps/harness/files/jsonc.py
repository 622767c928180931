"""JSON as pi reads it: after a BOM, and in models.json with `//` comments and trailing commas."""

import json
import re
from pathlib import Path
from typing import Any

from apps.core.errors import Refusal

MAX_BYTES = 32 * 2**20
MAX_DEPTH = 100
STRING = r'"(?:[^"\\\n]|\\.)*+"'

_COMMENT = re.compile(rf'{STRING}|"[^\n]*|(//[^\n]*)')
_TRAILING_COMMA = re.compile(rf'{STRING}|"[^\n]*|(,)(?=\s*+[}}\]])')
_STRUCTURE = re.compile(rf'{STRING}|"[^\n]*|([\[{{])|([\]}}])|(NaN|Infinity)')


class BadJson(Refusal):
    def __init__(self, origin: object, line: int, problem: str) -> None:
        super().__init__(
            f"{origin}, line {line}: {problem}. The file was left as it is. Correct that line, "
            "or move the file away to start again."
        )


def read_text(path: Path) -> str | None:
    """The file exactly, with its BOM and line ends, or None if there is none."""
    try:
        with path.open("rb") as file:
            content = file.read(min(path.stat().st_size, MAX_BYTES) + 2**16)
    except FileNotFoundError:
        return None
    if len(content) > MAX_BYTES:
        raise Refusal(
            f"{path} is larger than {MAX_BYTES >> 20} MiB. Check that it is the right file."
        )
    try:
        return content.decode()
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise BadJson(path, line, "this is not UTF-8, so save the file as UTF-8") from None


def loads(text: str, origin: object, *, comments: bool = False) -> Any:
    # Blanks of the same length keep the positions in error messages true.
    plain = " " + text[1:] if text.startswith("\ufeff") else text
    plain = _relaxed(plain) if comments else plain
    try:
        _check_structure(plain)
        return json.loads(plain)
    except json.JSONDecodeError as error:
        raise BadJson(origin, error.lineno, _explain(error, comments)) from None
    except ValueError:
        raise Refusal(f"{origin} holds a number with thousands of digits. Correct it.") from None


def _relaxed(text: str) -> str:
    for pattern in (_COMMENT, _TRAILING_COMMA):
        text = pattern.sub(lambda match: " " * len(match[1]) if match[1] else match[0], text)
    return text


def _check_structure(text: str) -> None:
    """Refuse what Python's parser takes and pi's does not, and what would exhaust the stack."""
    depth = 0
    for match in _STRUCTURE.finditer(text):
        depth += bool(match[1]) - bool(match[2])
        if match[3] or depth > MAX_DEPTH:
            problem = "Not a JSON number" if match[3] else f"Nested more than {MAX_DEPTH} deep"
            raise json.JSONDecodeError(problem, text, match.start())


def _explain(error: json.JSONDecodeError, comments: bool) -> str:
    before, rest = error.doc[: error.pos].rstrip(), error.doc[error.pos :]
    if not error.doc.strip():
        return "the file is empty, which is not JSON"
    if rest.startswith("/*"):
        return "pi does not accept /* */ comments" + (", only //" if comments else "")
    if rest.startswith("//"):
        return "pi accepts comments only in models.json"
    if before.endswith(",") and rest.startswith(("}", "]")):
        return "a comma stands before the closing bracket"
    problem = error.msg.removesuffix(" at")
    return f"{problem[0].lower()}{problem[1:]} at column {error.colno}"
