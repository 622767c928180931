"""A dashboard's filters: what each offers a reader, and narrowing a report's query by them."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from psycopg import sql

from apps.core.actors import Actor
from apps.core.errors import NotAllowed, Refusal
from apps.publishing.dashboards.source import Filter
from apps.tables import connections, sql_text
from apps.tables.masks.views import with_key_grouping
from apps.tables.names import TableName
from apps.tables.rows import grid
from apps.tables.rows.selection import FilterTest, RowFilter, RowSelection

#: What can follow a table in FROM, other than its alias. They are all reserved.
_AFTER_TABLE = {
    *("", ")", ",", ";", "cross", "except", "fetch", "for", "full", "group", "having", "inner"),
    *("intersect", "join", "left", "limit", "natural", "offset", "on", "order", "right", "union"),
    *("using", "where", "window"),
}


@dataclass
class Control:
    filter: Filter
    is_period: bool = False
    #: By the name of each of its parameters, what the reader has chosen.
    chosen: dict[str, str] = field(default_factory=dict)
    #: Each value, and what the reader is shown for it.
    choices: list[tuple[str, str]] = field(default_factory=list)
    #: On the rows `t`, by table. Empty while nothing is chosen.
    conditions: dict[TableName, list[sql.Composable]] = field(default_factory=dict)
    #: Why it does not filter.
    problem: str = ""

    @property
    def value(self) -> str:
        return self.chosen.get(self.filter.key, "")


def control(given: Filter, query: Mapping[str, str], *, by: Actor) -> Control:
    """A period for a column of dates, and a choice of its values for any other."""
    made = Control(given)
    try:
        _fill(made, query, by)
    except Refusal as refusal:
        made.conditions, made.problem = {}, str(refusal)
    return made


def _fill(made: Control, query: Mapping[str, str], by: Actor) -> None:
    key, choices = made.filter.key, dict[str, str]()
    for name in made.filter.columns:
        table = grid.read_rows(name.table, RowSelection(addresses=()), by=by).table
        column = table.column(name.name)
        if column.is_masked:
            raise NotAllowed(f"{name} is masked for you.")
        if made.chosen and made.is_period != column.is_day_or_moment:
            raise Refusal("Either all of a filter's columns hold dates, or none does.")
        made.is_period = column.is_day_or_moment
        tests = {f"{key}.from": FilterTest.FROM, f"{key}.to": FilterTest.TO}
        tests = tests if made.is_period else {key: FilterTest.IS}
        made.chosen = {parameter: query.get(parameter, "") for parameter in tests}
        for parameter, value in (each for each in made.chosen.items() if each[1]):
            test = RowFilter(test=tests[parameter], column=column.name, value=value)
            made.conditions.setdefault(table.name, []).append(test.condition(table))
        if not made.is_period:
            groups = grid.total_rows(table.name, RowSelection(), column.name, by=by).groups
            choices |= {
                g.value: g.name or column.for_people(g.value) or "" for g in groups if g.value
            }
    if made.value:  # It must show as chosen, even if no row has it now.
        choices.setdefault(made.value, made.value)
    made.choices = list(choices.items())


def narrowed(query: str, controls: list[Control]) -> tuple[str, list[str]]:
    """The query with only the chosen rows in each table, and the filters that cannot reach it."""
    tokens = sql_text.tokens(query)
    keys = ["", *(token.key for token in tokens), "", ""]
    replacements: dict[sql_text.SqlToken, str] = {}
    reached = set()
    for at, (app, dot, name) in enumerate(zip(tokens, tokens[1:], tokens[2:], strict=False)):
        table = TableName(app.name or "", name.name or "")
        conditions = [test for each in controls for test in each.conditions.get(table, ())]
        if dot.text != "." or not conditions:
            continue
        before, after = keys[at], keys[at + 4]
        rows = sql.SQL("(SELECT t.* FROM {} t WHERE {})").format(
            table.sql, sql.SQL(" AND ").join(conditions)
        )
        replacements |= {app: "", dot: ""}
        if after != ".":  # Or this is APP.TABLE.COLUMN, and the alias alone will do.
            replacements[name] = rows.as_string() + f" AS {name.text}" * (after in _AFTER_TABLE)
            reached.add(table)
        if before == "table":
            replacements[tokens[at - 1]] = "SELECT * FROM"
    missed = [
        c.filter.label for c in controls if c.conditions and not reached & c.conditions.keys()
    ]
    text = sql_text.replaced(query, replacements)
    if reached and "group" in keys:
        with connections.reading() as connection:
            text = with_key_grouping(connection, text, original=query)
    return text, missed
