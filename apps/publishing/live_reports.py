"""Reports for the Console: computed when they are looked at, under the reader's own masks.

They pass no gate, so nothing that is made here may go to the site.
"""

from dataclasses import dataclass

from django.utils.safestring import SafeString

from apps.core.actions import action
from apps.core.actors import Actor
from apps.core.errors import Refusal
from apps.publishing import figures
from apps.publishing.gate import queries as gate
from apps.publishing.reports import ReportOptions, ReportResult
from apps.tables import queries


@dataclass(frozen=True)
class LiveReport:
    result: ReportResult
    options: ReportOptions
    #: The columns that the reader got as placeholders.
    masked: list[str]

    def as_html(self, download: str = "") -> tuple[SafeString, str]:
        """If its chart cannot be drawn, then its table, and why."""
        try:
            return figures.as_html(self.result, self.options, download=download), ""
        except Refusal as refusal:
            plain = ReportOptions(title=self.options.title)
            return figures.as_html(self.result, plain, download=download), str(refusal)


@action("read tables", agent=False, limited=True)
def run_report(
    query: str, options: ReportOptions, seconds: float = gate.SECONDS, *, by: Actor
) -> LiveReport:
    queries.check(query, gate.MAX_ROWS, seconds)
    result, masked = queries.fetch_with(gate.fetch, query, seconds, by=by)
    if options.min_group:
        result = result.without_small_groups(options.min_group)
    return LiveReport(result, options, masked)
