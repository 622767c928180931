"""`pi onboard`. A question that an option or an earlier run has answered is not asked."""

import sys
from collections.abc import Collection
from dataclasses import dataclass
from typing import Annotated

import typer
from typer import Option, Typer

from apps.core.errors import Refusal
from apps.core.terminal import printable, warn
from apps.harness import onboarding
from apps.harness.commands.base import Invocation, NotConfirmed, command, summary
from apps.harness.commands.providers import Api, KeyEnv, Keyless, KeyStdin, given_key
from apps.harness.files import credentials
from apps.harness.files.edits import ConfigEdit
from apps.harness.network import discovery
from apps.harness.onboarding import PRESETS, ROUTES
from apps.harness.setup import builtin, defaults, keys, packages
from apps.harness.turns import autopilot
from apps.harness.usage import budget

app = Typer()


@command(app, "onboard", "onboard --preset ollama --model qwen3:32b --budget 5", asks=True)
def onboard(
    run: Invocation,
    route: Annotated[str | None, Option(help=", ".join(ROUTES))] = None,
    preset: Annotated[str | None, Option(help=", ".join(PRESETS))] = None,
    name: Annotated[str | None, Option(help="The provider's name, if not the preset's.")] = None,
    url: Annotated[str | None, Option(help="The base URL, if not the preset's.")] = None,
    api: Api = None,
    model: Annotated[str | None, Option(help="The model's id.")] = None,
    key_stdin: KeyStdin = False,
    key_env: KeyEnv = None,
    keyless: Keyless = False,
    pilot: Annotated[bool | None, Option("--autopilot/--no-autopilot")] = None,
    cap: Annotated[str | None, Option("--budget", help="Dollars a day.")] = None,
    defer: Annotated[str | None, Option(metavar="REASON", help="Put it off.")] = None,
    restart: Annotated[bool, Option("--restart", help="Forget the earlier answers.")] = False,
    status: Annotated[bool, Option("--status", help="Only show how far it has come.")] = False,
) -> None:
    """Go from nothing to a working model. Run it again to resume."""
    options = {
        "route": route,
        "preset": preset,
        "name": name,
        "url": url,
        "api": api,
        "model": model,
    }
    given = {question: answer for question, answer in options.items() if answer}
    unfinished = onboarding.status()["status"] != "completed"
    news = (given, key_stdin, key_env, keyless, cap, pilot is not None, restart)
    if defer is not None:
        onboarding.mark("deferred", defer)
    elif not status and (unfinished or any(news)):
        amount = budget.dollars(cap) if cap else None
        key = given_key(key_stdin, key_env, keyless)
        Dialogue(run, onboarding.resume(given, restart=restart)).hold(key, pilot, amount)
    now = onboarding.status()
    run.show(now, f"Onboarding is {now['status'].replace('_', ' ')}. {now['reason'] or ''}".strip())


LISTED = 30


class Unanswered(Refusal):
    """Nobody could be asked. That leaves onboarding in progress, not blocked."""


@dataclass
class Dialogue:
    run: Invocation
    answers: dict[str, str]

    def hold(self, key: str | None, pilot: bool | None, cap: float | None) -> None:
        onboarding.mark("in_progress")
        try:
            if key or "write" not in onboarding.status()["completed_steps"]:
                self._connect(key)
            self._extras(pilot, cap)
        except (typer.Abort, KeyboardInterrupt):
            onboarding.mark("deferred", "The user stopped before the end.")
            raise Refusal("Onboarding is deferred. `bulkhead pi onboard` resumes it.") from None
        except NotConfirmed as refusal:
            onboarding.mark("deferred", "The diff was not confirmed.")
            raise Refusal(f"{refusal} `bulkhead pi onboard` resumes here.") from None
        except Unanswered:
            raise
        except Refusal as refusal:
            onboarding.mark("blocked", credentials.redact(str(refusal)))
            raise Refusal(
                f"{refusal} When that is put right, `bulkhead pi onboard` resumes."
            ) from None
        onboarding.mark("completed")

    def _connect(self, key: str | None) -> None:
        route = self._choice("route", "Where does the model run?", ROUTES)
        onboarding.advance("route", route=route)
        preset = self._choice(
            "preset", "Which one?", [p for p in PRESETS if PRESETS[p].route == route]
        )
        plan, provider = ConfigEdit(), self.answers.get("name", preset)
        url = self.answers.get("url")
        if provider not in (*plan.providers, *builtin.PROVIDERS):
            url = self._text("url", "Base URL", PRESETS[preset].url)
        onboarding.place_provider(plan, provider, url, self.answers.get("api"))
        onboarding.advance("preset", **self.answers)
        if key is None and defaults.lacks_key(plan, provider):
            key = keys.PLACEHOLDER if route == "local" else self._key()
        if key:
            keys.store(plan, provider, key)
        offered = {} if "model" in self.answers else discovery.offered(plan, provider)
        model = self._model(provider, list(offered))
        result = onboarding.try_model(plan, provider, model, offered.get(model, {}))
        warn(f"{provider}/{model} answered in {result.latency_ms} ms.")
        onboarding.advance("probe", model=model)
        self._write(plan)
        onboarding.advance("write")

    def _extras(self, pilot: bool | None, cap: float | None) -> None:
        done = onboarding.status()["completed_steps"]
        if pilot is None and self._can_ask and "autopilot" not in done:
            pilot = typer.confirm("Give each turn the context of a pack that fits?", err=True)
        if pilot is not None:
            autopilot.switch(pilot)
        onboarding.advance("autopilot")
        if cap is None and self._can_ask and "budget" not in done:
            amount = typer.prompt("Daily budget in dollars", "none", err=True)
            cap = None if amount == "none" else budget.dollars(amount)
        if cap:
            budget.set_cap(cap)
        onboarding.advance("budget")
        if autopilot.status()["enabled"] or budget.cap():
            packages.install_extension(plan := ConfigEdit())
            self._write(plan)

    def _write(self, plan: ConfigEdit) -> None:
        outcome = self.run.write(plan.changes(), plan.warnings)
        if outcome["changed"]:
            warn(summary(outcome))

    @property
    def _can_ask(self) -> bool:
        return sys.stdin.isatty() and not self.run.yes

    def _key(self) -> str | None:
        if not sys.stdin.isatty():
            raise Unanswered("It needs a key. Pass --key-stdin, --key-env VARIABLE or --keyless.")
        return given_key(True, None)

    def _model(self, provider: str, offered: list[str]) -> str:
        if "model" not in self.answers:
            if not offered:
                raise Refusal(f"{provider} has no models. Load one there, or pass --model.")
            more = f" and {len(offered) - LISTED} more" if len(offered) > LISTED else ""
            warn(f"{provider} offers {', '.join(offered[:LISTED])}{more}.")
        return self._text("model", "Model", offered[0] if len(offered) == 1 else "")

    def _choice(self, name: str, question: str, choices: Collection[str]) -> str:
        while (answer := self._text(name, f"{question} ({', '.join(choices)})")) not in choices:
            del self.answers[name]
            warn(f"{answer} is not one of them.")
        return answer

    def _text(self, name: str, question: str, usual: str = "") -> str:
        if name not in self.answers and sys.stdin.isatty() and not (usual and self.run.yes):
            answer = typer.prompt(printable(question), printable(usual) or None, err=True)
            self.answers[name] = answer.strip()
        if not self.answers.setdefault(name, usual):
            raise Unanswered(f"{question}: there is no terminal to ask on, so pass --{name}.")
        return self.answers[name]
