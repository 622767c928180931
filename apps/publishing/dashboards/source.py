"""A dashboard's Markdown: reading it, and making the small edits that buttons stand for."""

import json
import re
from dataclasses import dataclass

from django.utils.text import slugify

from apps.core.errors import Refusal
from apps.documents import front_matter
from apps.publishing import page_settings, page_source, rendering
from apps.publishing.page_source import PageSource, ParsedPage
from apps.publishing.rendering import ReportBlock
from apps.tables import sql_text
from apps.tables.names import ColumnName

MAX_REPORTS, MAX_FILTERS = 30, 10


@dataclass(frozen=True)
class Filter:
    label: str
    #: It narrows every report that names the table of one of these.
    columns: list[ColumnName]

    @property
    def key(self) -> str:
        return slugify(self.label, allow_unicode=True)


@dataclass(frozen=True)
class ParsedDashboard:
    page: ParsedPage
    blocks: list[ReportBlock]
    filters: list[Filter]

    @property
    def qualifiers(self) -> set[str]:
        """The names that may be apps'."""
        filtered = {column.table.app for each in self.filters for column in each.columns}
        return filtered.union(*(sql_text.qualifiers(block.query) for block in self.blocks))


def is_dashboard(source: PageSource) -> bool:
    if source.folder is not None:
        return False
    with page_source.located(*source.texts):
        return page_settings.is_for_staff(front_matter.split(source.text)[0])


def parse(source: PageSource) -> ParsedDashboard:
    if not is_dashboard(source):
        raise Refusal("A dashboard has `access: staff` in its front matter. Put that line back.")
    [page] = page_source.outline(source, for_staff=True).pages
    blocks = list(rendering.report_blocks(page))
    if len(blocks) > MAX_REPORTS:
        raise Refusal(f"A dashboard has at most {MAX_REPORTS} reports. Make a second one.")
    rendering.body_of(page, blocks, lambda block, number: "")  # It refuses one that HTML hides.
    return ParsedDashboard(page, blocks, _filters(source.text))


def _filters(text: str) -> list[Filter]:
    columns: dict[str, list[ColumnName]] = {}
    for path, value in front_matter.split(text)[0].leaves():
        if path[0].lower() == "filters" and value:
            if len(path) != 2 or not slugify(path[1], allow_unicode=True):
                raise Refusal("Under `filters:`, write lines such as `  Stage: crm.deals.stage`.")
            names = re.findall(r'(?:"[^"]*"|[^,])+', value)
            columns.setdefault(path[1], []).extend(map(ColumnName.parse, names))
    filters = [Filter(*each) for each in columns.items()]
    if len(filters) > MAX_FILTERS or len({each.key for each in filters}) < len(filters):
        raise Refusal(
            f"A dashboard has at most {MAX_FILTERS} filters, each with a name of its own."
        )
    return filters


def new(title: str) -> str:
    return f"---\ntitle: {_quoted(title)}\naccess: staff\n---\n"


def with_report(text: str, query: str, options: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", query))])
    return (
        f"{text.rstrip()}\n\n{fence}sql report {options}".rstrip() + f"\n{query.strip()}\n{fence}\n"
    )


def with_filter(text: str, label: str, column: ColumnName) -> str:
    line = f"{_quoted(label)}: {_quoted(str(column))}\n"
    if found := re.search(r"^filters:[ \t]*\n(?=([ \t]*))", text, re.M | re.I):
        return f"{text[: found.end()]}{found[1] or '  '}{line}{text[found.end() :]}"
    return re.sub(
        r"(?im)^access:.*\n", lambda access: f"{access[0]}filters:\n  {line}", text, count=1
    )


def for_the_site(text: str, page: ParsedPage) -> str:
    """The site has no filters, so its reports are of all rows."""
    given = {"title": page.title, "slug": page.slug, "description": page.settings.description}
    lines = [f"{name}: {_quoted(value)}\n" for name, value in given.items() if value]
    lines += ["comments: true\n"] * page.settings.comments
    return "---\n{}---\n{}".format("".join(lines), front_matter.split(text)[1].lstrip("\n"))


def _quoted(text: str) -> str:
    return text if re.fullmatch(r"\w[\w .]*", text) else json.dumps(text, ensure_ascii=False)
