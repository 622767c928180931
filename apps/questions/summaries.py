"""The SQL for "the sum of this, by that, per month", written for a person to read."""

from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel

from apps.core.actions import action
from apps.core.actors import Actor
from apps.core.errors import InvalidInput
from apps.tables import kinds
from apps.tables.catalog import Table
from apps.tables.connections import platform_rows
from apps.tables.masks import reading
from apps.tables.names import TableName, quote_identifier
from apps.tables.rows.selection import RowSelection

Measure = Literal["count", "sum", "avg", "min", "max", "distinct"]
Period = Literal["day", "week", "month", "quarter", "year"]

#: What each is called, and its SQL.
MEASURES: dict[Measure, tuple[str, str]] = {
    "count": ("Number of rows", "count(*)"),
    "sum": ("Sum", "sum({})"),
    "avg": ("Average", "avg({})"),
    "min": ("Lowest", "min({})"),
    "max": ("Highest", "max({})"),
    "distinct": ("Different values", "count(distinct {})"),
}


class Summary(BaseModel, frozen=True, extra="forbid", defer_build=True):
    measure: Measure = "count"
    of: str = ""
    split: str = ""
    #: The column of dates, if it is per period.
    dated: str = ""
    period: Period = "month"


@dataclass(frozen=True)
class WrittenSummary:
    title: str
    query: str
    #: Those of a report's block.
    options: dict[str, str]


@action("read tables", agent=False, limited=True)
def write_summary(
    name: TableName, summary: Summary, selection: RowSelection, *, by: Actor
) -> WrittenSummary:
    table = as_named(name, by)
    words, template = MEASURES[summary.measure]
    outputs: dict[str, str] = {}
    groups: list[str] = []
    lines = [f"from {_spelled(name)} t"]
    if summary.measure == "count":
        title, figure = f"Number of {name.name.replace('_', ' ')}", "number"
    else:
        _require_measurable(table, summary)
        title, figure = (
            f"{words} of {_words(table, summary.of)}",
            f"{words} {_words(table, summary.of)}",
        )
    if summary.dated:
        if not table.column(summary.dated).is_day_or_moment:
            raise InvalidInput(f"{summary.dated} holds no dates.", field="dated")
        outputs[summary.period] = f"date_trunc('{summary.period}', {_own(summary.dated)})::date"
    split = summary.split and _free(_words(table, summary.split), outputs)
    if split:
        outputs[split] = _split_by(table, summary.split, lines, groups)
        title += f" by {_words(table, summary.split)}"
    places = [str(at) for at, _ in enumerate(outputs, 1)]
    outputs[figure := _free(figure.lower(), outputs)] = template.format(_own(summary.of))
    lines.insert(
        0,
        "select " + ",\n       ".join(f"{v} as {quote_identifier(k)}" for k, v in outputs.items()),
    )
    lines += [f"where {selection.where(table).as_string()}"] * selection.is_narrowed
    if places:
        order = ", ".join(places) if summary.dated else "2 desc nulls last, 1"
        lines += [f"group by {', '.join(places + groups)}", f"order by {order}"]
    options = {"chart": "bar" if places else "number", "y": figure}
    if split and summary.dated:
        is_additive = summary.measure in ("count", "sum")
        options |= {"series": split} | ({"stacked": "true"} if is_additive else {"chart": "line"})
    if summary.measure not in ("count", "distinct"):
        options["format"] = kinds.currency_of(table.column(summary.of))
    title += f" per {summary.period}" * bool(summary.dated)
    return WrittenSummary(title, "\n".join(lines), {k: v for k, v in options.items() if v})


def as_named(name: TableName, by: Actor) -> Table:
    """As `by` sees it, but with the tables' own names in place of their masks'."""
    with reading.table(name, by=by, with_links=True) as (_, table):
        links = {
            column: link.model_copy(
                update={"target": link.target.model_copy(update={"mask_view": None})}
            )
            for column, link in table.links.items()
        }
    return table.model_copy(update={"mask_view": None, "links": links})


def _require_measurable(table: Table, summary: Summary) -> None:
    if not summary.of:
        raise InvalidInput("Choose a column.", field="of")
    if not (summary.measure == "distinct" or table.column(summary.of).is_number):
        raise InvalidInput(f"{summary.of} holds no numbers that you can see.", field="of")


def _split_by(table: Table, column: str, lines: list[str], groups: list[str]) -> str:
    if not (link := table.links.get(table.column(column).name)):
        return _own(column)
    key = quote_identifier(link.key)
    lines.append(f"left join {_spelled(link.target.name)} other on other.{key} = {_own(column)}")
    groups.append(_own(column))  # Two rows may have one name.
    names = [f"other.{quote_identifier(name)}" for name in link.names]
    return f"concat_ws(' ', {', '.join(names)})" if names[1:] else names[0]


def _words(table: Table, column: str) -> str:
    return kinds.heading(table, table.column(column).name).lower()


def _free(words: str, outputs: dict[str, str]) -> str:
    """A name that an option can hold, and that PostgreSQL does not cut."""
    name = "_".join(words.replace(",", " ").split()).encode()[:60].decode(errors="ignore")
    return f"{name}_2" if name in outputs else name


def _own(column: str) -> str:
    return f"t.{quote_identifier(column)}"


def _spelled(name: TableName) -> str:
    """An app may be called `order`."""
    return str(
        platform_rows("SELECT format('%%I.%%I', %s::text, %s::text)", name.app, name.name)[0][0]
    )
