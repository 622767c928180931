import re
from pathlib import Path
from typing import Annotated, Any

from django_typer.management import command
from typer import Argument, Option

from apps.console.approvals import workflow
from apps.console.approvals.models import Request
from apps.console.approvals.options import Override, Wait
from apps.core.commands import BulkheadCommand
from apps.core.errors import Refusal
from apps.core.terminal import Json, print_table, show, warn
from apps.core.text import counted
from apps.publishing import drafts, page_source, publications, refreshes
from apps.publishing.models import Delivery, Publication
from apps.publishing.page_requests import PUBLISH, ROLLBACK, RollbackSource
from apps.site import pages

Source = Annotated[Path, Argument(metavar="FILE.md", help="A page, or a folder of them.")]
Slug = Annotated[str | None, Option(help="Publish under this slug.")]
Exclude = Annotated[
    list[str] | None, Option(metavar="PATTERN", help="Leave these out of a folder.")
]


class Command(BulkheadCommand):
    help = "Submit, publish, refresh, roll back and unpublish pages."

    @command()
    def submit(
        self,
        file: Source,
        slug: Slug = None,
        exclude: Exclude = None,
        wait: Wait = workflow.PATIENCE,
        json: Json = False,
    ) -> None:
        """Ask an admin to publish a page. Example: bulkhead page submit revenue.md"""
        manuscript = page_source.read(file, slug=slug, exclude=exclude or ())
        by = self.begin()
        outline = page_source.outline(manuscript)
        request = workflow.ask(PUBLISH, manuscript, by=by, wait=wait)
        warn(*outline.notes)
        show({"slug": outline.slug} | request.summary(), json, workflow.status(request))

    @command()
    def publish(
        self,
        file: Source,
        slug: Slug = None,
        exclude: Exclude = None,
        override: Override = "",
        json: Json = False,
    ) -> None:
        """Submit a page and approve it at once. Example: bulkhead page publish revenue.md"""
        manuscript = page_source.read(file, slug=slug, exclude=exclude or ())
        request = workflow.ask_and_approve(PUBLISH, manuscript, by=self.begin(), override=override)
        _show_live(request, json)

    @command()
    def unpublish(self, slug: str, json: Json = False) -> None:
        """Take a page off the site. Example: bulkhead page unpublish revenue"""
        publication = publications.unpublish(slug, by=self.begin())
        _require_delivered(publication.slug)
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
            request = workflow.ask(ROLLBACK, earlier, by=by)
            show({"slug": slug} | request.summary(), json, workflow.status(request))
        else:
            _show_live(workflow.ask_and_approve(ROLLBACK, earlier, by=by, override=override), json)

    @command()
    def refresh(self, slug: str, json: Json = False) -> None:
        """Run a page's reports again, as a schedule does. Example: bulkhead page refresh revenue"""
        outcome = refreshes.refresh(slug, by=self.begin())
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
        publication = refreshes.set_schedule(slug, schedule, by=self.begin())
        due = refreshes.next_refresh(publication)
        text = f"It is next refreshed on {due:%-d %B %Y at %H:%M %Z}." if due else "It is off."
        show({"slug": publication.slug, "cron": publication.schedule, "next_run": due}, json, text)

    @command("list")
    def list_pages(self, json: Json = False) -> None:
        """List what is or has been published. Example: bulkhead page list"""
        self.begin()
        is_off = publications.site_is_off()
        rows = [
            (p.slug, p.title, p.live, p.schedule, None if is_off else publications.address_of(p))
            for p in Publication.objects.all()
        ]
        if is_off:
            warn(publications.SITE_IS_OFF)
        for page in Publication.objects.exclude(taken_down=""):
            warn(f"{page} is taken down: {page.taken_down}")
        if backlog := Delivery.objects.count():
            warn(f"The site has yet to get {counted(backlog, 'change')}.")
        keys = ["slug", "title", "revision", "schedule", "url"]
        _show_rows("pages", keys, rows, json, backlog=backlog, site_is_off=is_off)

    @command()
    def history(self, slug: str, json: Json = False) -> None:
        """List a page's revisions. Example: bulkhead page history revenue"""
        self.begin()
        publication = Publication.objects.named(slug)
        rows = [
            (r.number, r.number == publication.live, r.cause, r.by, r.at, r.request_id, r.sha256)
            for r in publication.revisions.all()
        ]
        is_off = publications.site_is_off()
        keys = ["revision", "live" if json else "current", "cause", "by", "at", "request", "sha256"]
        _show_rows("revisions", keys, rows, json, slug=publication.slug, site_is_off=is_off)

    @command()
    def source(self, slug: str, revision: int | None = None, json: Json = False) -> None:
        """Print a page's Markdown. Example: bulkhead page source revenue > revenue.md"""
        by = self.begin()
        publication = Publication.objects.named(slug)
        number = revision or publication.last
        manuscript = drafts.published(publication, number, by=by)
        if manuscript.folder is not None and not json:
            raise Refusal(f"{publication} is a folder. --json prints all of its files.")
        text = re.sub(r"\r\n?", "\n", manuscript.text).removesuffix("\n")
        show({"slug": publication.slug, "revision": number, "files": manuscript.texts}, json, text)


def _show_live(request: Request, as_json: bool) -> None:
    rendition = PUBLISH.details_of(request)
    _require_delivered(rendition.slug)
    warn(*rendition.notes)
    document = {
        "slug": rendition.slug,
        "url": pages.url_of(rendition.slugs[0]),
        "site_is_off": publications.site_is_off(),
        "request": request.pk,
        "revision": Publication.objects.named(rendition.slug).live,
        "pages": rendition.slugs,
    }
    show(document, as_json, request.message)


def _require_delivered(slug: str) -> None:
    if stuck := Delivery.objects.filter(publication=slug).last():
        raise Refusal(
            f"The change is recorded, but has not reached the site: {stuck.error}. "
            "The worker tries again every few seconds, and `bulkhead page list` shows the backlog."
        )


def _show_rows(name: str, keys: list[str], rows: list[Any], as_json: bool, **more: Any) -> None:
    document = more | {name: [dict(zip(keys, row, strict=True)) for row in rows]}
    show(document, as_json, (lambda: print_table(keys, rows)) if rows else "Nothing is published.")
