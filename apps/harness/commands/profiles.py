"""`pi profile` and `pi fallback`."""

from typing import Annotated

from typer import Argument, Option, Typer

from apps.core.terminal import warn
from apps.harness.commands.base import Run, command, print_rows, remind_of_extension, subgroup
from apps.harness.files.plan import Plan
from apps.harness.setup import profiles
from apps.harness.turns import fallback

app = Typer()
profile_app = subgroup(app, "profile", "Named chains of models.")
fallback_app = subgroup(app, "fallback", "Moving along the active profile when a model fails.")

Name = Annotated[str, Argument(help="The profile's name.")]


@command(profile_app, "set", "profile set daily acme/large:high ollama/qwen3:32b")
def save(
    run: Run,
    name: Name,
    steps: Annotated[list[str], Argument(metavar="PROVIDER/MODEL[:LEVEL]...")],
    description: Annotated[str | None, Option(help="What it is for.")] = None,
) -> None:
    """Create or replace a profile."""
    plan = Plan()
    profile = profiles.save(name, steps, description)
    for doubt in profiles.doubts(plan, profile):
        warn(doubt)
    run.show(profile, f"Saved {name}. `bulkhead pi profile use {name}` makes it pi's default.")


@command(profile_app, "use", "profile use daily", writes=True)
def use(run: Run, name: Name) -> None:
    """Make a profile's first usable step pi's default, and fall back along the rest."""
    plan = Plan()
    step = profiles.use(plan, name)
    run.commit(plan, step=step)
    remind_of_extension()


@command(profile_app, "list", "profile list")
def listing(run: Run) -> None:
    """List the profiles."""
    found, active = profiles.listing(), fallback.status()["profile"]
    rows = [
        {
            "name": profile["name"],
            "active": profile["name"] == active,
            "chain": " → ".join(map(profiles.written, profile["chain"])),
            "description": profile.get("description"),
        }
        for profile in found
    ]
    run.show(
        {"profiles": found, "active": active},
        (lambda: print_rows(rows)) if rows else "No profiles yet.",
    )


@command(profile_app, "remove", "profile remove daily")
def remove(run: Run, name: Name) -> None:
    """Remove a profile. pi's default stays as it is."""
    profiles.remove(name)
    run.show({"removed": name}, f"Removed {name}.")


@command(fallback_app, "status", "fallback status")
def status(run: Run) -> None:
    """Show the active profile, the failures in a row and the model that was left."""
    now = fallback.status()
    active, failures, previous = now["profile"], now["failures"], now["previous"]
    lines = [f"The active profile is {active}." if active else "No profile is active."]
    lines += [f"Failures in a row of {model}: {count}" for model, count in failures.items()]
    if previous:
        lines.append(f"pi left {fallback.label(previous)}. `bulkhead pi fallback back` returns.")
    run.show(now, "\n".join(lines))


@command(fallback_app, "back", "fallback back", writes=True)
def back(run: Run) -> None:
    """Return to the model that fallback left. A running pi follows at its next prompt."""
    plan = Plan()
    step = profiles.go_back(plan)
    run.commit(plan, step=step)


@command(fallback_app, "off", "fallback off")
def off(run: Run) -> None:
    """Stop falling back. pi's default stays as it is."""
    fallback.turn_off()
    run.show({"profile": None}, "No profile is active.")
