"""From a manuscript to finished pages, with every report run through the gate."""

import re
import secrets
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from django.utils.text import slugify
from markdown_it.token import Token

from apps.core import markdown
from apps.core.errors import Refusal
from apps.publishing import outlines, raw_html
from apps.publishing.gate import denials, queries, search
from apps.publishing.gate.survey import Survey
from apps.publishing.manuscripts import Manuscript
from apps.publishing.outlines import Sheet, located
from apps.publishing.renditions import Rendition, Report
from apps.publishing.reports import block, figure
from apps.site.pages import PageCopy
from apps.tables import ancestry

MAX_REPORTS = 200
#: For all the reports of a manuscript together.
SECONDS = 300
MAX_CHARACTERS = 20_000_000

_FENCE = re.compile(r"^[ \t>]*(?:```|~~~)[`~]*[ \t]*sql[ \t]+report\b", re.I | re.M)


def render(manuscript: Manuscript) -> Rendition:
    outline = outlines.of(manuscript)
    blocks = [list(_blocks(sheet)) for sheet in outline.sheets]
    if sum(map(len, blocks)) > MAX_REPORTS:
        raise Refusal(f"At most {MAX_REPORTS} reports are published at once. Split them up.")
    press = _Press(Survey.take())
    pages = [press.page(*pair) for pair in zip(outline.sheets, blocks, strict=True)]
    pictured = [page.slug for page in pages if "<img" in page.body]
    return Rendition(
        slug=outline.slug,
        manuscript=manuscript,
        pages=pages,
        navigation=outline.navigation,
        reports=press.reports,
        findings=search.in_pages(pages, outline.navigation, press.survey),
        notes=outline.notes
        + [f"{slug} has a picture, and the site shows none." for slug in pictured],
        version=press.survey.version,
        tables_read=ancestry.as_read({table for each in press.reports for table in each.read}),
    )


@dataclass(frozen=True)
class _Block:
    token: Token
    options: block.Options


@dataclass
class _Press:
    survey: Survey
    reports: list[Report] = field(default_factory=list)
    deadline: float = field(default_factory=lambda: time.monotonic() + SECONDS)
    characters: int = 0

    def page(self, sheet: Sheet, blocks: list[_Block]) -> PageCopy:
        """Figures go in after the sanitiser, which admits no SVG from anyone."""
        # Its quotes would be escaped in text and in an attribute, so it can only match a tag.
        marks = {id(each.token): f'<img alt="{secrets.token_hex(16)}">' for each in blocks}
        body = markdown.render_tokens(
            [
                Token("html_block", "", 0, content=marks[id(token)])
                if id(token) in marks
                else token
                for token in sheet.tokens
            ]
        )
        files: dict[str, str] = {}
        for number, each in enumerate(blocks, 1):
            with located(sheet.name, _line(each.token)):
                if (mark := marks[id(each.token)]) not in body:
                    raise Refusal("HTML that is left open hides this report. Close it first.")
                body = body.replace(mark, self._figure(each, sheet, number, files))
        return PageCopy(
            slug=sheet.slug,
            title=sheet.title,
            description=sheet.description,
            body=body,
            comments=sheet.settings.comments,
            files=files,
        )

    def _figure(self, report: _Block, sheet: Sheet, number: int, files: dict[str, str]) -> str:
        query, options = report.token.content.strip(), report.options
        if (seconds := min(queries.SECONDS, self.deadline - time.monotonic())) <= 0:
            raise Refusal(f"The reports have taken {SECONDS} s together. Make them cheaper.")
        try:
            answer = queries.run(query, self.survey, seconds=seconds)
        except denials.Unlabelled as waiting:
            unlabelled = list(map(str, waiting.columns))
            self.reports.append(Report(query=query, columns=[], unlabelled=unlabelled))
            return "<blockquote><p>This report waits for its columns' labels.</p></blockquote>"
        self.reports.append(
            Report(
                query=query,
                is_public=answer.is_public,
                read=answer.read,
                columns=answer.columns,
                definition=answer.definition,
            )
        )
        result = answer.result
        if options.min_group:
            result = result.without_small_groups(options.min_group)
        name = f"{slugify(sheet.slug.rpartition('/')[2])[:80] or 'report'}-{number}.csv"
        files[name] = figure.as_csv(result)
        html = figure.as_html(result, options, element_id=f"report:{number}", download=name)
        self.characters += len(html) + len(files[name])
        if self.characters > MAX_CHARACTERS:
            raise Refusal(f"The results pass {MAX_CHARACTERS:,} characters. Publish fewer rows.")
        return html


def _blocks(sheet: Sheet) -> Iterator[_Block]:
    """All are read before any is run, so that a mistake is refused at once."""
    with located(sheet.name):
        raw_html.require_modest(sheet.tokens)
    for token in sheet.tokens:
        with located(sheet.name, _line(token)):
            if token.type != "fence":
                _refuse_stray_report(token)
            elif options := block.read_options(token.info):
                if not token.content.strip():
                    raise Refusal("This report has no query.")
                yield _Block(token, options)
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
