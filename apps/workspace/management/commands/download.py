from pathlib import Path
from typing import Annotated

from django.conf import settings
from django.utils import timezone
from django_typer.management import command
from typer import Argument, Option

from apps.agent import audit
from apps.core.actions import agreed
from apps.core.commands import BulkheadCommand
from apps.core.terminal import Json, print_table, show, warn
from apps.tables.catalog import Label
from apps.workspace import downloads

File = Annotated[str, Argument(metavar="PATH", help="A file in the workspace's downloads/.")]


class Command(BulkheadCommand):
    help = "Hand files in the workspace's downloads/ to staff."

    @command()
    def add(self, path: File, json: Json = False) -> None:
        """Serve a file to staff. Example: bulkhead download add downloads/leads.csv"""
        path, by = _from_here(path), self.begin()
        with audit.command(by, "register_download", path=path) as outcome:
            download = downloads.add_download(path, by=by)
            outcome(f"{download.audience} can download {download.path}.")
        show({"path": download.path, "url": download.url}, json, download.url)

    @command()
    def link(
        self,
        path: File,
        hours: Annotated[float, Option(help="How long it works, up to 720.")] = 24,
        json: Json = False,
    ) -> None:
        """Make a link that needs no login. Example: bulkhead download link leads.csv --hours 2"""
        path, by = _from_here(path), self.begin()
        link = downloads.share_download(path, hours, by=by)
        until = timezone.localtime(link.expires_at)
        warn(f"Anyone with this link gets the file until {until:%F %R %Z}.")
        show(link, json, link.url)

    @command("list")
    def list_downloads(self, json: Json = False) -> None:
        """List the files that are served. Example: bulkhead download list"""
        found = downloads.list_downloads(by=self.begin())
        rows = [(each.path, each.label, each.url) for each in found]
        listed = [{"path": path, "label": label, "url": url} for path, label, url in rows]
        show({"downloads": listed}, json, lambda: print_table(["file", "label", "address"], rows))

    @command()
    def label(self, path: File, label: Label, json: Json = False) -> None:
        """Say who may fetch a file. Example: bulkhead download label totals.csv internal"""
        path, by = _from_here(path), self.begin()
        download = downloads.label_download(path, label, by=by)
        told = f"{download.audience} can fetch {download}, for as long as it stays as it is."
        show({"path": download.path, "label": download.label}, json, told)

    @command()
    def remove(self, path: File, json: Json = False) -> None:
        """Stop serving a file, by any link too. Example: bulkhead download remove leads.csv"""
        path, by = _from_here(path), self.begin()
        with audit.command(by, "withdraw_download", path=path) as outcome:
            download = downloads.withdraw_download(path, by=by, confirm=agreed)
            outcome(f"{download} is no longer served.")
        show({"removed": download.path}, json, f"{download} is no longer served. The file stays.")


def _from_here(path: str) -> str:
    """Inside `downloads/`, a relative path means what it means to the shell."""
    here = Path.cwd()
    return str(here / path) if here.is_relative_to(settings.HOME.downloads) else path
