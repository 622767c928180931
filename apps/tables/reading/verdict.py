"""Settle each column's type from its survey, widen the table's column, or refuse."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from apps.core import hints
from apps.tables.reading.dataset import UnreadableFile
from apps.tables.reading.messages import is_masked, quoted_cell, type_name
from apps.tables.reading.options import TEXTS, ColumnType
from apps.tables.reading.spool import Rewrite
from apps.tables.reading.survey import (
    COMPACT_DATE,
    ColumnSurvey,
    is_code,
    is_date_name,
    run_surveys,
)
from apps.tables.reading.values import Interpretation, LineValue, Numbers, has_thousands

STYLE_NAMES = {
    ".": "a decimal point (1,234.5)",
    ",": "a decimal comma (1.234,5)",
    "dmy": "the day first",
    "mdy": "the month first",
    "ymd": "the year first",
}
FIGURE = re.compile(r"[-+($€£]*\d[\d.,/:+TZ -]*(\)| ?[^\W\d]{1,3}| ?[%€])?")
SERIAL = re.compile(r"[34]\d{4}([.,]\d+)?")
#: These objections are met by an option or a mended file, and not by a wider type.
ABOUT_ZONES = ("offset", "local", "shift")

#: For `decimal` and `date_order`, the styles that columns of the file have shown to be theirs.
Styles = dict[str, set[str]]


@dataclass(frozen=True)
class ColumnVerdict:
    type: str
    rewrite: Rewrite | None
    notes: list[str]
    widens: str | None = None


class _Misfit(Exception):
    """A value that the column's type cannot hold."""


def proven_styles(surveys: Sequence[ColumnSurvey]) -> Styles:
    styles: Styles = {"decimal": set(), "date_order": set()}
    for survey in filter(_proves_style, surveys):
        styles[survey.alive[0].option].add(survey.alive[0].style)
    if not styles["decimal"] and any(map(_has_thousands, surveys)):
        styles["decimal"].add(".")
    return styles


def judge(surveys: Sequence[ColumnSurvey], styles: Styles) -> list[ColumnVerdict]:
    verdicts, misfits = [], []
    for survey in surveys:
        try:
            verdicts.append(_judge_as_asked(survey, styles))
        except _Misfit as misfit:
            verdicts.append(_widen(survey, styles, str(misfit)))
            misfits.append((survey, verdicts[-1], misfit))
    if misfits and not surveys[0].context.widen:
        faults = " ".join(f"{misfit}." for _, _, misfit in misfits[:3])
        changes = " and ".join(f"{each.name} {type_name(to.type)}" for each, to, _ in misfits)
        message = f"{faults} Correct that, or use {hints.option('widen')} to make {changes}."
        raise UnreadableFile(message, code="too_narrow", field="widen")
    return verdicts


def _judge_as_asked(survey: ColumnSurvey, styles: Styles) -> ColumnVerdict:
    asked, stored = survey.field.asked, survey.field.stored
    if asked and stored and asked in (target := ColumnType.parse(stored)).wider():
        would_be_number = asked == "text" and target.base not in TEXTS
        if would_be_number or survey.context.widen:
            raise _Misfit(
                f"The column {survey.name} is {type_name(stored)}, "
                f"and {hints.option('types')} asks for {type_name(asked)}"
            )
    return _judge(survey, styles)


def _widen(survey: ColumnSurvey, styles: Styles, fault: str) -> ColumnVerdict:
    """The narrowest type that holds both what the table has and what the file has."""
    field = survey.field
    wider = ColumnType.parse(field.stored).wider() if field.stored else []
    for spelling in wider[wider.index(field.asked) if field.asked in wider else 0 :]:
        target = ColumnType.parse(spelling, insisted=spelling == field.asked)
        again = ColumnSurvey(field, survey.grid, survey.context, target)
        run_surveys(survey.grid.spool, [again], lambda share: None)
        try:
            verdict = _judge(again, styles)
        except _Misfit:
            continue
        return ColumnVerdict(spelling, verdict.rewrite, verdict.notes, widens=field.stored)
    raise UnreadableFile(f"{fault}. Correct the value, or leave it empty.")


def _proves_style(survey: ColumnSurvey) -> bool:
    return len(survey.alive) == 1 and len(survey.tried or []) > 1


def _has_thousands(survey: ColumnSurvey) -> bool:
    """Whether the commas of "6,718", which could be decimals, are there to group digits."""
    if len(survey.alive) < 2 or not isinstance(reading := survey.alive[0], Numbers):
        return False
    if not survey.doubts or survey.context.remembered.decimal:
        return False
    is_american = reading.currency in ("$", "£") or survey.grid.delimiter == ","
    return is_american and has_thousands(survey.values(), is_money=bool(reading.currency))


def _judge(survey: ColumnSurvey, styles: Styles) -> ColumnVerdict:
    notes: list[str] = []
    if survey.target and survey.tried is None:
        survey.tried = survey.candidates("")
    reading: Interpretation = survey.text
    rewrite: Rewrite | None = reading.parse if reading.facts else None
    if not survey.alive or not (survey.target or survey.alive[0].convincing):
        notes += _explain_text(survey)
    elif not _has_reservation(survey, notes):
        reading = _choose_style(survey, styles, notes)
        zoned = reading.type == "timestamptz" and "local" in reading.facts
        is_rewritten = reading.rewrites or survey.has_gaps or zoned
        rewrite = (lambda values: reading.convert(survey.clean(values))) if is_rewritten else None
        notes += _suspect_dates(survey, reading) + _explain_missing(survey)
    for fact, reason in reading.objections().items():
        if cell := reading.facts.get(fact):
            message = f"{_about(survey, cell)} {reason}"
            if fact not in ABOUT_ZONES:
                raise _Misfit(message)
            raise UnreadableFile(f"{message}.", field="timezone" if fact == "local" else "")
    for fact, remark in reading.remarks.items():
        if cell := reading.facts.get(fact):
            notes.append(f"{_about(survey, cell)} {remark}.")
    return ColumnVerdict(survey.target.spelling if survey.target else reading.type, rewrite, notes)


def _has_reservation(survey: ColumnSurvey, notes: list[str]) -> bool:
    reading, target = survey.alive[0], survey.target
    if not (reservation := reading.reservation()) or (target and target.insisted):
        return False
    cell, reason = reservation
    if target:
        raise _Misfit(
            f"{_about(survey, cell)} {reason}, and the column is {type_name(target.spelling)}. "
            f"It goes in only if {hints.option('types')} is given for the column"
        )
    notes.append(
        f"{_about(survey, cell)} {reason}, so the column is text, as written. "
        f"{_as_type(survey, reading.type)} reads it all the same."
    )
    return True


def _choose_style(survey: ColumnSurvey, styles: Styles, notes: list[str]) -> Interpretation:
    alive = {reading.style: reading for reading in survey.alive}
    first = survey.alive[0]
    doubt = min((c for pair, c in survey.doubts.items() if alive.keys() >= set(pair)), default=None)
    if not doubt:
        if _proves_style(survey) and first.style != ".":
            notes.append(f"Column {survey.name} is read with {STYLE_NAMES[first.style]}.")
        return first
    before = survey.context.remembered
    shown = styles[first.option] or {before.decimal, before.date_order} & alive.keys()
    if len(shown) == 1 and (style := next(iter(shown))) in alive:
        like = "going by other values" if styles[first.option] else "like the table's last file"
        notes.append(
            f"Column {survey.name} is read with {STYLE_NAMES[style]}, {like}. "
            f"{hints.option(first.option)} says otherwise."
        )
        return alive[style]
    value = survey.clean(pl.Series([doubt.value]))
    choices = " or ".join(
        f"read with {STYLE_NAMES[style]} ({hints.option(reading.option, style)})"
        if is_masked.get()
        else f"{reading.convert(value)[0]} ({hints.option(reading.option, style)})"
        for style, reading in alive.items()
    )
    or_text = "" if survey.target else f", or keep it as it is with {_as_type(survey, 'text')}"
    raise UnreadableFile(
        f"{_about(survey, doubt)} could be {choices}, and nothing else in the file says which. "
        f"Use {hints.option(first.option)}{or_text}.",
        field=first.option,
    )


def _explain_text(survey: ColumnSurvey) -> list[str]:
    """Say why a column of mostly numbers or dates is text. Where it may not be text, refuse."""
    misfits = {reading.misfit: reading for reading in survey.tried or [] if reading.misfit}
    if survey.target and misfits:
        cell = max(misfits)
        raise _Misfit(
            f"{_about(survey, cell)} is not {_noun(survey, misfits[cell])}, and the column is "
            f"{type_name(survey.target.spelling)}"
        )
    figures = [value for value in survey.sample if FIGURE.fullmatch(value)]
    if survey.target or len(figures) <= len(survey.sample) / 2 or is_code(survey.name):
        return []
    if not misfits and survey.first and not FIGURE.fullmatch(survey.first.value):
        return [f"{_about(survey, survey.first)} is not like the figures below, so all are text."]
    if not misfits:
        way_out = f"{hints.option('types')} chooses a type."
        return [f"Column {survey.name} has figures but is kept as text. {way_out}"]
    cell = max(misfits)
    if re.match(r"0\d|\+\d", cell.value) and misfits[cell].option == "decimal":
        example = quoted_cell(cell.value)
        return [f"Column {survey.name} is text, to keep values such as {example} whole."]
    return [
        f"Column {survey.name} is text, because {quoted_cell(cell.value)} on line {cell.line:,} "
        f"is not {_noun(survey, misfits[cell])}."
    ]


def _explain_missing(survey: ColumnSurvey) -> list[str]:
    if not survey.missing:
        return []
    more = survey.missing_count - 1
    others = f", like {more:,} more in the column" if more else ""
    return [f"{_about(survey, survey.missing)} is read as a missing value{others}."]


def _suspect_dates(survey: ColumnSurvey, reading: Interpretation) -> list[str]:
    if survey.target or reading.type not in ("bigint", "numeric"):
        return []
    if all(map(COMPACT_DATE.fullmatch, survey.sample)):
        what = "dates with no separators"
    elif is_date_name(survey.name) and all(map(SERIAL.fullmatch, survey.sample)):
        what = "a spreadsheet's day numbers"
    else:
        return []
    return [
        f"Column {survey.name} may hold {what}. "
        f"{_as_type(survey, 'date')} or {_as_type(survey, 'timestamp')} converts them."
    ]


def _noun(survey: ColumnSurvey, reading: Interpretation) -> str:
    """Name the style too where an option or the other values have chosen it."""
    lines = {other.misfit for other in survey.tried or []}
    chosen = reading.style and (len(lines) > 1 or len(survey.tried or []) == 1)
    return f"{reading.noun} with {STYLE_NAMES[reading.style]}" if chosen else reading.noun


def _as_type(survey: ColumnSurvey, type: str) -> str:
    return hints.option("types", f"{survey.name}={type}")


def _about(survey: ColumnSurvey, cell: LineValue) -> str:
    return f"Line {cell.line:,}, column {survey.name}: {quoted_cell(cell.value)}"
