from typing import Annotated

from django_typer.management import command
from typer import Option

from apps.console.approvals import workflow
from apps.console.approvals.options import Wait
from apps.core.terminal import Json, print_table, show, warn
from apps.tables.management.commands import app as schemas
from apps.workspace import files
from apps.workspace.code_apps import deploy_requests, deployment
from apps.workspace.code_apps.deploy_requests import DEPLOY
from apps.workspace.code_apps.releases import Surface
from apps.workspace.models import App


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
        self.begin()
        made, folder = deploy_requests.scaffold(name, surface), files.root() / "apps" / name
        message = f"Made {folder}. Edit it, then run `bulkhead app deploy {name}`."
        show({"app": name, "path": folder, "files": made}, json, message)

    @command()
    def deploy(self, name: str, wait: Wait = workflow.PATIENCE, json: Json = False) -> None:
        """Ask an admin to run an app as it is now. Example: bulkhead app deploy desk"""
        by = self.begin()
        request = workflow.ask(DEPLOY, deploy_requests.read_app(name), by=by, wait=wait)
        show({"app": name} | request.summary(), json, workflow.status(request))

    @command("list")
    def list_apps(self, json: Json = False) -> None:
        """List the deployed code apps. Example: bulkhead app list"""
        self.begin()
        keys = ["app", "surface", "url", "approved_by", "fault"]
        apps = App.objects.order_by("name")
        rows = [(a.name, a.surface, deployment.address(a), a.approved_by, a.fault) for a in apps]
        if any(map(deployment.is_switched_off, apps)):
            warn("The site is off, so its apps do not answer. `bulkhead site mode open` opens it.")
        document = {"apps": [dict(zip(keys, row, strict=True)) for row in rows]}
        show(document, json, lambda: print_table(keys, rows))

    @command()
    def remove(self, name: str, json: Json = False) -> None:
        """Stop an app. Its tables and its source stay. Example: bulkhead app remove desk"""
        by = self.begin(agent_may=False)
        deployment.remove(App.named(name), by=by)
        show({"removed": name}, json, f"{name} runs no more, until it is deployed again.")
