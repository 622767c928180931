"""Keeping closed data in the workspace's files from those who get it masked in a table."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from psycopg import sql

from apps.core.actors import Actor
from apps.core.errors import NotAllowed, Refusal
from apps.publishing.gate import patterns, search
from apps.tables import connections, importing, labels, masks, personal_data
from apps.tables.catalog import Label, Table
from apps.tables.masks.reading import mask_of
from apps.tables.names import ColumnName, TableName
from apps.tables.personal_data.columns import JSON_PAIR
from apps.tables.reading.columns import name_columns
from apps.workspace import files

MASKED = "[masked]"
#: How many characters at a file's start tell whether it is a table, and what its columns are.
HEAD = 200_000
#: A value that an excerpt cuts in two is found in this many characters on either side.
MARGIN = 1_000

_DATA = {".csv", ".tsv", ".json", ".jsonl", ".ndjson"}
_PROSE_AND_CODE = {".md", ".py", ".sh", ".sql", ".html", ".css", ".js", ".yaml", ".yml", ".toml"}
_NUMBER = re.compile(r"-?\d+(\.\d+)?")


def excerpt(path: Path, start: int, length: int, *, by: Actor) -> str:
    """Part of a text file, with `MASKED` in place of each value that `by` may not see."""
    before = min(start, MARGIN)
    around = files.excerpt(path, start - before, before + length + MARGIN)
    parts = around[:before], around[before : before + length], around[before + length :]
    if masks.sees_everything(by) or path.is_relative_to(files.root(files.own_folder(by)) / "docs"):
        return parts[1]
    tables = _tables(by)
    if path.suffix.lower() not in _PROSE_AND_CODE:
        _require_open_columns(path, tables)

    head, body, tail = map(patterns.plain, parts)
    text = head + body + tail
    spans = _masked_spans(text, tables, by)
    # In a draft or a script, an address is one that the agent wrote.
    if path.suffix.lower() not in _PROSE_AND_CODE or files.is_upload(path):
        spans += [(match.start, match.end) for match in personal_data.find(text)]
    masked = _without(body, ((first - len(head), last - len(head)) for first, last in spans))
    return parts[1] if masked == body else masked


def is_open(path: Path, *, by: Actor) -> bool:
    """Whether `by` may read all of the file. A long one, or a workbook, may hold anything."""
    try:
        text = files.excerpt(path, 0, HEAD + 1)
        return len(text) <= HEAD and "\0" not in text and excerpt(path, 0, HEAD, by=by) == text
    except Refusal:
        return False


def hide(text: str, *, by: Actor) -> str:
    """Notes that someone else wrote, with `MASKED` in place of each value that `by` may not see."""
    if masks.sees_everything(by) or not text:
        return text
    plain = patterns.plain(text)
    spans = _masked_spans(plain, _tables(by), by)
    return _without(plain, spans) if spans else text


def import_file(
    path: Path, orders: Sequence[importing.ImportOptions], *, by: Actor
) -> list[importing.ImportedTable]:
    """For an importer who cannot read the file."""
    with files.open_ordinary(path) as file:
        done = importing.import_tables(path.name, orders, file=file, by=by)
    return [_with_lines_judged(each, by) for each in done]


def _with_lines_judged(done: importing.ImportedTable, by: Actor) -> importing.ImportedTable:
    """A file that is no table comes in as one column of lines, which screening cannot judge."""
    [column, *others] = done.columns
    if others or column.type != "text" or column.label not in (Label.PUBLIC, Label.INTERNAL):
        return done
    name = ColumnName(TableName.parse(done.table), column.name)
    query = sql.SQL("SELECT left(string_agg({}, E'\\n'), %s) FROM {}")
    with connections.reading(seconds=None) as connection:
        lines = connection.execute(query.format(sql.Identifier(name.name), name.table.sql), [HEAD])
        text = patterns.plain(next(lines)[0] or "")
    searched = search.for_values({"the file": text}, _tables(by), elsewhere=not by.is_limited)
    if not (searched.hits or searched.gaps):
        return done
    labels.raise_to(name, Label.CONFIDENTIAL, by=by)
    note = f"{column.name} may hold confidential values, so it is labelled confidential."
    columns = [replace(column, label=Label.CONFIDENTIAL)]
    return replace(done, columns=columns, notes=[*done.notes, note])


def may_hold_restricted(path: Path, *, most: int) -> bool:
    """What is not text of at most `most` characters cannot be searched, and so it may."""
    tables = [table for table in search.app_tables() if table.restricted]
    try:
        text = files.excerpt(path, 0, most + 1) if tables else ""
        if (
            len(text) > most
            or "\0" in text
            or _exported(_columns(text[:HEAD]), tables, Label.RESTRICTED)
        ):
            return True
        text = patterns.plain(text)
        return bool(text and _spans(text, tables, lambda _, label: label is Label.RESTRICTED))
    except Refusal:
        return True


def _tables(by: Actor) -> list[Table]:
    """A mask over another app's value would tell its writer that the guess was right."""
    return [table for table in search.app_tables() if by.may_use(table.name.app)]


def _masked_spans(text: str, tables: list[Table], by: Actor) -> list[tuple[int, int]]:
    revealed, clearance = mask_of(by).revealed, masks.clearance(by)
    return _spans(
        text,
        tables,
        lambda name, label: label.is_above(clearance) and name not in revealed,
        elsewhere=not by.is_limited,
    )


def _require_open_columns(path: Path, tables: list[Table]) -> None:
    """Amounts and short words cannot be told in a text, but a column of them can."""
    columns = _columns(files.excerpt(path, 0, HEAD), may_have_one=path.suffix.lower() in _DATA)
    closed = _exported(columns, tables, Label.UNLABELLED) or [
        name
        for name, values in columns.items()
        if personal_data.classify(
            name,
            "numeric" if values and all(map(_NUMBER.fullmatch, values)) else "text",
            values,
            table=path.stem,
            neighbours=[other for other in columns if other != name],
        )
    ]
    if closed:
        raise NotAllowed(
            f"{path.name} has personal or confidential data ({', '.join(closed[:8])}), so it is "
            "not shown. Import it, and query the table, where those columns are masked."
        )


def _exported(columns: dict[str, list[str]], tables: list[Table], lowest: Label) -> list[str]:
    """If most of the columns are one table's, those of them whose label is `lowest` or above."""
    names = set(name_columns(list(columns), {}))
    for table in tables:
        shared = [column for column in table.columns if column.name in names]
        closed = [c.name for c in shared if c.label and not lowest.is_above(c.label)]
        if closed and len(shared) > len(names) / 2:
            return closed
    return []


def _columns(text: str, *, may_have_one: bool = True) -> dict[str, list[str]]:
    """Roughly, since the importer would refuse the very files that the agent needs to look at."""
    columns: dict[str, list[str]] = {}
    if text.lstrip().startswith(("{", "[")):
        for key, string, number in JSON_PAIR.findall(text):
            columns.setdefault(key, []).append(string or number)
        return columns
    lines = [line[:100_000] for line in text.replace("\0", "").splitlines() if line.strip()]
    best: list[list[str]] = [[line] for line in lines] if may_have_one else []
    for delimiter in ",;\t|":
        rows = [next(csv.reader([line], delimiter=delimiter)) for line in lines]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        for width, count in widths.most_common(1):
            is_table = count > 1 and (may_have_one or count >= len(rows) / 2)
            if is_table and (not best or width > len(best[0])):
                best = [row for row in rows if len(row) == width]
    # A title may have as many cells as the header, though most are empty.
    while len(best) > 1 and sum(map(bool, best[0])) <= len(best[0]) / 2:
        del best[0]
    return {name.strip(): [v.strip() for v in values] for name, *values in zip(*best, strict=True)}


def _spans(
    text: str, tables: list[Table], is_sought: search.Sought, *, elsewhere: bool = True
) -> list[tuple[int, int]]:
    searched = search.for_values({"the file": text}, tables, is_sought, elsewhere=elsewhere)
    if searched.gaps:
        raise Refusal(f"The file cannot be shown yet. {searched.gaps[0]}")
    return [
        span for hit in searched.hits for span in searched.haystack.spans(hit.place, hit.values)
    ]


def _without(text: str, spans: Iterable[tuple[int, int]]) -> str:
    kept: list[str] = []
    position = 0
    for first, last in sorted(spans):
        if last > position and first < len(text):
            if first >= position or not kept:
                kept += [text[position : max(first, 0)], MASKED]
            position = last
    return "".join([*kept, text[position:]])
