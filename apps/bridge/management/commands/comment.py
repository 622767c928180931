from typing import Annotated

from django_typer.management import command
from typer import Option

from apps.bridge import comments
from apps.bridge.models import CommentStatus
from apps.core.commands import BulkheadCommand
from apps.core.terminal import Json, print_table, show, warn
from apps.site import actions
from apps.site.pages import wait_until_visible

COLUMNS = ["id", "slug", "author", "created_at", "queued_by", "body"]


class Command(BulkheadCommand):
    help = "Moderate the comments on the public site."

    @command("list")
    def list_comments(
        self,
        status: Annotated[CommentStatus, Option(case_sensitive=False)] = CommentStatus.PENDING,
        search: Annotated[str, Option(help="A slug, or words in the name or comment.")] = "",
        limit: Annotated[int, Option(min=1, max=100_000)] = 100,
        json: Json = False,
    ) -> None:
        """List comments, by default those that wait. Example: bulkhead comment list"""
        found = comments.list_comments(status, search, by=self.begin())
        listed, total = list(found.values(*COLUMNS)[:limit]), found.count()
        rows = [list(comment.values()) for comment in listed]
        table = (lambda: print_table(COLUMNS, rows)) if rows else f"No {status} comments."
        show({"comments": listed, "total": total}, json, table)
        if total > limit:
            warn(f"These are {limit:,} of {total:,}. Raise --limit to see more.")

    @command()
    def approve(self, ids: list[int], json: Json = False) -> None:
        """Show comments on the site. Example: bulkhead comment approve 12 13"""
        self._decide(ids, CommentStatus.APPROVED, json)

    @command()
    def reject(self, ids: list[int], json: Json = False) -> None:
        """Keep comments off the site, or take them off. Example: bulkhead comment reject 14"""
        self._decide(ids, CommentStatus.REJECTED, json)

    @command()
    def add(self, slug: str, text: str, author: str = "", json: Json = False) -> None:
        """Queue a comment as staff. Example: bulkhead comment add revenue "Fixed, thanks." """
        added = actions.add_comment(slug, text, author=author, by=self.begin(agent_may=False))
        hint = f"Queued. `bulkhead comment approve {added.pk}` shows it on the site."
        show({"id": added.pk}, json, hint)

    def _decide(self, ids: list[int], status: CommentStatus, as_json: bool) -> None:
        by = self.begin(agent_may=False)
        changed = comments.decide_comments(ids, status, by=by)
        wait_until_visible()
        show({"changed": changed}, as_json, f"{status.label}: {changed:,}.")
