from typing import Annotated

from django_typer.management import command
from typer import Argument, Option

from apps.analytics import traffic
from apps.core.actions import agreed
from apps.core.actors import Actor
from apps.core.commands import BulkheadCommand
from apps.core.terminal import Json, Yes, confirmation, print_table, show
from apps.site import actions
from apps.site.models import SiteMode
from apps.site.pages import wait_until_visible


class Command(BulkheadCommand):
    help = "Choose who can read the public site, and see how it is read."

    @command()
    def status(self, json: Json = False) -> None:
        """Show the site's mode and address. Example: bulkhead site status"""
        _show(self.begin(), json)

    @command()
    def mode(
        self, mode: Annotated[SiteMode, Argument(case_sensitive=False)], json: Json = False
    ) -> None:
        """Turn the site off, to share link only, or open. Example: bulkhead site mode link"""
        by = self.begin()
        actions.set_site_mode(mode, by=by, confirm=agreed)
        wait_until_visible()
        _show(by, json)

    @command("new-link")
    def new_link(self, yes: Yes = False, json: Json = False) -> None:
        """Replace the share link. Example: bulkhead site new-link --yes"""
        by = self.begin(agent_may=False)
        actions.renew_share_link(by=by, confirm=confirmation(yes))
        wait_until_visible()
        _show(by, json)

    @command()
    def rename(self, name: str, json: Json = False) -> None:
        """Set the name at the top of every page. Example: bulkhead site rename "Acme reports" """
        by = self.begin()
        actions.rename_site(name, by=by)
        wait_until_visible()
        _show(by, json)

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


def _show(by: Actor, as_json: bool) -> None:
    site = actions.show_site(by=by)
    text = (
        f"Name:     {site.name}\n"
        f"Mode:     {site.mode}. {actions.MEANINGS[site.mode]}\n"
        f"Address:  {site.url}\n"
        f"Pages:    {site.pages:,}"
    )
    show(vars(site), as_json, text)
