"""From an open file to a Dataset."""

from typing import BinaryIO

from apps.core.text import counted
from apps.tables.personal_data import Kind, classify
from apps.tables.reading.dataset import Column, Dataset, Header, Progress, Unreadable
from apps.tables.reading.formats import read_grid
from apps.tables.reading.grid import Grid
from apps.tables.reading.inference.body import trim_to_table
from apps.tables.reading.inference.fields import Field, choices_made, plan_fields
from apps.tables.reading.inference.names import name_columns
from apps.tables.reading.inference.survey import Survey, run_surveys
from apps.tables.reading.inference.verdict import Styles, judge, proven_styles
from apps.tables.reading.options import ReadContext, ReadOptions
from apps.tables.reading.source import Source, open_source
from apps.tables.reading.spool import Conversion
from apps.tables.reading.wording import listed


def read_dataset(
    file: BinaryIO,
    name: str,
    context: ReadContext,
    table: str,
    progress: Progress | None,
    scratch: BinaryIO,
) -> Dataset:
    with open_source(file, name, progress) as source:
        grid = read_grid(source, context, scratch)
    headers = list(map(Header, grid.headers, name_columns(grid.headers, context.existing)))
    try:
        return _infer(grid, headers, source, context, table)
    except Unreadable as refusal:
        refusal.headers, refusal.sheets = headers, grid.sheets
        raise


def _infer(
    grid: Grid, headers: list[Header], source: Source, context: ReadContext, table: str
) -> Dataset:
    trim_to_table(grid, context)
    fields = plan_fields(grid.headers, context)
    surveys = [Survey(field, grid, context) for field in fields if not field.is_skipped]
    familiar = run_surveys(grid.spool, surveys, lambda share: source.report(0.5 + share / 2))
    kept = [survey for survey in surveys if survey.field.header or survey.sample]
    if not kept:
        raise Unreadable(f"{source.name} has no columns to import.")
    notes = grid.notes + _explain_columns(fields, [survey.field for survey in kept])
    styles = proven_styles(kept)
    columns, rewrites = [], {}
    for survey, verdict in zip(kept, judge(kept, styles), strict=True):
        looks = _looks_like(survey, verdict.type, table, headers)
        field = survey.field
        word = survey.first.value if survey.first and verdict.type == "boolean" else None
        columns.append(Column(field.name, field.header, verdict.type, looks, verdict.widens, word))
        rewrites[field.position] = verdict.rewrite
        notes += verdict.notes
    source.report(1)
    return Dataset(
        columns=columns,
        rows=grid.spool.rows,
        notes=notes,
        sha256=source.sha256,
        sheets=grid.sheets,
        headers=headers,
        settings=_settings(context, fields, styles),
        conversion=Conversion(grid.spool, rewrites, None if grid.may_have_totals else familiar),
    )


def _explain_columns(fields: list[Field], kept: list[Field]) -> list[str]:
    notes = []
    if skipped := [field.default for field in fields if field.is_skipped]:
        notes.append(f"Skipped {counted(len(skipped), 'column')}: {listed(skipped)}.")
    if empty := len(fields) - len(skipped) - len(kept):
        notes.append(f"Left out {counted(empty, 'column')} with no name and no values.")
    if unnamed := [each.name for each in kept if not each.header and each.name == each.default]:
        notes.append(f"Columns with no header are named by position: {listed(unnamed)}.")
    return notes


def _looks_like(survey: Survey, type: str, table: str, headers: list[Header]) -> Kind | None:
    """A column is judged by its header too, so that no other name can make it look harmless."""
    field = survey.field
    neighbours = [name for _, name in headers if name != field.default]
    kinds = (
        classify(name, type, survey.sample, table=table, neighbours=neighbours)
        or survey.suspects.kind(name, type)
        for name in dict.fromkeys([field.default, field.name])
    )
    return next(filter(None, kinds), None)


def _settings(context: ReadContext, fields: list[Field], styles: Styles) -> ReadOptions:
    """What the user said wins over what the file showed, and that over what was remembered."""
    shown = {
        name: next(iter(styles[option]))
        for name, option in (("decimal", "--decimal"), ("date_order", "--date-order"))
        if len(styles[option]) == 1
    }
    given = context.model_dump(include=set(ReadOptions.model_fields), exclude_none=True)
    settings = dict(context.remembered) | shown | given | choices_made(fields, context.remembered)
    return ReadOptions.model_validate(settings | {"format": None, "last_line": None})
