"""Printing a diff, or what a dry run would do."""

from apps.core.terminal import print_table, printable, show, warn
from apps.tables import diffs
from apps.tables.diffs import results

#: Of each table, for a person. A script gets `diffs.DEFAULT_ROWS`.
SCREENFUL = 20

_SIGNS = {"added": "+", "changed": "~", "deleted": "-"}


def rows_wanted(limit: int | None, as_json: bool) -> int:
    return limit if limit is not None else diffs.DEFAULT_ROWS if as_json else SCREENFUL


def show_preview(tried: diffs.DryRun, as_json: bool) -> None:
    document = tried.diff.document()
    for undone in tried.reports:
        document |= {name: value for name, value in vars(undone).items() if name not in document}
        del document["change"]
    show(document, as_json, lambda: draw_preview(tried))
    warn(*tried.notes, "This was a dry run. Nothing was changed.")


def draw_preview(tried: diffs.DryRun) -> None:
    draw(tried.diff)
    for undone in tried.reports:
        lines = [undone.forecast, *map(str, undone.conflicts)]
        lines += [f"Afterwards: {note}" for note in undone.notes]
        print("", *map(printable, lines), sep="\n")


def draw(diff: diffs.Diff) -> None:
    if not diff:
        print("No row and no schema differs.")
    for line in diff.schema:
        print(printable(line).replace("\n", "\n    "))
    for place, grid in enumerate(map(results.grid, diff.tables)):
        table = grid.table
        lines = [f"{table.table}: {grid.heading}."]
        lines += [f"  {name}: {words}" for name, words in grid.summaries]
        print("\n" * bool(place or diff.schema) + printable("\n".join(lines)))
        if grid.lines:
            rows = ([_SIGNS[line.kind], *map(_text, line.cells)] for line in grid.lines)
            print_table(["", *grid.columns], rows)
        masked = table.masked and not table.is_withheld and f"Masked: {', '.join(table.masked)}."
        for note in filter(None, [grid.extent and f"{grid.extent}.", masked, table.note]):
            print(printable(str(note)))


def _text(cell: results.DiffCell) -> str:
    texts = ["NULL" if text is None else text or "''" for text in cell.texts]
    sides = {"added": ["", *texts], "dropped": [*texts, "(dropped)"]}.get(cell.mark, texts)
    return " → ".join(sides).strip()
