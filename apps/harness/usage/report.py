"""Tokens and cost by day, model, project and session."""

import os
from collections import defaultdict
from collections.abc import Callable
from datetime import date, datetime, tzinfo
from functools import cache
from pathlib import Path
from typing import Any

from apps.core.errors import Refusal
from apps.harness import home
from apps.harness.files import jsonc
from apps.harness.files.schema import MODELS, SETTINGS
from apps.harness.usage import index, prices
from apps.harness.usage.index import LogSummary
from apps.harness.usage.prices import QUARTER, Sums

Row = dict[str, Any]


def report(
    *,
    zone: tzinfo | None = None,
    since: date | None = None,
    until: date | None = None,
    folders: list[Path] | None = None,
    processes: int = 1,
) -> dict[str, Any]:
    """The whole report as plain JSON values. With no zone, days are this machine's.

    More than one process means forking, which a caller that has threads must not ask for.
    """
    warnings: list[str] = []
    known = prices.collect(_peek(MODELS, warnings))
    # A day early, which covers every time zone.
    earliest = ((since or date.min) - date(1970, 1, 2)).total_seconds()
    folders = folders or _session_folders(warnings)
    summaries = index.scan(folders, known, warnings, since=earliest, processes=processes)
    day_of = cache(lambda quarter: datetime.fromtimestamp(quarter * QUARTER, zone).date())
    days, models, projects, sessions = _group(
        summaries, day_of, since or date.min, until or date.max
    )
    warnings += _strange(summaries)
    broken = {path: s.session for path, s in sorted(summaries.items()) if s.session.broken}
    return {
        "totals": _row([sums for group in days.values() for sums in group]),
        "days": [{"date": day.isoformat(), **_row(days[day])} for day in sorted(days)],
        "models": _ranked(
            [{"provider": p or None, "model": m or None, **_row(g)} for (p, m), g in models.items()]
        ),
        "projects": _ranked([{"project": p or None, **_row(g)} for p, g in projects.items()]),
        "sessions": _ranked(
            [_session(path, summaries[path]) | _row(g) for path, g in sessions.items()]
        ),
        "files": len(summaries),
        "broken_lines": sum(session.broken for session in broken.values()),
        "broken": [
            {"file": _text(path), "count": session.broken, "lines": session.broken_lines}
            for path, session in broken.items()
        ],
        "warnings": [_text(warning) for warning in warnings],
    }


def _group(
    summaries: dict[str, LogSummary], day_of: Callable[[int], date], since: date, until: date
) -> list[dict[Any, list[Sums]]]:
    groups: list[dict[Any, list[Sums]]] = [defaultdict(list) for _ in range(4)]
    days, models, projects, sessions = groups
    for path, summary in sorted(summaries.items()):
        for quarter, provider, model, sums in summary.tally:
            if since <= (day := day_of(quarter)) <= until:
                days[day].append(sums)
                models[provider, model].append(sums)
                projects[summary.session.project].append(sums)
                sessions[path].append(sums)
    return groups


def _strange(summaries: dict[str, LogSummary]) -> list[str]:
    counts = {path: s.session.strange for path, s in summaries.items() if s.session.strange}
    if not counts:
        return []
    total = sum(counts.values())
    return [f"Entries of an unknown kind whose usage is not counted: {total:,}. See {min(counts)}."]


def _row(group: list[Sums]) -> Row:
    totals = [sum(column) for column in zip(*group, strict=True)] or [0] * 7
    row = dict(
        zip(("records", "input", "output", "cache_read", "cache_write"), totals, strict=False)
    )
    cost, unpriced = totals[5:]
    return row | {"cost": None if unpriced and not cost else round(cost, 9), "unpriced": unpriced}


def _ranked(rows: list[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: (-(row["cost"] or 0), -row["input"] - row["output"]))


def _session(path: str, summary: LogSummary) -> Row:
    name = summary.session.id or _text(Path(path).stem)
    return {"session": name, "project": summary.session.project or None, "file": _text(path)}


def _session_folders(warnings: list[str]) -> list[Path]:
    named = [
        os.environ.get("PI_CODING_AGENT_SESSION_DIR"),
        _peek(SETTINGS, warnings).get("sessionDir"),
    ]
    others = [home.expand(name).absolute() for name in named if name and isinstance(name, str)]
    return [home.agent_dir() / "sessions", *others]


def _peek(name: str, warnings: list[str]) -> dict[str, Any]:
    """Recorded usage is still worth reporting while one of pi's files is broken."""
    path = home.agent_dir() / name
    try:
        value = jsonc.loads(jsonc.read_text(path) or "{}", path, comments=name == MODELS)
    except (Refusal, OSError) as error:
        lost = "Its prices are" if name == MODELS else "Its sessionDir is"
        warnings.append(f"{error} {lost} not used.")
        return {}
    return value if isinstance(value, dict) else {}


def _text(path: str) -> str:
    return path.encode(errors="replace").decode()
