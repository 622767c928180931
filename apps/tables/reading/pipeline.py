"""From an open file to a Dataset: by reading all of it, or by skimming a large and plain CSV."""

import hashlib
import io
import tempfile
import threading
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePath
from typing import BinaryIO

import polars as pl

from apps.core.errors import Refusal
from apps.core.text import counted
from apps.tables.personal_data import DataKind, classify
from apps.tables.reading import limits, spool
from apps.tables.reading.body import header_pattern, may_have_totals, trim_to_table
from apps.tables.reading.columns import (
    ColumnPlan,
    absent_columns,
    choices_made,
    name_columns,
    plan_columns,
)
from apps.tables.reading.dataset import (
    Dataset,
    FileColumn,
    Header,
    Progress,
    Surprise,
    UnreadableFile,
    map_ahead,
)
from apps.tables.reading.formats import read_grid
from apps.tables.reading.formats.delimited import Dialect
from apps.tables.reading.messages import listed
from apps.tables.reading.options import ReadContext, ReadOptions
from apps.tables.reading.source import SourceFile, open_source
from apps.tables.reading.spool import Block, RawTable, Spool
from apps.tables.reading.survey import HAS_SUSPECT, ColumnSurvey, run_surveys
from apps.tables.reading.verdict import Styles, judge, proven_styles

MIN_BLOCKS, EXCERPTS = 16, 4


def read_dataset(
    file: BinaryIO, name: str, context: ReadContext, progress: Progress | None, scratch: BinaryIO
) -> Dataset:
    with open_source(file, name, progress) as source:
        grid = read_grid(source, context, scratch)
    headers = list(map(Header, grid.headers, name_columns(grid.headers, context.existing)))
    try:
        return _infer(grid, headers, source, context)
    except UnreadableFile as refusal:
        refusal.headers = headers
        raise


def _infer(
    grid: RawTable, headers: list[Header], source: SourceFile, context: ReadContext
) -> Dataset:
    trim_to_table(grid, context)
    fields = plan_columns(grid.headers, context)
    surveys = [ColumnSurvey(field, grid, context) for field in fields if not field.is_skipped]
    familiar = run_surveys(grid.spool, surveys, lambda share: source.report(0.5 + share / 2))
    kept = [survey for survey in surveys if survey.field.header or survey.sample]
    if not kept:
        raise UnreadableFile(f"{source.name} has no columns to import.")
    notes = grid.notes + _explain_columns(fields, [survey.field for survey in kept])
    if absent := absent_columns(grid.headers, context):
        notes.append(f"No record has {', '.join(sorted(absent))}.")
    styles = proven_styles(kept)
    columns, rewrites = [], {}
    for survey, verdict in zip(kept, judge(kept, styles), strict=True):
        looks = _looks_like(survey, verdict.type, headers)
        field = survey.field
        word = survey.first.value if survey.first and verdict.type == "boolean" else None
        columns.append(
            FileColumn(field.name, field.header, verdict.type, looks, verdict.widens, word)
        )
        rewrites[field.position] = verdict.rewrite
        notes += verdict.notes
    source.report(1)
    return Dataset(
        columns=columns,
        notes=notes,
        sha256=source.sha256,
        headers=headers,
        settings=_settings(context, fields, styles),
        spool=grid.spool,
        rewrites=rewrites,
        familiar=None if grid.may_have_totals else familiar,
    )


def _explain_columns(fields: list[ColumnPlan], kept: list[ColumnPlan]) -> list[str]:
    notes = []
    if skipped := [field.default for field in fields if field.is_skipped]:
        notes.append(f"Skipped {counted(len(skipped), 'column')}: {listed(skipped)}.")
    if empty := len(fields) - len(skipped) - len(kept):
        notes.append(f"Left out {counted(empty, 'column')} with no name and no values.")
    if unnamed := [each.name for each in kept if not each.header and each.name == each.default]:
        notes.append(f"Columns with no header are named by position: {listed(unnamed)}.")
    return notes


def _looks_like(survey: ColumnSurvey, type: str, headers: list[Header]) -> DataKind | None:
    """A column is judged by its header too, so that no other name can make it look harmless."""
    field = survey.field
    neighbours = [name for _, name in headers if name != field.default]
    kinds = (
        classify(name, type, survey.sample, table=survey.context.table, neighbours=neighbours)
        or survey.suspects.kind(name, type)
        for name in dict.fromkeys([field.default, field.name])
    )
    return next(filter(None, kinds), None)


def _settings(context: ReadContext, fields: list[ColumnPlan], styles: Styles) -> ReadOptions:
    """What the user said wins over what the file showed, and that over what was remembered."""
    shown = {option: next(iter(found)) for option, found in styles.items() if len(found) == 1}
    given = context.model_dump(include=set(ReadOptions.model_fields), exclude_none=True)
    settings = dict(context.remembered) | shown | given | choices_made(fields, context.remembered)
    return ReadOptions.model_validate(settings | {"format": None, "last_line": None})


def skim_dataset(file: BinaryIO, name: str, context: ReadContext) -> Dataset | None:
    """A shortcut for a large CSV file that PostgreSQL can take as it is, such as a database's dump.

    Excerpts settle the types. Each block is then checked on its way to COPY, on the core that would
    otherwise wait, and nothing is spooled. A block that could change the result raises Surprise.
    """
    is_text = PurePath(name).suffix.lower() in (".csv", ".tsv")
    if not is_text or context.last_line or context.encoding or not file.seekable() or file.tell():
        return None
    size = file.seek(0, io.SEEK_END)
    try:
        if not MIN_BLOCKS * spool.BLOCK_BYTES <= size <= limits.FILE_BYTES:
            return None
        header, excerpt = _excerpt(file, size)
        with tempfile.TemporaryFile() as scratch:
            draft = read_dataset(io.BytesIO(header + excerpt), name, context, None, scratch)
            rows = _FileRows(file, draft, excerpt.replace(b"\r\n", b"\n"))
        sha256 = rows.find_blocks(header)
    except (Refusal, Surprise):
        return None
    finally:
        file.seek(0)
    return replace(draft, sha256=sha256, spool=rows)


def _excerpt(file: BinaryIO, size: int) -> tuple[bytes, bytes]:
    """The first line, and lines from the start, the middle and the end."""
    file.seek(0)
    header, length, pieces = file.readline(spool.BLOCK_BYTES), spool.BLOCK_BYTES // 4, []
    for n in range(EXCERPTS):
        file.seek((size - length) * n // (EXCERPTS - 1))
        file.readline(spool.BLOCK_BYTES)
        pieces.append(_read_lines(file, length))
    return header, b"".join(pieces).removesuffix(b"\n") + b"\n"


def _read_lines(file: BinaryIO, length: int) -> bytes:
    lines = file.read(length) + file.readline(length)
    if not lines.endswith(b"\n") and file.read(1):
        raise Surprise
    return lines


class _FileRows(Spool):
    """The rows where they are, in the user's file."""

    def __init__(self, file: BinaryIO, draft: Dataset, excerpt: bytes) -> None:
        own = draft.spool
        super().__init__(file, own.width, own.delimiter)
        is_verbatim = b"".join(draft.chunks()) == excerpt
        if draft.notes or not is_verbatim or not draft.familiar:
            raise Surprise
        dialect = Dialect(own.delimiter)
        tidy = rf"\A(?:{dialect.tidy_row(own.width, one_line=True)})*\z"
        self.required = [draft.familiar, tidy]
        self.forbidden = [
            HAS_SUSPECT,
            rf"\A{dialect.blank_row}",
            rf"\n{dialect.blank_row}",
            header_pattern([each.header for each in draft.headers], own.delimiter),
        ]
        self.lock, self.checked = threading.Lock(), set[Block]()
        self._check(excerpt, is_at_end=False)

    def find_blocks(self, header: bytes) -> str:
        """Return the file's hash."""
        digest, offset, line = hashlib.sha256(header), self.file.seek(len(header)), 2

        def read() -> Iterator[bytes]:
            while lines := _read_lines(self.file, self.block_bytes):
                digest.update(lines)
                yield lines

        for size, rows in map_ahead(
            lambda lines: (len(lines), lines.count(b"\n", 0, -1) + 1), read()
        ):
            self.blocks.append(Block(offset, size, rows, line))
            offset, line = offset + size, line + rows
        return digest.hexdigest()

    def csv(self, block: Block) -> bytes:
        with self.lock:
            self.file.seek(block.offset)
            csv = self.file.read(block.size)
        if len(csv) < block.size:
            raise Surprise
        csv = (csv if csv.endswith(b"\n") else csv + b"\n").replace(b"\r\n", b"\n")
        if block not in self.checked:
            self._check(csv, is_at_end=block in self.ends)
            self.checked.add(block)
        return csv

    def _check(self, csv: bytes, *, is_at_end: bool) -> None:
        try:
            text = pl.Series([csv]).cast(pl.String)
        except pl.exceptions.ComputeError:  # It is not UTF-8.
            raise Surprise from None
        is_plain = all(text.str.contains(pattern)[0] for pattern in self.required)
        is_odd = any(text.str.contains(pattern)[0] for pattern in self.forbidden)
        if is_odd or not is_plain or (is_at_end and may_have_totals(text)):
            raise Surprise
