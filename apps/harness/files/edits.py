"""A set of edits to pi's files. Nothing is written until its changes are applied."""

from collections import Counter
from typing import Any

from apps.core.errors import Refusal
from apps.harness.files import json_edit, schema, state, validation
from apps.harness.files.documents import ConfigFile, FileChange
from apps.harness.files.schema import AUTH, MODELS, SETTINGS
from apps.harness.files.validation import Object, list_of, map_of, record

# Less than this, and an edit would not know where to go. Other faults leave a file editable.
_SHARED = {"baseUrl": str, "api": str, "headers": dict[str, str], "compat": Object}
_Provider = record(
    **_SHARED,
    apiKey=str,
    models=list_of(record(**_SHARED, id=str, cost=Object)),
    modelOverrides=map_of(record(cost=Object, headers=dict[str, str])),
)
_EDITABLE = {
    MODELS: record(providers=map_of(_Provider)),
    AUTH: map_of(record(key=str, env=dict[str, str])),
    SETTINGS: record(**schema.EDITED_SETTINGS, modelThinkingLevels=Object | None),
} | {
    name: record(**{key: inner | None for key, inner in kind.__annotations__.items()})
    for name, kind in state.TYPES.items()
}


class ConfigEdit:
    """Reads each file when it is first needed. Callers edit the values in place."""

    def __init__(self) -> None:
        self.warnings: list[str] = []
        self._documents: dict[str, ConfigFile] = {}
        self._checked: set[str] = set()
        self._tightened: set[str] = set()

    def document(self, name: str) -> ConfigFile:
        if name not in self._documents:
            self._documents[name] = ConfigFile(name)
        return self._documents[name]

    def value(self, name: str) -> dict[str, Any]:
        document = self.document(name)
        if name not in self._checked:
            validation.require(document.value, _EDITABLE[name], document.path)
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

    def changes(self) -> list[FileChange]:
        changes = []
        for name, document in self._documents.items():
            if name in self._tightened or not json_edit.same(document.original, document.value):
                self._check(document)
                changes.append(FileChange.of(document, document.edited_text()))
        return changes

    def _check(self, document: ConfigFile) -> None:
        """Refuse to add a fault. Those that were there are counted apart from list positions."""
        faults = document.faults(document.value)
        known = Counter(_kind(*fault) for fault in document.faults(document.original))
        added = Counter(_kind(*fault) for fault in faults) - known
        for at, problem in faults:
            if _kind(at, problem) in added:
                raise Refusal(
                    f"pi would reject {document.name}: {validation.dotted(at)} {problem}."
                )
        if faults:
            self.warnings.append(
                f"{document.name} has a fault that pi rejects: {validation.dotted(faults[0][0])} "
                f"{faults[0][1]}. Run `bulkhead pi doctor --fix`."
            )


def _kind(at: validation.Location, problem: str) -> tuple[str, ...]:
    return (*(step for step in at if isinstance(step, str)), problem)
