"""From a page's source to finished pages, with every report run through the gate."""

import re
import secrets
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from django.utils.text import slugify
from markdown_it.token import Token

from apps.core.errors import Refusal
from apps.documents import markdown
from apps.publishing import figures, page_source, reports
from apps.publishing.gate import denials, queries, search
from apps.publishing.gate.denials import SchemaSnapshot
from apps.publishing.page_source import PageSource, ParsedPage, located
from apps.publishing.rendered_pages import RenderedPages, ReportRecord
from apps.publishing.reports import ReportOptions, ReportResult
from apps.site.pages import PageCopy
from apps.tables import ancestry
from apps.tables.writing import write_csv

MAX_REPORTS = 200
#: For all the reports of a page or a folder together.
SECONDS = 300
MAX_CHARACTERS = 20_000_000

_FENCE = re.compile(r"^[ \t>]*(?:```|~~~)[`~]*[ \t]*sql[ \t]+report\b", re.I | re.M)


def render(source: PageSource, apps: list[str] | None = None) -> RenderedPages:
    """With `apps`, reports read only those, and only their values are searched for."""
    outline = page_source.outline(source)
    blocks = [list(report_blocks(page)) for page in outline.pages]
    if sum(map(len, blocks)) > MAX_REPORTS:
        raise Refusal(f"At most {MAX_REPORTS} reports are published at once. Split them up.")
    renderer = PageRenderer(SchemaSnapshot.take(apps))
    pages = [renderer.page(*pair) for pair in zip(outline.pages, blocks, strict=True)]
    pictured = [page.slug for page in pages if "<img" in page.body]
    return RenderedPages(
        slug=outline.slug,
        source=source,
        pages=pages,
        navigation=outline.navigation,
        reports=renderer.records,
        findings=search.in_pages(pages, outline.navigation, renderer.snapshot),
        notes=outline.notes
        + [f"{slug} has a picture, and the site shows none." for slug in pictured],
        version=renderer.snapshot.version,
        tables_read=ancestry.as_read({table for each in renderer.records for table in each.read}),
        apps=apps,
    )


@dataclass(frozen=True)
class ReportBlock:
    token: Token
    options: ReportOptions

    @property
    def query(self) -> str:
        return self.token.content.strip()


@dataclass
class PageRenderer:
    snapshot: SchemaSnapshot
    records: list[ReportRecord] = field(default_factory=list)
    deadline: float = field(default_factory=lambda: time.monotonic() + SECONDS)
    characters: int = 0

    def page(self, page: ParsedPage, blocks: list[ReportBlock]) -> PageCopy:
        files: dict[str, str] = {}
        body = body_of(page, blocks, lambda block, at: self._figure(block, page, at, files))
        return PageCopy(
            slug=page.slug,
            title=page.title,
            description=page.description,
            body=body,
            comments=page.settings.comments,
            files=files,
        )

    def _figure(
        self, report: ReportBlock, page: ParsedPage, number: int, files: dict[str, str]
    ) -> str:
        query, options = report.query, report.options
        if (seconds := min(queries.SECONDS, self.deadline - time.monotonic())) <= 0:
            raise Refusal(f"The reports have taken {SECONDS} s together. Make them cheaper.")
        try:
            result, record = queries.run(query, self.snapshot, seconds=seconds)
        except denials.Unlabelled as waiting:
            unlabelled = list(map(str, waiting.columns))
            self.records.append(ReportRecord(query=query, columns=[], unlabelled=unlabelled))
            return "<blockquote><p>This report waits for its columns' labels.</p></blockquote>"
        self.records.append(record)
        if options.min_group:
            result = result.without_small_groups(options.min_group)
        name = f"{slugify(page.slug.rpartition('/')[2])[:80] or 'report'}-{number}.csv"
        files[name] = as_csv(result)
        html = figures.as_html(result, options, download=name)
        self.characters += len(html) + len(files[name])
        if self.characters > MAX_CHARACTERS:
            raise Refusal(f"The results pass {MAX_CHARACTERS:,} characters. Publish fewer rows.")
        return html


def body_of(
    page: ParsedPage, blocks: list[ReportBlock], draw: Callable[[ReportBlock, int], str]
) -> str:
    """`draw` gets each block and its number. Its figure skips the sanitiser, which bars SVG."""
    # Its quotes would be escaped in text and in an attribute, so it can only match a tag.
    marks = {id(each.token): f'<img alt="{secrets.token_hex(16)}">' for each in blocks}
    body = markdown.render_tokens(
        [
            Token("html_block", "", 0, content=marks[id(token)]) if id(token) in marks else token
            for token in page.tokens
        ]
    )
    for number, each in enumerate(blocks, 1):
        with located(page.name, _line(each.token)):
            if (mark := marks[id(each.token)]) not in body:
                raise Refusal("HTML that is left open hides this report. Close it first.")
            body = body.replace(mark, draw(each, number))
    return body


def report_blocks(page: ParsedPage) -> Iterator[ReportBlock]:
    """All are read before any is run, so that a mistake is refused at once."""
    with located(page.name):
        check_raw_html(page.tokens)
    for token in page.tokens:
        with located(page.name, _line(token)):
            if token.type != "fence":
                _refuse_stray_report(token)
            elif options := reports.read_options(token.info):
                if not token.content.strip():
                    raise Refusal("This report has no query.")
                yield ReportBlock(token, options)
            else:
                _refuse_swallowed_report(token)


def _refuse_stray_report(token: Token) -> None:
    if _FENCE.search(re.sub(r"<!--.*?(?:-->|\Z)", "", token.content, flags=re.S)):
        raise Refusal(
            "This report's query would be published as text. Put ```sql report on a line of its "
            "own, after a blank line and not indented."
        )


def _refuse_swallowed_report(code: Token) -> None:
    """A block that quotes a report on purpose has another fence than the report's, or a longer."""
    if any(found[0].lstrip().startswith(code.markup) for found in _FENCE.finditer(code.content)):
        raise Refusal(
            "This block is never closed, so the query of the report after it would be published "
            f"as text. End it with {code.markup}."
        )


def _line(token: Token) -> str:
    return f"line {token.map[0] + 1}" if token.map else ""


def as_csv(result: ReportResult) -> str:
    return b"".join(write_csv([column.name for column in result.columns], result.rows)).decode()


# Limits on the raw HTML that a page holds beside its Markdown.

#: The sanitiser's time grows with the square of the number of tags that are left open.
MAX_TAGS = 20_000
#: As a browser does, it repeats an open <b> or <a> in every later block. This is in characters.
MAX_REPEATED = 10_000_000

_FORMATTING = re.compile(
    r"""<(/?)(a|b|big|code|em|font|i|nobr|s|small|strike|strong|tt|u)(?=[\s/>])
        (?:"[^"]*"|'[^']*'|[^>])*+""",
    re.I | re.X,
)
#: A comment, an element that holds plain text, and an attribute's value. No tag ends in these.
_INERT = re.compile(
    r"""<!--.*?(?:-->|\Z) | <(script|style|textarea|title)\b.*?(?:</\1|\Z)
      | (?<==)(?:"[^"]*"|'[^']*')""",
    re.I | re.S | re.X,
)


def check_raw_html(tokens: list[Token]) -> None:
    everything = (each for token in tokens for each in (token, *(token.children or ())))
    html = "".join(each.content for each in everything if each.type.startswith("html_"))
    if (tags := html.count("<")) > MAX_TAGS:
        raise Refusal(f"The page has more than {MAX_TAGS:,} HTML tags. Use Markdown.")
    unclosed = defaultdict[str, list[int]](list)
    for tag in _FORMATTING.finditer(_INERT.sub(lambda part: part[0].replace("</", "  "), html)):
        lengths = unclosed[tag[2].lower()]
        if not tag[1]:
            lengths.append(len(tag[0]))
        elif lengths:
            lengths.pop()
    if sum(map(sum, unclosed.values())) * (tags + len(tokens)) > MAX_REPEATED:
        raise Refusal("The page leaves too many HTML tags such as <b> open. Close them.")
