from typing import Annotated

from django_typer.management import command
from typer import Argument, Option

from apps.analytics import traffic
from apps.core.commands import BulkheadCommand
from apps.core.terminal import Json, Yes, confirm, print_table, show
from apps.site import access
from apps.site.changes import wait_until_visible
from apps.site.models import Mode, Page, Site


class Command(BulkheadCommand):
    help = "Choose who can read the public site, and see how it is read."

    @command()
    def status(self, json: Json = False) -> None:
        """Show the site's mode and address. Example: bulkhead site status"""
        self.begin()
        _show(Site.current(), json)

    @command()
    def mode(
        self, mode: Annotated[Mode, Argument(case_sensitive=False)], json: Json = False
    ) -> None:
        """Turn the site off, to share link only, or open. Example: bulkhead site mode link"""
        site = access.set_mode(mode, by=self.begin())
        wait_until_visible()
        _show(site, json)

    @command("new-link")
    def new_link(self, yes: Yes = False, json: Json = False) -> None:
        """Replace the share link. Example: bulkhead site new-link --yes"""
        by = self.begin(agent_may=False)
        confirm("Everyone who has the old link will be shut out. Replace it?", yes=yes)
        site = access.renew_link(by=by)
        wait_until_visible()
        _show(site, json)

    @command()
    def rename(self, name: str, json: Json = False) -> None:
        """Set the name at the top of every page. Example: bulkhead site rename "Acme reports" """
        site = access.rename(name, by=self.begin())
        wait_until_visible()
        _show(site, json)

    @command()
    def visits(
        self,
        days: Annotated[int, Option(min=1, max=3650, help="Counting today.")] = 30,
        json: Json = False,
    ) -> None:
        """Count views and verdicts by page. Example: bulkhead site visits --days 7"""
        self.begin()
        period = traffic.last_days(days)
        pages, referrers = traffic.pages(period, most=10_000), traffic.referrers(period, most=20)
        document = {"days": days, "pages": pages, "referrers": referrers}
        columns = ["slug", "views", "visitors", "helpful", "unhelpful"]
        rows = [[page[column] for column in columns] for page in pages]
        show(document, json, (lambda: print_table(columns, rows)) if rows else "No visits yet.")


def _show(site: Site, as_json: bool) -> None:
    pages = Page.objects.count()
    text = (
        f"Name:     {site.name}\n"
        f"Mode:     {site.mode}. {access.MEANINGS[Mode(site.mode)]}\n"
        f"Address:  {site.url}\n"
        f"Pages:    {pages:,}"
    )
    show({"name": site.name, "mode": site.mode, "url": site.url, "pages": pages}, as_json, text)
