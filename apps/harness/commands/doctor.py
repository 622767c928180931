"""`pi doctor` and `pi health`."""

from typing import Annotated, Any

from typer import Argument, Exit, Option, Typer

from apps.core.terminal import printable, warn
from apps.harness import doctor, health
from apps.harness.commands.base import Invocation, command, print_rows, summary
from apps.harness.doctor import Checkup
from apps.harness.files.edits import ConfigEdit

app = Typer()


@command(app, "doctor", "doctor --offline --fix", writes=True)
def examine(
    run: Invocation,
    offline: Annotated[bool, Option("--offline", help="Do not call the providers.")] = False,
    fix: Annotated[bool, Option("--fix", help="Offer the fixes that need no guess.")] = False,
    timeout: Annotated[float, Option(min=0.1, max=600, help="Seconds for each request.")] = 20,
) -> None:
    """Check pi's files and probe each provider.

    It finds what makes pi reject or misuse its configuration, and exits 1 on an error.
    """
    plan = ConfigEdit()
    result = doctor.examine(plan, probe_timeout=None if offline else timeout)
    outcome: dict[str, Any] | None = None
    if fix:
        result.fix()
        outcome = run.write(plan.changes(), plan.warnings)
        if outcome["changed"]:
            result = result.after_fixing(ConfigEdit())
    findings = [
        {"level": f.level, "file": f.file, "message": f.message, "fixable": f.fix is not None}
        for f in result.findings
    ]
    document = {"ok": result.ok, "findings": findings, "probes": result.probes, "fix": outcome}
    run.show(document, lambda: _print(result, outcome))
    raise Exit(0 if result.ok else 1)


@command(app, "health", "health ollama --limit 50")
def history(
    run: Invocation,
    provider: Annotated[str | None, Argument()] = None,
    limit: Annotated[int, Option(min=1, help="How many probes to list.")] = 20,
) -> None:
    """Show the history of the doctor's probes."""
    readings = health.history(provider)
    standings, latest = health.by_provider(readings), readings[-limit:]

    def draw() -> None:
        print_rows(
            [
                {
                    "provider": s.provider,
                    "answered": f"{s.succeeded} of {s.probes}",
                    "median_ms": s.median_latency_ms,
                }
                for s in standings
            ]
        )
        print()
        print_rows(
            [
                {
                    "at": r.at,
                    "provider": r.provider,
                    "ms": r.latency_ms,
                    "result": "ok" if r.ok else r.error or "failed",
                }
                for r in latest
            ]
        )

    run.show(
        {"providers": standings, "probes": latest},
        draw if readings else "No probes yet. Run `bulkhead pi doctor`.",
    )
    if broken := health.broken_lines():
        warn(f"Lines of health.jsonl that are not probes, and were skipped: {broken:,}.")


def _print(result: Checkup, outcome: dict[str, Any] | None) -> None:
    lines = [summary(outcome)] if outcome else []
    for probe in result.probes:
        if probe.ok:
            name = "/".join(filter(None, [probe.provider, probe.model]))
            lines.append(f"ok       {name} answered in {probe.latency_ms} ms")
    lines += [
        f"{f.level:8} {f.file}: {f.message}{' [fixable]' * bool(f.fix)}" for f in result.findings
    ]
    if any(finding.fix for finding in result.findings):
        lines.append(
            "`bulkhead pi doctor --fix` shows the fixes as a diff and asks before it writes."
        )
    print(printable("\n".join(lines if result.findings else [*lines, "No problems found."])))
