"""The Console's side of code apps. Its table says what should run, and the loader makes it so."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import urlsplit

from django.conf import settings
from django.db import connections, transaction
from django.urls import reverse
from pydantic import TypeAdapter

from apps.console.approvals import workflow
from apps.console.approvals.models import Request
from apps.core.actions import Confirm, action
from apps.core.actors import Actor, StaffRole
from apps.core.errors import Outdated, Refusal
from apps.core.files import write_atomically
from apps.core.home import Home
from apps.core.surfaces import Database
from apps.core.text import counted
from apps.publishing import closed_columns, takedowns
from apps.publishing.closed_columns import ColumnLabels
from apps.site.models import Site
from apps.stack.maintenance import as_operator
from apps.store import notifications
from apps.tables import masks
from apps.tables.masks.reading import mask_of
from apps.tables.rises import RaisedColumn
from apps.workspace import file_masks
from apps.workspace.code_apps import hosting, loader
from apps.workspace.code_apps.releases import Release
from apps.workspace.models import App

#: Each is a process.
MAX_APPS = 20
#: The code of a refusal that whoever asked for the deployment may read.
NOT_DEPLOYED = "not_deployed"

WITHHELD = "Any more of it may quote values that are masked. An admin was told all."
#: The parts of a trial's output that hold no data: places in the code, a class and a status.
_DATA_FREE = re.compile(
    r'^ *File "[\w./-]+", line \d+|^[\w.]+(?:Error|Exception|DoesNotExist)(?=:|$)'
    r"|^Its first page answers with status \d+\.$",
    re.MULTILINE,
)


def release_of(app: App) -> Release:
    return Release.model_validate_json(app.release)


def address(app: App) -> str:
    if app.surface == "site":
        return f"{Site.current().url}apps/{app.name}/"
    # Read anew, because the operator may have chosen the port since this process started.
    home = Home(settings.HOME.root)
    console = urlsplit(settings.CONSOLE_URL)
    return f"{console.scheme}://{console.hostname}:{hosting.port(home)}/apps/{app.name}/"


def deploy(release: Release, request: Request, *, by: Actor) -> App:
    with _apps_locked():
        if App.objects.exclude(name=release.name).count() >= MAX_APPS:
            raise Refusal(f"{MAX_APPS} apps run already. Remove one first.", code=NOT_DEPLOYED)
        was_running = App.objects.filter(name=release.name).exists()
        app = App(
            name=release.name,
            title=release.manifest.title,
            surface=release.manifest.surface,
            release=release.model_dump_json(),
            digest=release.digest,
            request=request,
            approved_by=by.name,
        )
        app.save()
        if fault := _load().get(release.name):
            stays = "the version before it still runs" if was_running else "it was not deployed"
            failed = f"{release.name} could not be loaded, so {stays}.\n"
            for_asker = failed + _without_values(fault, app)
            raise Refusal(failed + fault, code=NOT_DEPLOYED, for_asker=for_asker)
    return app


def _without_values(fault: str, app: App) -> str:
    """Why an app did not load, for viewers and the agent.

    A Console app reads every column, and a search of its words would miss an amount or a date.
    """
    try:
        if app.surface == "console" and mask_of(masks.ANY_VIEWER):
            return "\n".join([*_DATA_FREE.findall(fault), WITHHELD])
        return file_masks.hide(fault, by=masks.ANY_VIEWER)
    except Refusal:
        return WITHHELD


@dataclass(frozen=True)
class DeployedApp:
    app: str
    surface: str
    url: str
    approved_by: str
    fault: str


@action("list the apps")
def list_apps(*, by: Actor) -> list[DeployedApp]:
    return [
        DeployedApp(app.name, app.surface, address(app), app.approved_by, app.fault)
        for app in App.objects.defer("release").order_by("name")
    ]


@action("remove an app", role=StaffRole.ADMIN, agent=False)
def remove_app(name: str, *, by: Actor, confirm: Confirm) -> App:
    app, subject = App.named(name), f"app:{name}"
    waiting = list(Request.objects.inbox().filter(subject=subject).values_list("pk", flat=True))
    users = "Visitors" if app.surface == "site" else "Staff"
    confirm(
        f"Take {app.title} down? {users} lose it until it is deployed and approved again. Its "
        "tables and its source stay."
        + f" This withdraws {counted(len(waiting), 'request')} to deploy it."
        * bool(waiting),
        (app.digest, waiting),
    )
    with transaction.atomic(using=Database.CONSOLE.alias):
        # First, since an approval too locks its request before the table.
        workflow.withdraw(subject, f"{by.name} took the app down.", by=by)
        with _apps_locked():
            if not App.objects.filter(pk=app.pk, digest=app.digest).delete()[0]:
                raise Outdated(f"{name} has just been removed or deployed anew. Look at it again.")
            _load()
    return app


def stop(name: str, why: str) -> None:
    """It then waits for a new approval. If the loader refuses now, `reconcile` tries again."""
    App.objects.filter(name=name).update(fault=why)
    with _apps_locked():
        _load()


def reconcile() -> None:
    """Put right what a restore, or a crash in the middle of an approval, has left."""
    with _apps_locked(wait=False):
        running = {app.name: app.digest for app in hosting.hosted(settings.HOME).values()}
        wanted = dict(App.objects.filter(fault="").values_list("name", "digest"))
        for name, fault in _load().items() if running != wanted else ():
            App.objects.filter(name=name).update(fault=_without_values(fault, App.named(name)))
            link = reverse("workspace:app", args=[name])
            notifications.notify(
                f"The app {name} could not be loaded",
                fault,
                headline="An app could not be loaded",
                link=link,
            )


@contextmanager
def _apps_locked(*, wait: bool = True) -> Iterator[None]:
    """Others wait for the commit, or they would undo a load whose row they cannot see yet."""
    alias = Database.CONSOLE.alias
    with transaction.atomic(using=alias), connections[alias].cursor() as cursor:
        cursor.execute("LOCK TABLE workspace_app IN EXCLUSIVE MODE" + ("" if wait else " NOWAIT"))
        yield


def _load() -> dict[str, str]:
    releases = [release_of(app) for app in App.objects.filter(fault="").order_by("name")]
    wanted = TypeAdapter(list[Release]).dump_json(releases)
    write_atomically(hosting.wanted_file(settings.HOME), wanted, mode=0o600)
    return as_operator(loader.load)(settings.HOME)


def stop_exposing_apps(raised: Collection[RaisedColumn]) -> list[str]:
    """Stop each site app whose files, such as its rows, hold values that are now confidential."""
    running = list(App.objects.filter(surface="site", fault=""))
    secret = takedowns.newly_secret(ColumnLabels.load(), raised) if running else []
    suspects = {app.name: takedowns.could_have_copied(secret, app.approved_at) for app in running}
    if not any(suspects.values()):
        return []
    files = {app.name: release_of(app).files for app in running}
    found, gaps = takedowns.values_in(files, suspects)
    notes = [f"Check the site's apps yourself. {gap}" for gap in gaps]
    for name, columns in found.items():
        why = (
            f"{closed_columns.describe(columns, 'became')}, and the app's files hold values from "
            "there. It runs again once a new request to deploy it is approved."
        )
        try:
            stop(name, why)
            notes.append(f"The site app {name} is stopped: {why}")
        except Refusal as refusal:
            notes.append(f"The site app {name} has yet to stop. {refusal} {why}")
    return notes
