from typing import Annotated

from django_typer.management import command
from typer import Option

from apps.bridge import moderation
from apps.bridge.models import Status
from apps.core.commands import BulkheadCommand
from apps.core.terminal import Json, print_table, show, warn
from apps.site import replies
from apps.site.changes import wait_until_visible

COLUMNS = ["id", "slug", "author", "created_at", "queued_by", "body"]


class Command(BulkheadCommand):
    help = "Moderate the comments on the public site."

    @command("list")
    def list_comments(
        self,
        status: Annotated[Status, Option(case_sensitive=False)] = Status.PENDING,
        search: Annotated[str, Option(help="A slug, or words in the name or comment.")] = "",
        limit: Annotated[int, Option(min=1, max=100_000)] = 100,
        json: Json = False,
    ) -> None:
        """List comments, by default those that wait. Example: bulkhead comment list"""
        self.begin()
        found = moderation.find(status, search)
        comments, total = list(found.values(*COLUMNS)[:limit]), found.count()
        rows = [list(comment.values()) for comment in comments]
        table = (lambda: print_table(COLUMNS, rows)) if rows else f"No {status} comments."
        show({"comments": comments, "total": total}, json, table)
        if total > limit:
            warn(f"These are {limit:,} of {total:,}. Raise --limit to see more.")

    @command()
    def approve(self, ids: list[int], json: Json = False) -> None:
        """Show comments on the site. Example: bulkhead comment approve 12 13"""
        self._decide(ids, Status.APPROVED, json)

    @command()
    def reject(self, ids: list[int], json: Json = False) -> None:
        """Keep comments off the site, or take them off. Example: bulkhead comment reject 14"""
        self._decide(ids, Status.REJECTED, json)

    @command()
    def add(self, slug: str, text: str, author: str = "", json: Json = False) -> None:
        """Queue a comment as staff. Example: bulkhead comment add revenue "Fixed, thanks." """
        entry = replies.queue(slug, text, author=author, by=self.begin(agent_may=False))
        hint = f"Queued. `bulkhead comment approve {entry.pk}` shows it on the site."
        show({"id": entry.pk}, json, hint)

    def _decide(self, ids: list[int], status: Status, as_json: bool) -> None:
        by = self.begin(agent_may=False)
        changed = moderation.decide(moderation.by_ids(ids), status, by=by)
        wait_until_visible()
        show({"changed": changed}, as_json, f"{status.label}: {changed:,}.")
