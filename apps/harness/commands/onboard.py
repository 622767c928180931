"""`pi onboard`, with an option for each question of its dialogue."""

from typing import Annotated

from typer import Option, Typer

from apps.harness import onboarding
from apps.harness.commands.base import Run, command
from apps.harness.commands.dialogue import Dialogue
from apps.harness.commands.providers import Api, KeyEnv, Keyless, KeyStdin, given_key
from apps.harness.onboarding import PRESETS, ROUTES
from apps.harness.usage import budget

app = Typer()


@command(app, "onboard", "onboard --preset ollama --model qwen3:32b --budget 5", asks=True)
def onboard(
    run: Run,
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
