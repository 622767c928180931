"""Whether each file parses, has the shape that pi demands, and is closed to other users."""

from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial, reduce
from operator import getitem
from typing import Any

from apps.core.errors import Refusal
from apps.harness import shapes
from apps.harness.doctor.findings import ERROR, WARNING, Finding
from apps.harness.files import changes, syntax
from apps.harness.files.documents import Document
from apps.harness.files.plan import Plan
from apps.harness.files.schema import MODELS


def examine(plan: Plan, name: str) -> Iterator[Finding]:
    try:
        document = plan.document(name)
    except Refusal as refusal:
        yield Finding(ERROR, name, str(refusal))
    except OSError as error:
        yield Finding(ERROR, name, f"{error.filename} can't be read: {error.strerror}.")
    else:
        if document.text is not None:
            yield from _shape(document, document.text or "{}")
            yield from _permissions(plan, document)


def _shape(document: Document, text: str) -> Iterator[Finding]:
    nodes = dict(syntax.walk(syntax.parse(text)))

    def place(at: shapes.Location) -> str:
        line = text.count("\n", 0, (nodes.get(at) or nodes[at[:-1]]).start) + 1
        return f"Line {line}: {shapes.dotted(at)}"

    effect = ", so pi hides every custom provider" if document.name == MODELS else ""
    for at, problem in document.faults(document.value):
        fix, remedy = _repair(document, at, problem)
        yield Finding(ERROR, document.name, f"{place(at)} {problem}{effect}. {remedy}", fix)
    for at, node in nodes.items():
        for key, count in Counter(item.key for item in node.items).items():
            if count > 1:
                message = (
                    f"{place((*at, key))} is written {count} times, and pi reads only the last."
                )
                yield Finding(WARNING, document.name, message)


def _repair(
    document: Document, at: shapes.Location, problem: str
) -> tuple[Callable[[], object] | None, str]:
    parent: Any = reduce(getitem, at[:-1], document.value)  # type: ignore[arg-type]
    missing = problem == shapes.MISSING
    match at:
        case ("providers",) if missing:
            return partial(parent.update, providers={}), "Add it."
        case (*_, "cacheRead" | "cacheWrite" as price) if parent.get(price) is None:
            if shapes.NUMBER.holds(parent.get("input")):
                return partial(parent.update, {price: parent["input"]}), "Give it the input price."
        case ("providers", provider, "models", int(), "id") if not parent.get("id"):
            siblings = document.value["providers"][provider]["models"]
            return partial(siblings.remove, parent), "Give the model an id, or remove it."
        case (*_, str(key)) if not missing and parent[key] in ("", None):
            if key != "providers" and "cost" not in at[:-1]:
                return partial(parent.pop, key), "Remove it."
        case (*_, "contextWindow" | "maxTokens" as key) if str(parent[key]).isdecimal():
            if size := int(parent[key]):
                return partial(parent.update, {key: size}), "Write it without quotes."
    return None, "Correct it in the file."


def _permissions(plan: Plan, document: Document) -> Iterator[Finding]:
    mode = document.mode or 0
    if mode & 0o077 and changes.must_be_private(document.name, document.text):
        message = f"It holds keys, and its permissions ({mode:04o}) let others in. Make it 0600."
        yield Finding(WARNING, document.name, message, partial(plan.tighten, document.name))
    elif mode & 0o002:
        message = f"Any user may change it (permissions {mode:04o}). Run `chmod o-w` on it."
        yield Finding(WARNING, document.name, message)
