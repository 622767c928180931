from dataclasses import astuple
from typing import Annotated

from django_typer.management import command
from typer import Option

from apps.agent import audit
from apps.console.approvals import workflow
from apps.console.approvals.options import CheckOnly, Wait, show_verdict
from apps.core.actions import agreed
from apps.core.terminal import Json, print_table, show, warn
from apps.publishing import publications
from apps.tables.management.commands import app as schemas
from apps.workspace import files
from apps.workspace.code_apps import deploy_requests, deployment
from apps.workspace.code_apps.releases import Surface


class Command(schemas.Command):
    help = "Keep an app's schema and code in the workspace's apps/, and put them to work."

    @command()
    def new(
        self,
        name: str,
        surface: Annotated[Surface, Option(help="For staff, or for visitors.")],
        json: Json = False,
    ) -> None:
        """Scaffold a Django app. Example: bulkhead app new desk --surface console"""
        by, folder = self.begin(), files.root() / "apps" / name
        with audit.command(by, "new_app", name=name) as outcome:
            made = deploy_requests.new_app(name, surface, by=by)
            outcome(f"Made apps/{name}.")
        message = f"Made {folder}. Edit it, then run `bulkhead app deploy {name}`."
        show({"app": name, "path": folder, "files": made}, json, message)

    @command()
    def deploy(
        self,
        name: str,
        check: CheckOnly = False,
        wait: Wait = workflow.PATIENCE,
        json: Json = False,
    ) -> None:
        """Ask an admin to run an app as it is now. Example: bulkhead app deploy desk"""
        by = self.begin()
        if check:
            with audit.command(by, "submit_code", path=f"apps/{name}", check=True) as outcome:
                verdict = deploy_requests.check_app(name, wait, by=by)
                outcome(verdict.summary)
            show_verdict(verdict, json)
            return
        request = deploy_requests.submit_app(name, wait, by=by)
        show({"app": name} | request.summary(), json, workflow.status(request))

    @command("list")
    def list_apps(self, json: Json = False) -> None:
        """List the deployed code apps. Example: bulkhead app list"""
        apps = deployment.list_apps(by=self.begin())
        if any(app.surface == "site" for app in apps) and publications.site_is_off():
            warn("The site is off, so its apps do not answer. `bulkhead site mode open` opens it.")
        headers = ["app", "surface", "url", "approved_by", "fault"]
        show({"apps": apps}, json, lambda: print_table(headers, map(astuple, apps)))

    @command()
    def remove(self, name: str, json: Json = False) -> None:
        """Stop an app. Its tables and its source stay. Example: bulkhead app remove desk"""
        deployment.remove_app(name, by=self.begin(), confirm=agreed)
        show({"removed": name}, json, f"{name} runs no more, until it is deployed again.")
