"""A usage report, drawn for a terminal."""

from collections.abc import Iterator
from typing import Any

VIEWS = {"day": "days", "model": "models", "project": "projects", "session": "sessions"}
OVERVIEW_ROWS = {"day": 14, "model": 8, "project": 8, "session": 5}
_BAR_WIDTH = 12
_COUNTS = ("records", "input", "output", "cache_read", "cache_write")

Row = dict[str, Any]


def draw(report: dict[str, Any], views: list[str]) -> None:
    """With no `views`, an overview: the latest days and the top of the other tables."""
    if not report["totals"]["records"]:
        print("No usage was found in pi's session logs.")
        return
    for view in views or VIEWS:
        rows = everything = report[VIEWS[view]]
        if not views:
            rows = rows[-OVERVIEW_ROWS[view] :] if view == "day" else rows[: OVERVIEW_ROWS[view]]
        _table(view, rows)
        if len(rows) < len(everything):
            print(f"{len(everything) - len(rows):,} more with --by {view}")
        print()
    totals = report["totals"]
    counts = ", ".join(f"{totals[key]:,} {key.replace('_', ' ')}" for key in _COUNTS)
    print(f"Total: {counts}. Cost: {_cost(totals)}")


def caveats(report: dict[str, Any]) -> Iterator[str]:
    yield from report["warnings"]
    if unpriced := report["totals"]["unpriced"]:
        yield f"Records with no known price: {unpriced:,}. `bulkhead pi model set` sets prices."
    if report["broken"]:
        first = report["broken"][0]
        place = f"{first['file']}, line {first['lines'][0]}"
        yield f"Broken lines skipped: {report['broken_lines']:,}. The first is at {place}."


def money(dollars: float) -> str:
    if 0 < dollars < 0.0001:
        return "< $0.0001"
    return f"${dollars:.4f}" if 0 < dollars < 0.1 else f"${dollars:,.2f}"


def _table(view: str, rows: list[Row]) -> None:
    from apps.core.terminal import printable  # The budget's process draws nothing.

    by_cost = any(row["cost"] for row in rows)
    sizes = [
        (row["cost"] or 0) if by_cost else sum(row[key] for key in _COUNTS[1:]) for row in rows
    ]
    largest = max(sizes) or 1
    lines = [[view.capitalize(), *(k.replace("_", " ").capitalize() for k in _COUNTS), "Cost", ""]]
    for row, size in zip(rows, sizes, strict=True):
        label = " ".join(printable(_label(view, row)).split())
        lines.append(
            [label, *(f"{row[key]:,}" for key in _COUNTS), _cost(row), _bar(size / largest)]
        )
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for label, *figures, bar in lines:
        cells = map(str.rjust, figures, widths[1:])
        print("  ".join([label.ljust(widths[0]), *cells, bar]).rstrip())


def _label(view: str, row: Row) -> str:
    if view == "model":
        return "/".join(filter(None, [row["provider"], row["model"]])) or "(tools and summaries)"
    return str(row["date" if view == "day" else view] or "(unknown)")


def _cost(row: Row) -> str:
    if row["cost"] is None:
        return "unknown"
    return money(row["cost"]) + (" + unknown" if row["unpriced"] else "")


def _bar(share: float) -> str:
    whole, eighths = divmod(round(share * _BAR_WIDTH * 8), 8)
    return "█" * whole + " ▏▎▍▌▋▊▉"[eighths]
