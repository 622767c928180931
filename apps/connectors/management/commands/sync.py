from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from django_typer.management import command
from typer import Argument, Option

from apps.connectors import sync_requests, syncs
from apps.connectors import terminal as listing
from apps.connectors.models import Sync, SyncRun
from apps.connectors.paging import Paging
from apps.connectors.sync_requests import SyncSource
from apps.connectors.syncs import binding, running
from apps.connectors.syncs.settings import READING, SyncSettings, read_options
from apps.console.approvals import workflow
from apps.console.approvals.options import Wait
from apps.core.actors import Actor, StaffRole
from apps.core.commands import BulkheadCommand
from apps.core.errors import Refusal
from apps.core.progress import progress_bar
from apps.core.terminal import Json, Yes, confirm, print_table, show, warn
from apps.tables import terminal

SCHEDULE = "Such as: every hour, or every Monday at 7am."
KEY = "The field that identifies a record."

Id = Annotated[int, Argument(metavar="ID", help="From `bulkhead sync list`.")]
DeleteMissing = Annotated[bool | None, Option(help="Delete the rows that the API lacks.")]
AddColumns = Annotated[bool | None, Option(help="Add a column for a new field.")]
Widen = Annotated[bool | None, Option(help="Widen a column's type to fit new values.")]
Timezone = Annotated[str | None, Option(help="Of the schedule, if not the installation's.")]
Skip = Annotated[list[str] | None, Option(metavar="FIELD", help="Leave this field out.")]
Rename = Annotated[list[str] | None, Option(metavar="FIELD=COLUMN", help="Put it in this column.")]
DataTimezone = Annotated[str | None, Option(help="Of the API's times that name none.")]

RUN_KEYS = ("started_at", "by", "result", "added", "changed", "deleted", "missing", "change")


class Command(BulkheadCommand):
    help = "Keep a table up to date from a connector, on a schedule."

    @command()
    def add(
        self,
        connector: Annotated[str, Option(metavar="NAME")],
        path: Annotated[str, Option(help="The first page, as /users?limit=100.")],
        table: Annotated[str, Option(metavar="APP.NAME", help="The first run makes it.")],
        key: Annotated[list[str], Option(help=KEY)],
        schedule: Annotated[str, Option(help=SCHEDULE)],
        timezone: Timezone = None,
        delete_missing: DeleteMissing = None,
        add_columns: AddColumns = None,
        widen: Widen = None,
        skip: Skip = None,
        rename: Rename = None,
        types: terminal.Types = None,
        date_order: terminal.DateOrder = None,
        decimal: terminal.DecimalMark = None,
        data_timezone: DataTimezone = None,
        method: listing.Method = None,
        body: listing.Body = None,
        records: listing.Records = None,
        next: listing.Next = None,
        cursor_parameter: listing.CursorParameter = None,
        page_parameter: listing.PageParameter = None,
        offset_parameter: listing.OffsetParameter = None,
        ignore: listing.Ignore = None,
        one_page: listing.OnePage = False,
        max_pages: listing.MaxPages = None,
        wait: Wait = workflow.PATIENCE,
        json: Json = False,
    ) -> None:
        """Add a sync. It runs at its next time, or with `sync run`.

        Example: bulkhead sync add --connector github --path /repos/acme/site/issues
        --table dev.issues --key id --schedule "every hour"
        """
        wanted = _settings({}, locals())
        _save(SyncSource(settings=wanted), self.begin(), wait, json)

    @command()
    def change(
        self,
        sync_id: Id,
        connector: Annotated[str | None, Option(metavar="NAME")] = None,
        path: Annotated[str | None, Option(help="The first page.")] = None,
        table: Annotated[str | None, Option(metavar="APP.NAME")] = None,
        key: Annotated[list[str] | None, Option(help=KEY)] = None,
        schedule: Annotated[str | None, Option(help=SCHEDULE)] = None,
        timezone: Timezone = None,
        delete_missing: DeleteMissing = None,
        add_columns: AddColumns = None,
        widen: Widen = None,
        skip: Skip = None,
        rename: Rename = None,
        types: terminal.Types = None,
        date_order: terminal.DateOrder = None,
        decimal: terminal.DecimalMark = None,
        data_timezone: DataTimezone = None,
        method: listing.Method = None,
        body: listing.Body = None,
        records: listing.Records = None,
        next: listing.Next = None,
        cursor_parameter: listing.CursorParameter = None,
        page_parameter: listing.PageParameter = None,
        offset_parameter: listing.OffsetParameter = None,
        ignore: listing.Ignore = None,
        one_page: listing.OnePage = False,
        max_pages: listing.MaxPages = None,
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
        options = locals()
        by, sync = self.begin(), syncs.find(sync_id)
        accepted = sync_requests.accepted_by_saving(sync, by=by)
        wanted = _settings(_without(SyncSettings.of(sync).model_dump(), reset or ()), options)
        if accepted and by.has(StaffRole.ADMIN):
            confirm(f"{' '.join(accepted)} Save it?", yes=yes)
        _save(SyncSource(settings=wanted, sync=sync.pk, version=sync.version), by, wait, json)

    @command()
    def run(self, sync_id: Id, yes: Yes = False, json: Json = False) -> None:
        """Run a sync now, even if it is paused. Example: bulkhead sync run 1"""
        by = self.begin(agent_may=False)

        def attempt(may_delete: int = 0) -> SyncRun:
            with progress_bar() as progress:
                return running.run(sync_id, by=by, may_delete=may_delete, progress=progress)

        try:
            done = attempt()
        except running.Held as held:
            confirm(f"{held} Delete them?", yes=yes)
            done = attempt(held.missing)
        warn(*done.details.splitlines())
        undo = f" `bulkhead undo {done.change}` takes it back." if done.change else ""
        show(_run_document(done), json, done.message + undo)

    @command("list")
    def list_syncs(self, json: Json = False) -> None:
        """List the syncs, each with its last run and its next. Example: bulkhead sync list"""
        by = self.begin()
        found = [_document(sync, by) for sync in Sync.objects.all()]
        headers = ["id", "table", "connector", "schedule", "next run", "last run"]
        rows = [
            (
                *(each[name] for name in headers[:4]),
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
        by = self.begin()
        _show(syncs.find(sync_id), by, json)

    @command()
    def history(self, sync_id: Id, json: Json = False) -> None:
        """List a sync's runs. Example: bulkhead sync history 1"""
        by = self.begin()
        runs = [_run_document(run) for run in syncs.runs(syncs.find(sync_id), by=by)]
        headers = ["started_at", "by", "result", "change", "message", "details"]
        rows = ([run[name] for name in headers] for run in runs)
        show({"runs": runs}, json, lambda: print_table(headers, rows))

    @command()
    def pause(self, sync_id: Id, json: Json = False) -> None:
        """Stop a sync's scheduled runs. Example: bulkhead sync pause 1"""
        by = self.begin(agent_may=False)
        syncs.pause(syncs.find(sync_id), by=by)
        show({"id": sync_id, "paused": True}, json, f"Sync {sync_id} is paused.")

    @command()
    def resume(self, sync_id: Id, json: Json = False) -> None:
        """Start them again, from the next time. Example: bulkhead sync resume 1"""
        by = self.begin(agent_may=False)
        syncs.resume(syncs.find(sync_id), by=by)
        show({"id": sync_id, "paused": False}, json, f"Sync {sync_id} is on.")

    @command()
    def remove(self, sync_id: Id, yes: Yes = False, json: Json = False) -> None:
        """Remove a sync and its list of runs. Its table stays. Example: bulkhead sync remove 1"""
        by = self.begin(agent_may=False)
        sync = syncs.find(sync_id)
        confirm(f"Remove the sync of {sync.table} from {sync.connector}?", yes=yes)
        syncs.remove(sync, by=by)
        show({"removed": sync_id}, json, f"Removed sync {sync_id}. {sync.table} stays.")


def _settings(old: dict[str, Any], options: Mapping[str, Any]) -> SyncSettings:
    """The old settings, with those of a command's `locals()` that were given laid over them."""

    def given(names: Iterable[str]) -> dict[str, Any]:
        return {name: options[name] for name in names if options.get(name) is not None}

    paging = {
        name: value for name, value in given(Paging.model_fields).items() if value is not False
    }
    nested = {
        "paging": old.get("paging", {}) | paging,
        "reading": old.get("reading", {}) | read_options(options),
    }
    return SyncSettings.model_validate(old | given(SyncSettings.model_fields) | nested)


def _without(old: dict[str, Any], options: Iterable[str]) -> dict[str, Any]:
    places = {name: (old["paging"], name) for name in Paging.model_fields}
    places |= {name: (old["reading"], name) for name in READING}
    places |= {"data_timezone": places["timezone"], "type": places.pop("types")}
    places |= {name: (old, name) for name in ("timezone", "delete_missing", "add_columns", "widen")}
    for option in options:
        if not (place := places.get(option.removeprefix("--").replace("-", "_"))):
            raise Refusal(f"--reset takes one of {', '.join(places).replace('_', '-')}.")
        place[0].pop(place[1], None)
    return old


def _save(source: SyncSource, by: Actor, wait: float, json: bool) -> None:
    saved = sync_requests.save(source, by=by, wait=wait)
    if isinstance(saved, Sync):
        _show(saved, by, json)
    else:
        show({"request": saved.pk, "state": saved.state}, json, workflow.status(saved))


def _show(sync: Sync, by: Actor, json: bool) -> None:
    document = _document(sync, by)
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


def _document(sync: Sync, by: Actor) -> dict[str, Any]:
    problems, last = binding.follow(sync, by=by), syncs.runs(sync, by=by, limit=1)
    return {
        "id": sync.pk,
        **SyncSettings.of(sync).as_fields(),
        "paused": syncs.is_paused(sync),
        "problem": " ".join(problems) or None,
        "next_runs": syncs.next_runs(sync),
        "last_run": _run_document(last[0]) if last else None,
    }


def _run_document(run: SyncRun) -> dict[str, Any]:
    return {name: getattr(run, name) for name in (*RUN_KEYS, "message", "details")}
