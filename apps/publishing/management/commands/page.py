import re
from dataclasses import astuple
from functools import partial
from pathlib import Path
from typing import Annotated

from django_typer.management import command
from typer import Argument, Option

from apps.agent import audit
from apps.console.approvals import workflow
from apps.console.approvals.options import CheckOnly, Override, Wait, show_verdict
from apps.core.actions import agreed
from apps.core.commands import BulkheadCommand
from apps.core.errors import Refusal
from apps.core.schedules import describe
from apps.core.terminal import Json, print_table, show, warn
from apps.core.text import counted
from apps.publishing import actions, page_source, publications, refreshes
from apps.publishing.page_requests import RollbackSource

SourcePath = Annotated[Path, Argument(metavar="FILE.md", help="A page, or a folder of them.")]
Slug = Annotated[str | None, Option(help="Publish under this slug.")]
Exclude = Annotated[
    list[str] | None, Option(metavar="PATTERN", help="Leave these out of a folder.")
]


class Command(BulkheadCommand):
    help = "Submit, publish, refresh, roll back and unpublish pages."

    @command()
    def submit(
        self,
        file: SourcePath,
        slug: Slug = None,
        exclude: Exclude = None,
        check: CheckOnly = False,
        wait: Wait = workflow.PATIENCE,
        json: Json = False,
    ) -> None:
        """Ask an admin to publish a page. Example: bulkhead page submit revenue.md"""
        source = page_source.read(file, slug=slug, exclude=exclude or ())
        by = self.begin()
        if check:
            with audit.command(by, "submit_page", path=str(file), check=True) as outcome:
                verdict = actions.check_page(source, wait, by=by)
                outcome(verdict.summary)
            show_verdict(verdict, json)
            return
        done = actions.submit_page(source, wait, by=by)
        warn(*done.notes)
        show({"slug": done.slug} | done.request.summary(), json, workflow.status(done.request))

    @command()
    def publish(
        self,
        file: SourcePath,
        slug: Slug = None,
        exclude: Exclude = None,
        override: Override = "",
        json: Json = False,
    ) -> None:
        """Submit a page and approve it at once. Example: bulkhead page publish revenue.md"""
        source = page_source.read(file, slug=slug, exclude=exclude or ())
        _show_published(actions.publish_page(source, override, by=self.begin()), json)

    @command()
    def unpublish(self, slug: str, json: Json = False) -> None:
        """Take a page off the site. Example: bulkhead page unpublish revenue"""
        publication = actions.unpublish_page(slug, by=self.begin(), confirm=agreed)
        back = f"`bulkhead page rollback {publication}` brings it back"
        show({"slug": publication.slug}, json, f"Unpublished {publication}. {back}.")

    @command()
    def rollback(
        self,
        slug: str,
        to: Annotated[int | None, Option(metavar="REVISION", help="Default: the last.")] = None,
        override: Override = "",
        json: Json = False,
    ) -> None:
        """Make an earlier revision live again. Example: bulkhead page rollback revenue --to 2"""
        by, earlier = self.begin(), RollbackSource(slug=slug, revision=to)
        if by.is_agent:
            request = actions.request_rollback(earlier, by=by)
            show({"slug": slug} | request.summary(), json, workflow.status(request))
        else:
            _show_published(actions.roll_back_page(earlier, override, by=by), json)

    @command()
    def refresh(self, slug: str, json: Json = False) -> None:
        """Run a page's reports again, as a schedule does. Example: bulkhead page refresh revenue"""
        outcome = refreshes.refresh_page(slug, by=self.begin())
        document = {"slug": slug, "request": outcome.request and outcome.request.pk}
        show(document | {"message": outcome.message}, json, outcome.message)

    @command()
    def schedule(
        self,
        slug: str,
        schedule: Annotated[str, Argument(help="Words, a cron expression, or off.")],
        json: Json = False,
    ) -> None:
        """Refresh a page regularly. Example: bulkhead page schedule revenue 'daily at 6am'"""
        publication = refreshes.schedule_page(slug, schedule, by=self.begin())
        due = refreshes.next_refresh(publication)
        text = f"It is next refreshed on {due:%-d %B %Y at %H:%M %Z}." if due else "It is off."
        show({"slug": publication.slug, "cron": publication.schedule, "next_run": due}, json, text)

    @command("list")
    def list_pages(self, json: Json = False) -> None:
        """List what is or has been published. Example: bulkhead page list"""
        found = actions.list_pages(by=self.begin())
        if found.site_is_off:
            warn(publications.site_off_note())
        warn(*(f"{p.slug} is taken down: {p.taken_down}" for p in found.pages if p.taken_down))
        if found.dashboards:
            warn(f"Dashboards, which are only in the Console: {', '.join(found.dashboards)}.")
        if found.backlog:
            warn(f"The site has yet to get {counted(found.backlog, 'change')}.")
        rows = [(p.slug, p.title, p.revision, describe(p.schedule), p.url) for p in found.pages]
        draw = partial(print_table, ["slug", "title", "revision", "schedule", "url"], rows)
        show(found, json, draw if rows else "Nothing is published.")

    @command()
    def history(self, slug: str, json: Json = False) -> None:
        """List a page's revisions. Example: bulkhead page history revenue"""
        found = actions.list_revisions(slug, by=self.begin())
        headers = ["revision", "current", "cause", "by", "at", "request", "sha256"]
        show(found, json, partial(print_table, headers, map(astuple, found.revisions)))

    @command()
    def source(self, slug: str, revision: int | None = None, json: Json = False) -> None:
        """Print a page's Markdown. Example: bulkhead page source revenue > revenue.md"""
        found = actions.read_source(slug, revision, by=self.begin())
        if found.is_folder and not json:
            raise Refusal(f"{found.slug} is a folder. --json prints all of its files.")
        show(found, json, re.sub(r"\r\n?", "\n", "".join(found.files.values())).removesuffix("\n"))


def _show_published(done: actions.PublishedPage, as_json: bool) -> None:
    warn(*done.notes)
    show(done, as_json, done.message)
