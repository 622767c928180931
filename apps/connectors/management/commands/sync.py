from functools import partial
from typing import Annotated, Any

from django_typer.management import command
from typer import Argument, Option

from apps.connectors import sync_requests, syncs
from apps.connectors.models import Sync, SyncRun
from apps.connectors.paging import Paging
from apps.connectors.sync_requests import SyncSource
from apps.connectors.syncs import binding, running
from apps.connectors.syncs.binding import SyncStatus
from apps.connectors.syncs.settings import SyncSettings
from apps.console.approvals import workflow
from apps.console.approvals.options import Wait
from apps.core import hints, inputs, schedules
from apps.core.actors import Actor
from apps.core.commands import BulkheadCommand
from apps.core.errors import Refusal
from apps.core.inputs import FieldsOf, Given
from apps.core.progress import progress_bar
from apps.core.terminal import Json, Yes, confirm, confirmation, print_table, show, warn

Id = Annotated[int, Argument(metavar="ID", help="From `bulkhead sync list`.")]
Listing = Annotated[Given, FieldsOf(Paging, panel="Paging, where it cannot be worked out")]
_SETTINGS = partial(FieldsOf, SyncSettings, without=Paging.model_fields, negatable=True)

RUN_KEYS = ("started_at", "by", "result", "added", "changed", "deleted", "missing", "change")


class Command(BulkheadCommand):
    help = "Keep a table up to date from a connector, on a schedule."

    @command()
    @inputs.as_options
    def add(
        self,
        *,
        given: Annotated[Given, _SETTINGS()],
        listing: Listing,
        wait: Wait = workflow.PATIENCE,
        json: Json = False,
    ) -> None:
        """Add a sync. It runs at its next time, or with `sync run`.

        Example: bulkhead sync add --connector github --path /repos/acme/site/issues
        --table dev.issues --key id --schedule "every hour"
        """
        source = SyncSource(settings=inputs.build(SyncSettings, given | listing))
        _save(source, self.begin(), wait, yes=True, json=json)

    @command()
    @inputs.as_options
    def change(
        self,
        sync_id: Id,
        *,
        given: Annotated[Given, _SETTINGS(partial=True)],
        listing: Listing,
        reset: Annotated[
            list[str] | None, Option(metavar="OPTION", help="Put its default back, as in: skip.")
        ] = None,
        wait: Wait = workflow.PATIENCE,
        yes: Yes = False,
        json: Json = False,
    ) -> None:
        """Replace the options that you give, and save the sync again.

        Example: bulkhead sync change 1 --schedule "every day at 6am" --add-columns
        """
        by, sync = self.begin(), syncs.find(sync_id)
        old = inputs.values_of(SyncSettings.of(sync)) | dict.fromkeys(map(_resettable, reset or ()))
        wanted = inputs.build(SyncSettings, old | given | listing)
        source = SyncSource(settings=wanted, sync=sync.pk, version=sync.version)
        _save(source, by, wait, yes=yes, json=json)

    @command()
    def run(self, sync_id: Id, yes: Yes = False, json: Json = False) -> None:
        """Run a sync now, even if it is paused. Example: bulkhead sync run 1"""
        by = self.begin(agent_may=False)

        def attempt(may_delete: int = 0) -> SyncRun:
            with progress_bar() as progress:
                return running.run_sync(sync_id, may_delete, by=by, progress=progress)

        try:
            done = attempt()
        except running.DeletionHeld as held:
            confirm(f"{held} Delete them?", yes=yes)
            done = attempt(held.missing)
        warn(*done.details.splitlines())
        undo = f" `bulkhead undo {done.change}` takes it back." if done.change else ""
        show(_run_document(done), json, done.message + undo)

    @command("list")
    def list_syncs(self, json: Json = False) -> None:
        """List the syncs, each with its last run and its next. Example: bulkhead sync list"""
        found = [_document(each) for each in binding.list_syncs(by=self.begin())]
        headers = ["id", "table", "connector", "schedule", "next run", "last run"]
        rows = [
            (
                *(each[name] for name in headers[:3]),
                schedules.describe(each["cron"]),
                "paused" if each["paused"] else f"{each['next_runs'][0]:%Y-%m-%d %H:%M}",
                each["last_run"]["message"] if each["last_run"] else "None yet.",
            )
            for each in found
        ]
        show({"syncs": found}, json, lambda: print_table(headers, rows))
        warn(*(f"Sync {each['id']}: {each['problem']}" for each in found if each["problem"]))

    @command("show")
    def show_sync(self, sync_id: Id, json: Json = False) -> None:
        """Show a sync's settings and its last run. Example: bulkhead sync show 1"""
        _show(binding.get_sync(sync_id, by=self.begin()), json)

    @command()
    def history(self, sync_id: Id, json: Json = False) -> None:
        """List a sync's runs. Example: bulkhead sync history 1"""
        runs = [_run_document(run) for run in syncs.list_sync_runs(sync_id, by=self.begin())]
        headers = ["started_at", "by", "result", "change", "message", "details"]
        rows = ([run[name] for name in headers] for run in runs)
        show({"runs": runs}, json, lambda: print_table(headers, rows))

    @command()
    def pause(self, sync_id: Id, json: Json = False) -> None:
        """Stop a sync's scheduled runs. Example: bulkhead sync pause 1"""
        syncs.pause_sync(sync_id, by=self.begin())
        show({"id": sync_id, "paused": True}, json, f"Sync {sync_id} is paused.")

    @command()
    def resume(self, sync_id: Id, json: Json = False) -> None:
        """Start them again, from the next time. Example: bulkhead sync resume 1"""
        syncs.resume_sync(sync_id, by=self.begin())
        show({"id": sync_id, "paused": False}, json, f"Sync {sync_id} is on.")

    @command()
    def remove(self, sync_id: Id, yes: Yes = False, json: Json = False) -> None:
        """Remove a sync and its list of runs. Its table stays. Example: bulkhead sync remove 1"""
        sync = syncs.remove_sync(sync_id, by=self.begin(), confirm=confirmation(yes))
        show({"removed": sync_id}, json, f"Removed sync {sync_id}. {sync.table} stays.")


def _resettable(option: str) -> str:
    optional = (
        n for n, each in inputs.inputs_of(SyncSettings).items() if not each.info.is_required()
    )
    names = {hints.option(name).removeprefix("--"): name for name in optional}
    if name := names.get(option.removeprefix("--").replace("_", "-")):
        return name
    raise Refusal(f"--reset takes one of {', '.join(names)}.")


def _save(source: SyncSource, by: Actor, wait: float, *, yes: bool, json: bool) -> None:
    request = sync_requests.save_sync(source, wait, by=by, confirm=confirmation(yes))
    if saved := Sync.objects.filter(request=request).first():
        _show(binding.get_sync(saved.pk, by=by), json)
    else:
        show({"request": request.pk, "state": request.state}, json, workflow.status(request))


def _show(status: SyncStatus, json: bool) -> None:
    sync, document = status.sync, _document(status)
    last = document["last_run"]
    facts = {"Sync": sync.pk} | SyncSettings.of(sync).facts()
    facts["Next runs"] = (
        ", ".join(f"{slot:%a %Y-%m-%d %H:%M}" for slot in document["next_runs"])
        or "None: it is paused."
    )
    facts["Last run"] = f"None yet. `bulkhead sync run {sync.pk}` runs it now."
    if last:
        at = last["started_at"].astimezone(sync.zone)
        facts["Last run"] = f"{at:%Y-%m-%d %H:%M}. {last['message']} {last['details']}".strip()
    if document["problem"]:
        facts["Problem"] = document["problem"]
    show(document, json, "\n".join(f"{heading + ':':<27}{fact}" for heading, fact in facts.items()))


def _document(status: SyncStatus) -> dict[str, Any]:
    return {
        "id": status.sync.pk,
        **SyncSettings.of(status.sync).as_fields(),
        "paused": not status.next_runs,
        "problem": " ".join(status.problems) or None,
        "next_runs": status.next_runs,
        "last_run": status.last_run and _run_document(status.last_run),
    }


def _run_document(run: SyncRun) -> dict[str, Any]:
    return {name: getattr(run, name) for name in (*RUN_KEYS, "message", "details")}
