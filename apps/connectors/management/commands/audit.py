import sys
from datetime import datetime
from typing import Annotated, Any

from django.utils import timezone
from django_typer.management import command
from typer import Option

from apps.connectors import actions
from apps.core.commands import BulkheadCommand
from apps.core.errors import Refusal
from apps.core.terminal import Json, print_table, show, warn
from apps.system.api.audit import AuditEntry, AuditEvent, AuditSearch
from apps.system.api.protocol import Surface

Text = Annotated[str | None, Option(help="Look for this in paths and details.")]
Since = Annotated[str | None, Option(help="From this date or time on.")]
Until = Annotated[str | None, Option(help="Up to, and without, this date or time.")]


class Command(BulkheadCommand):
    help = "Read and check the record of connector calls, refusals and changes."

    @command("list")
    def list_entries(
        self,
        connector: str | None = None,
        surface: Surface | None = None,
        who: str | None = None,
        event: AuditEvent | None = None,
        status: int | None = None,
        text: Text = None,
        since: Since = None,
        until: Until = None,
        before: Annotated[int | None, Option(help="Only entries older than this id.")] = None,
        limit: int = 100,
        json: Json = False,
    ) -> None:
        """List entries, newest first. Example: bulkhead audit list --connector github"""
        page = actions.search_audit(_search(locals()), by=self.begin())
        headers = ["id", "at", "who", "surface", "event", "connector", "status", "ms", "bytes", ""]
        show(page, json, lambda: print_table(headers, map(_row, page.entries)))
        if page.more and not json:
            warn(f"There are older ones: add --before {page.entries[-1].id}.")

    @command()
    def export(
        self,
        format: Annotated[str, Option(help="csv, xlsx or jsonl.")] = "csv",
        connector: str | None = None,
        surface: Surface | None = None,
        who: str | None = None,
        event: AuditEvent | None = None,
        status: int | None = None,
        text: Text = None,
        since: Since = None,
        until: Until = None,
    ) -> None:
        """Write all that matches to standard output. Example: bulkhead audit export > audit.csv"""
        if format == "xlsx" and sys.stdout.isatty():
            raise Refusal("A workbook is not text. Send it to a file, with > NAME.xlsx.")
        sys.stdout.buffer.writelines(
            actions.export_audit(_search(locals()), format, by=self.begin())
        )

    @command()
    def verify(self, json: Json = False) -> None:
        """Look for entries that were edited or removed. Example: bulkhead audit verify"""
        verdict = actions.verify_audit(by=self.begin())
        if verdict.ok or json:
            show(verdict, json, verdict.summary)
        if not verdict.ok:
            way_out = "Once you know why, `bulkhead audit accept --reason TEXT` records that."
            raise Refusal(f"{verdict.summary} {way_out}")

    @command()
    def accept(self, reason: Annotated[str, Option()], json: Json = False) -> None:
        """Record that the damage so far is known. Example: bulkhead audit accept --reason …"""
        verdict = actions.accept_audit_damage(reason, by=self.begin())
        show(verdict, json, verdict.summary)


def _search(options: dict[str, Any]) -> AuditSearch:
    wanted = {name: options[name] for name in AuditSearch.model_fields.keys() & options.keys()}
    moments = {name: _moment(wanted[name]) for name in ("since", "until")}
    return AuditSearch.model_validate(wanted | moments)


def _row(entry: AuditEntry) -> tuple[object, ...]:
    at = f"{timezone.localtime(entry.at):%F %T}"
    what = " ".join(filter(None, [entry.method, entry.path, entry.detail]))
    figures = (entry.status, entry.duration_ms, entry.reply_bytes)
    return entry.id, at, entry.who, entry.surface, entry.event, entry.connector, *figures, what


def _moment(text: str | None) -> datetime | None:
    """A date or time in ISO 8601, in the installation's time zone unless it names another."""
    if text is None:
        return None
    try:
        parsed = datetime.fromisoformat(text.strip())
    except ValueError:
        raise Refusal(f"{text!r} is not a time such as 2025-03-01 or 2025-03-01T14:30.") from None
    return parsed if parsed.tzinfo else timezone.make_aware(parsed)
