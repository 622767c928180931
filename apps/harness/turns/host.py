"""The process behind the extension: a line of JSON in, a line of JSON out, until pi closes it."""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from apps.core.errors import Refusal
from apps.harness import home
from apps.harness.files import state
from apps.harness.turns import autopilot, fallback, memory, packs, persona
from apps.harness.turns.fallback import Step

Reply = dict[str, Any]
T = TypeVar("T")
EVENTS = ("start", "input", "prompt", "result", "switched", "selected", "back", "budget")


class Conversation:
    def __init__(self) -> None:
        self._notices: list[dict[str, str]] = []
        self._told: set[str] = set()
        self._memory: str | None = None
        self._thinking_pack: str | None = None
        self._left: list[Step] = []

    def answer(self, event: str, request: dict[str, Any]) -> Reply:
        reply = self._safely(lambda: getattr(self, event)(request)) if event in EVENTS else None
        notices, self._notices = self._notices, []
        return (reply or {}) | {"notices": notices}

    def start(self, request: dict[str, Any]) -> None:
        if home.has_interrupted_write():
            from apps.harness.files import transaction  # Most sessions never need it.

            if note := transaction.recover():
                self._notify("warning", note)

    def input(self, request: dict[str, Any]) -> None:
        note = memory.requested_note(request["text"])
        # An installation's agent has a memory of its own, which its AGENTS.md tells it to use.
        if note is None or os.environ.get("BULKHEAD_AS") == "agent":
            return
        store = memory.Memory(Path(request["cwd"]))
        try:
            store.add(note)
        except Refusal as refusal:
            self._notify("warning", str(refusal))
        else:
            self._notify("info", f"Remembered in {store.path}.")

    def prompt(self, request: dict[str, Any]) -> Reply:
        cwd = Path(request["cwd"])
        if self._memory is None:
            # Read once: a system prompt that changes throws away the provider's cache.
            self._memory = self._safely(memory.Memory(cwd).recall) or ""
        context, thinking = self._safely(lambda: self._pack(request["text"], cwd)) or ("", None)
        sections = {
            "persona": self._safely(lambda: persona.VOICES[persona.current()]),
            "project_memory": self._memory,
            "pack": context,
        }
        return {
            "sections": {name: text for name, text in sections.items() if text},
            "thinking": thinking,
            "steps": self._safely(lambda: self._steps(request.get("model"))),
        }

    def result(self, request: dict[str, Any]) -> Reply:
        model, ok = request["model"], request["ok"]
        self._safely(lambda: fallback.record(model, ok))
        steps = None if ok else self._safely(lambda: self._steps(model))
        return {"steps": steps, "checkBudget": self._has_budget()}

    def switched(self, request: dict[str, Any]) -> None:
        """pi tried the steps in order, and took `to`, or found none that it could use."""
        left, taken = request.get("from"), request.get("to")
        self._thinking_pack = None
        if not taken:
            instead = f" to replace {fallback.label(left)}" if left else ""
            self._tell_once(f"The profile has no usable step{instead}.")
            return
        name, earlier = fallback.label(taken), [*map(fallback.label, self._left)]
        if name in earlier or request.get("back") or not left:
            del self._left[earlier.index(name) if name in earlier else 0 :]
            self._notify("info", f"Back on {name}.")
        else:
            self._left.append(left)
            fallback.remember(left)
            self._notify(
                "warning",
                f"{fallback.label(left)} failed twice in a row, so pi now uses {name}. "
                "/fallback-back returns.",
            )

    def selected(self, request: dict[str, Any]) -> None:
        """A model that the user picks by hand gets a fresh start."""
        self._left.clear()
        fallback.record(request["model"], ok=True)

    def back(self, request: dict[str, Any]) -> Reply:
        self._told.clear()
        with state.editing("fallback.json") as standing:
            return {"steps": [fallback.forgive_previous(standing)]}

    def budget(self, request: dict[str, Any]) -> None:
        from apps.harness.usage import budget  # Only the budget's own process pays for this.

        if notice := budget.take_notice():
            self._notify("error" if notice.level == "critical" else "warning", notice.message)

    def _steps(self, model: Step | None) -> list[Step] | None:
        """The models to try in place of `model`, if it should be left."""
        for earlier in filter(fallback.is_forgiven, self._left):
            return [fallback.step_of(earlier, state.read("fallback.json"))]
        return fallback.steps_after(model) if model and fallback.has_failed(model) else None

    def _pack(self, text: str, cwd: Path) -> tuple[str, str | None]:
        settings = autopilot.status()
        if not settings["enabled"]:
            return "", None
        found, problems = packs.discover(cwd)
        for problem in problems:
            self._tell_once(problem)
        if not (chosen := autopilot.best(autopilot.rank(text, cwd, found.values()))):
            return "", None
        autopilot.remember(chosen)
        pack, thinking = chosen.pack, None
        # Only when the pack changes, so that a level which the user sets afterwards stays.
        if settings["routing"] == autopilot.WITH_THINKING and pack.id != self._thinking_pack:
            self._thinking_pack, thinking = pack.id, pack.thinking
        return pack.context(), thinking

    def _has_budget(self) -> bool:
        return bool(self._safely(lambda: state.read("budget.json").get("dailyMaxUsd")))

    def _safely(self, work: Callable[[], T]) -> T | None:
        """One broken file must not take the other features with it."""
        try:
            return work()
        except (Refusal, OSError) as problem:
            self._tell_once(str(problem))
            return None

    def _tell_once(self, text: str) -> None:
        if text not in self._told:
            self._told.add(text)
            self._notify("warning", text)

    def _notify(self, level: str, text: str) -> None:
        self._notices.append({"level": level, "text": text})


def serve() -> None:
    conversation = Conversation()
    for line in sys.stdin.buffer:
        request = json.loads(line)
        print(json.dumps(conversation.answer(request["event"], request)), flush=True)


if __name__ == "__main__":
    serve()
