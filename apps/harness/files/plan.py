"""A set of edits to pi's files. Nothing is written until its changes are applied."""

from collections import Counter
from typing import Any

from apps.core.errors import Refusal
from apps.harness import shapes, state
from apps.harness.files import schema, splice
from apps.harness.files.changes import Change
from apps.harness.files.documents import Document
from apps.harness.files.schema import AUTH, MODELS, SETTINGS

# Less than this, and an edit would not know where to go. Other faults leave a file editable.
_EDITABLE: dict[str, Any] = {
    MODELS: {
        "providers": {
            "*": {
                "models": [
                    {
                        "id": shapes.TEXT,
                        "baseUrl": shapes.TEXT,
                        "api": shapes.TEXT,
                        "headers": {"*": shapes.TEXT},
                        "compat": {},
                        "cost": {},
                    }
                ],
                "modelOverrides": {"*": {"cost": {}, "headers": {"*": shapes.TEXT}}},
                "headers": {"*": shapes.TEXT},
                "compat": {},
                **dict.fromkeys(("baseUrl", "api", "apiKey"), shapes.TEXT),
            }
        }
    },
    AUTH: {"*": {"key": shapes.TEXT, "env": {"*": shapes.TEXT}}},
    SETTINGS: {
        **{
            key: schema.SHAPES[SETTINGS][key]
            for key in ("packages", "defaultProvider", "defaultModel", "enabledModels")
        },
        "modelThinkingLevels": shapes.Nullable({}),
    },
    **{
        name: {key: shapes.Nullable(inner) for key, inner in shape.items()}
        for name, shape in state.SHAPES.items()
    },
}


class Plan:
    """Reads each file when it is first needed. Callers edit the values in place."""

    def __init__(self) -> None:
        self.warnings: list[str] = []
        self._documents: dict[str, Document] = {}
        self._checked: set[str] = set()
        self._tightened: set[str] = set()

    def document(self, name: str) -> Document:
        if name not in self._documents:
            self._documents[name] = Document(name)
        return self._documents[name]

    def value(self, name: str) -> dict[str, Any]:
        document = self.document(name)
        if name not in self._checked:
            shapes.require(document.value, _EDITABLE[name], document.path)
            self._checked.add(name)
        return document.value

    @property
    def providers(self) -> dict[str, dict[str, Any]]:
        """The providers in models.json. To add one, use `provider_entry`."""
        providers: dict[str, dict[str, Any]] = self.value(MODELS).get("providers", {})
        return providers

    def provider_entry(self, name: str) -> dict[str, Any]:
        entry: dict[str, Any] = self.value(MODELS).setdefault("providers", {}).setdefault(name, {})
        return entry

    @property
    def auth(self) -> dict[str, dict[str, Any]]:
        return self.value(AUTH)

    @property
    def settings(self) -> dict[str, Any]:
        return self.value(SETTINGS)

    def tighten(self, name: str) -> None:
        """Give the file the permissions that it should have, even if its text stays."""
        self._tightened.add(name)

    def changes(self) -> list[Change]:
        changes = []
        for name, document in self._documents.items():
            if name in self._tightened or not splice.same(document.original, document.value):
                self._check(document)
                changes.append(Change.of(document, document.edited_text()))
        return changes

    def _check(self, document: Document) -> None:
        """Refuse to add a fault. Those that were there are counted apart from list positions."""
        faults = document.faults(document.value)
        known = Counter(_kind(*fault) for fault in document.faults(document.original))
        added = Counter(_kind(*fault) for fault in faults) - known
        for at, problem in faults:
            if _kind(at, problem) in added:
                raise Refusal(f"pi would reject {document.name}: {shapes.dotted(at)} {problem}.")
        if faults:
            self.warnings.append(
                f"{document.name} has a fault that pi rejects: {shapes.dotted(faults[0][0])} "
                f"{faults[0][1]}. Run `bulkhead pi doctor --fix`."
            )


def _kind(at: shapes.Location, problem: str) -> tuple[str, ...]:
    return (*(step for step in at if isinstance(step, str)), problem)
