"""Code as its reviewer sees it."""

import ast
import re
from collections.abc import Mapping

from apps.core.errors import Refusal
from apps.publishing.diffs import MAX_ALIGNED, TextDiff, aligned

#: They hide text, or show it in another order than the computer reads it in.
_DECEPTIVE = re.compile(
    "[\0-\x08\x0b-\x1f\x7f-\x9f\u200b\u2028-\u202e\u2066-\u2069\U000e0000-\U000e007f]"
)
#: Python would read the file in that encoding, and the review shows it as UTF-8.
_OTHER_ENCODING = re.compile(r"\A(?:.*\n)?[ \t]*#.*?coding[:=][ \t]*+(?!utf-?8\b)[-\w.]+", re.I)


def differences(old: Mapping[str, str], new: Mapping[str, str]) -> list[TextDiff]:
    """Every line that differs, however many: nobody should approve code that was cut short."""
    return [
        TextDiff(_title(name, old, new), _lines(old.get(name, ""), new.get(name, "")), 0)
        for name in sorted({*old, *new})
        if old.get(name) != new.get(name)
    ]


def as_text(found: list[TextDiff]) -> str:
    parts = ("\n".join([f"=== {each.name}", *each.lines]) for each in found)
    return "\n\n".join(parts) or "The code is the same as before."


def findings(texts: Mapping[str, str]) -> list[str]:
    found = []
    for name, text in texts.items():
        if match := _DECEPTIVE.search(text):
            line = text.count("\n", 0, match.start()) + 1
            found.append(f"Line {line} of {name} has the hidden character U+{ord(match[0]):04X}.")
        if name.endswith(".py") and _OTHER_ENCODING.match(text):
            found.append(f"{name} declares another encoding than UTF-8, which can disguise code.")
    return found


def require_python(texts: Mapping[str, str]) -> None:
    """Parsing runs nothing, and spares an admin a review that could only fail."""
    for path, text in texts.items():
        try:
            if path.endswith(".py"):
                ast.parse(text.removeprefix("\ufeff"), path)
        except SyntaxError as error:
            raise Refusal(f"{path}, line {error.lineno}: {error.msg}.") from None
        except (RecursionError, MemoryError):
            raise Refusal(f"{path} is nested too deeply to be read.") from None


def _title(name: str, old: Mapping[str, str], new: Mapping[str, str]) -> str:
    return name + (" (new)" if name not in old else " (removed)" if name not in new else "")


def _lines(old: str, new: str) -> list[str]:
    before, after = old.splitlines(), new.splitlines()
    if max(len(before), len(after)) > MAX_ALIGNED:
        return [*(f"-{line}" for line in before), *(f"+{line}" for line in after)]
    return list(aligned(before, after, context=3))
