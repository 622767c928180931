import json
import re
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from functools import partial

import psycopg
import pytest
from django.db import connections
from django.utils import timezone

from apps.connectors import actions, sync_requests, syncs
from apps.connectors.models import Sync, SyncRun
from apps.connectors.sync_requests import SyncSource
from apps.connectors.syncs import running
from apps.connectors.syncs.settings import SyncSettings
from apps.connectors.views import run_in_background
from apps.console import jobs
from apps.console.approvals import workflow
from apps.console.approvals.models import Request
from apps.console.models import Run
from apps.core.actions import agreed
from apps.core.actors import OPERATOR, Actor, StaffRole
from apps.core.errors import NotAllowed, Refusal
from apps.core.progress import silent
from apps.store import installation, lineage, notifications
from apps.tables import labels, undo
from apps.tables.catalog import Label
from apps.tables.names import ColumnName
from tests.tables.shop import confirmed

MEMBER, VIEWER = Actor("max", StaffRole.MEMBER), Actor("vera", StaffRole.VIEWER)
ANN, BOB, CY = ({"id": id, "note": note} for id, note in enumerate(["ann", "bob", "cy"], 1))

pytestmark = pytest.mark.usefixtures("db")


@pytest.fixture
def api(connect, upstream):
    upstream.on("/items", [ANN, BOB])
    return connect()


@pytest.fixture
def source(api):
    usual = {"connector": api, "path": "/items", "table": "crm.items", "key": ["id"]}
    return lambda **given: SyncSource(settings=usual | {"schedule": "every hour"} | given)


@pytest.fixture
def add(source):
    return lambda **given: Sync.objects.get(request=save(source(**given))).pk


@pytest.fixture
def agent_asks(agent_sql):
    def ask(source):
        agent_sql.execute("SET ROLE NONE")
        query = (
            "INSERT INTO public.approvals_request (kind, source) VALUES ('sync', %s) RETURNING id"
        )
        (number,) = agent_sql.execute(query, [source.model_dump_json()]).fetchone()
        agent_sql.execute("RESET ROLE")
        workflow.check(number)
        return Request.objects.numbered(number)

    return ask


def save(source, by=OPERATOR):
    return sync_requests.save_sync(source, by=by, confirm=agreed)


def go(sync, **options):
    return running.run_sync(sync, by=OPERATOR, **options)


def again(sync, **changes):
    found = syncs.find(sync)
    wanted = SyncSettings.of(found).model_dump() | changes
    return SyncSource(settings=wanted, sync=sync, version=found.version)


def change_connector(name, **changes):
    before = actions.get_connector(name, by=OPERATOR)
    actions.change_connector(before, before.changed(**changes), by=OPERATOR)


def test_each_run_is_one_change_and_one_that_changes_nothing_leaves_none(add, upstream, run):
    sync = add()
    assert upstream.seen == []
    assert go(sync).added == 2
    upstream.on("/items", [ANN | {"note": "anne"}, CY])

    second, third = go(sync), go(sync)

    assert (second.added, second.changed, second.missing, second.deleted) == (1, 1, 1, 0)
    assert (third.result, third.change) == ("unchanged", None)
    assert run("SELECT max(id) FROM bulkhead.change") == [(second.change,)]
    assert len(list(lineage.imports(installation.current(), "crm.items"))) == 2
    assert "is paused" in undo.undo(second.change, by=OPERATOR).notes[0]
    assert run("TABLE crm.items ORDER BY id") == [(1, "ann"), (2, "bob")]
    assert syncs.next_runs(syncs.find(sync)) == []


def test_options_may_name_a_field_that_no_record_has_but_not_misspell_one(add, run):
    rename = {"note": "text", "Due": "day"}
    reading = {"skip": ["draft"], "rename": rename, "types": {"day": "date", "id": "text"}}

    assert "No record has Due, day, draft." in go(add(reading=reading)).details
    assert run("SELECT id, text FROM crm.items ORDER BY 1") == [("1", "ann"), ("2", "bob")]
    with pytest.raises(Refusal, match='--skip names "Note"'):
        go(add(table="crm.others", reading={"skip": ["Note"]}))


def test_run_now_says_why_it_failed_only_to_those_who_may_know(add, upstream, run):
    run("CREATE SCHEMA IF NOT EXISTS crm; CREATE TABLE crm.items (id int, note timestamptz)")
    labels.raise_to(ColumnName.parse("crm.items.note"), Label.RESTRICTED, by=OPERATOR)
    upstream.on("/items", [ANN | {"note": "2026-01-05 10:00"}])
    sync = add()
    run_now = partial(run_in_background, progress=silent, pk=sync, may_delete=0)

    with pytest.raises(Refusal, match=r"2026-01-05.*“Time zone of the data”"):
        run_now(by=OPERATOR)
    with pytest.raises(Refusal, match=r"^The run failed\. An admin sees why"):
        run_now(by=MEMBER)


def test_a_runs_details_are_worded_for_whoever_reads_them(add, upstream, run, console):
    run("CREATE TABLE crm.items (id int, note timestamptz)")
    upstream.on("/items", [ANN | {"note": "2026-01-05 10:00"}])
    sync = add(schedule="0 7 * * 1")
    with pytest.raises(Refusal, match="Name its zone with --data-timezone"):
        go(sync)

    assert "--data-timezone" in syncs.list_sync_runs(sync, by=OPERATOR)[0].details
    admin = console("admin")
    assert "Name its zone with “Time zone of the data”" in admin.get(f"/syncs/{sync}/").text
    for address in ("/syncs/", f"/syncs/{sync}/", f"/syncs/{sync}/change/"):
        page = admin.get(address).text
        assert "Monday at 7am" in page
        assert not re.search(r"\* \*|[( ]--(key|skip|widen|next|data)", page)


def test_a_failing_page_leaves_the_table_and_staff_hear_of_it_once(add, upstream, run, agent_sql):
    sync, now = add(delete_missing=True), timezone.now().replace(hour=1) + timedelta(days=1)

    def tick(hours):
        for run_id in jobs.due(now + timedelta(hours=hours)):
            if Run.objects.get(pk=run_id).job == f"sync:{sync}":
                jobs.perform(run_id)

    tick(0)
    tick(0)
    assert len(upstream.seen) == 1
    assert SyncRun.objects.latest("pk").background_run.job == f"sync:{sync}"
    upstream.on("/items", [CY], link=f'<{upstream.url}/more>; rel="next"')
    upstream.on("/more", {"error": "no access for zed"}, 403)
    tick(1)
    tick(2)

    assert run("SELECT count(*) FROM crm.items") == [(2,)]
    told = syncs.list_sync_runs(sync, by=OPERATOR)
    assert [each.result for each in told] == ["failed", "failed", "done"]
    assert "403" in told[0].details
    (notice,) = notifications.Notice.scan(installation.current(), notifications.NOTICES)
    assert "Sync crm.items" in notice.title
    assert "403" not in notice.body + Run.objects.filter(state="failed")[0].message


def test_a_fault_after_the_commit_does_not_hide_the_change(add, monkeypatch):
    def unreachable(*arguments, **options):
        raise Refusal("The store is down.")

    sync = add()
    monkeypatch.setattr(lineage, "record_table", unreachable)
    with pytest.raises(Refusal, match=r"Change \d+ was made"):
        running.run_on_schedule(sync)
    assert go(sync).result == "unchanged"


def test_details_are_kept_from_masked_readers(add, upstream, run, agent_sql):
    upstream.on("/items", [{"email": "ann@example.com"}, {"email": "bob@example.com"}])
    sync = add(key=["email"])
    go(sync)
    upstream.on("/items", [{"email": "cy@example.com"}])
    assert "ann@example.com" in go(sync).details

    assert "ann@" in syncs.list_sync_runs(sync, by=MEMBER)[0].details
    assert "ann@" not in str(vars(syncs.list_sync_runs(sync, by=VIEWER)[0]))
    agent_sql.execute("SET ROLE NONE")
    for denied in (
        "SELECT details FROM public.connectors_syncrun",
        "DELETE FROM public.connectors_sync",
    ):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            agent_sql.execute(denied)


def test_deleting_is_a_choice_that_never_empties_a_table_or_halves_it_unasked(add, upstream, run):
    upstream.on("/items", [{"id": id} for id in range(200)])
    sync = add(delete_missing=True)
    go(sync)
    upstream.on("/items", [{"id": id} for id in range(100)])
    assert go(sync).deleted == 100
    upstream.on("/items", [])
    with pytest.raises(Refusal, match="gave no records"):
        go(sync, may_delete=100)
    upstream.on("/items", [{"id": 1}])
    with pytest.raises(running.DeletionHeld, match="lacks 99 of the 100"):
        go(sync, may_delete=98)

    assert run("SELECT count(*) FROM crm.items") == [(100,)]
    assert go(sync, may_delete=SyncRun.objects.first().missing).deleted == 99


def test_an_empty_reply_is_no_failure_where_nothing_is_deleted(add, upstream):
    upstream.on("/items", {"data": []})
    assert go(add()).result == "unchanged"


def test_new_and_wider_columns_are_choices(add, upstream, run):
    upstream.on("/items", [{"id": 1, "price": 100}])
    sync = add()
    go(sync)
    upstream.on("/items", [{"id": 1, "price": 100.5, "size": "L", "noise": 1}])
    for choice in ({"widen": True}, {"add_columns": True, "reading": {"skip": ["noise"]}}):
        with pytest.raises(Refusal):
            go(sync)
        save(again(sync, **choice))

    assert go(sync).changed == 1
    assert run("SELECT price::text, size FROM crm.items") == [("100.5", "L")]
    upstream.on("/items", [{"id": 1, "price": 100.5, "noise": 2}])
    assert go(sync).result == "unchanged"


def test_a_sync_follows_its_table_and_fills_no_other_of_its_name(add, upstream, run, load):
    sync = add()
    go(sync)
    run("ALTER TABLE crm.items RENAME TO things; CREATE TABLE crm.items (id int, note text)")
    upstream.on("/items", [CY])
    assert go(sync).added == 1
    load("id,note\n9,zed\n", "crm.things", replace=True)
    assert go(sync).added == 1
    run("DROP TABLE crm.things")
    with pytest.raises(Refusal, match=r"crm\.things is in the trash"):
        go(sync)
    run("ALTER TABLE crm.items RENAME TO things")
    with pytest.raises(Refusal, match="another table"):
        go(sync)

    assert run("TABLE crm.things") == []
    save(again(sync))
    assert go(sync).added == 1


def test_a_field_cannot_be_led_into_another_column(add, upstream, run, load):
    sync = add(add_columns=True)
    go(sync)
    run("ALTER TABLE crm.items ADD bait text")
    load("id,note\n7,x\n", "crm.items", key=["id"], reading={"rename": {"note": "bait"}})
    assert go(sync).result == "unchanged"
    run("ALTER TABLE crm.items RENAME note TO old")
    with pytest.raises(Refusal, match="bring back note"):
        go(sync)
    run("ALTER TABLE crm.items RENAME bait TO note")
    with pytest.raises(Refusal, match="taken the place of"):
        go(sync)

    assert run("SELECT note FROM crm.items WHERE note IS NOT NULL") == [("x",)]
    assert "taken the place" in sync_requests.KIND.prepare(again(sync)).details.accepts[0]


def test_a_second_run_is_turned_away_and_a_rename_meanwhile_makes_no_table(add, upstream, run):
    sync, fetching, may_end = add(), threading.Event(), threading.Event()
    go(sync)

    def slowly(handler):
        fetching.set()
        may_end.wait(30)
        handler.reply([CY])

    upstream.routes["/items"] = slowly

    def meddle():
        fetching.wait(30)
        try:
            run("ALTER TABLE crm.items RENAME TO things")
            return running.run_on_schedule(sync)
        finally:
            may_end.set()
            connections.close_all()

    with ThreadPoolExecutor() as pool:
        second = pool.submit(meddle)
        with pytest.raises(Refusal, match="during the run"):
            go(sync)

    assert "running already" in second.result()
    assert run("SELECT to_regclass('crm.items'), count(*) FROM crm.things") == [(None, 2)]


def test_a_connector_that_leads_elsewhere_or_is_gone_stops_its_sync(add, api, upstream):
    sync = add()
    change_connector(api, url=f"{upstream.url}/other")
    with pytest.raises(Refusal, match="another address"):
        go(sync)
    actions.remove_connector(api, by=OPERATOR, confirm=agreed)
    with pytest.raises(Refusal, match="has been removed"):
        go(sync)
    assert upstream.seen == []


def test_the_agent_gains_no_connector_unless_an_admin_sees_it(source, api, agent_asks, upstream):
    workflow.approve_request(agent_asks(source()).pk, by=OPERATOR)
    sync = Sync.objects.get().pk
    change_connector(api, surfaces=["console"])
    with pytest.raises(Refusal, match="may no longer use"):
        go(sync)

    request = agent_asks(again(sync, path="/salaries"))
    with pytest.raises(Refusal, match="The agent may not use"):
        workflow.approve_request(request.pk, by=OPERATOR)
    assert upstream.seen == []
    shown = sync_requests.KIND.describe(sync_requests.KIND.details_of(request))
    assert "GET /salaries (was: GET /items)" in shown
    workflow.approve_request(request.pk, by=OPERATOR, override="It may read these.")
    assert Sync.objects.get().path == "/salaries"


def test_an_approval_holds_only_for_what_was_shown(source, api, agent_asks, run):
    change_connector(api, surfaces=["agent"])
    request = agent_asks(source())
    assert (request.state, "Console" in request.message) == ("held", True)
    change_connector(api, surfaces=["agent", "console"])
    workflow.check_request(request.pk, by=OPERATOR)
    run("CREATE TABLE crm.items (id int)")
    with pytest.raises(Refusal, match="has changed since"):
        workflow.approve_request(request.pk, by=OPERATOR)
    workflow.check_request(request.pk, by=OPERATOR)
    workflow.approve_request(request.pk, by=OPERATOR)

    stale = again(Sync.objects.get().pk)
    save(stale)
    with pytest.raises(Refusal, match="changed meanwhile"):
        save(stale)


def test_approving_an_edit_leaves_a_paused_sync_paused(add):
    sync = add()
    asked = save(again(sync, widen=True), by=MEMBER)
    syncs.pause_sync(sync, by=MEMBER)

    assert "stays paused" in workflow.approve_request(asked.pk, by=OPERATOR).message
    assert (syncs.find(sync).widen, syncs.is_paused(syncs.find(sync))) == (True, True)


def test_requests_go_with_their_sync_or_its_connector(add, source, api):
    sync = add()
    save(again(sync, widen=True), by=MEMBER)
    another = save(source(table="crm.others"), by=MEMBER)

    syncs.remove_sync(sync, by=OPERATOR, confirm=agreed)
    assert list(Request.objects.inbox()) == [another]
    actions.remove_connector(api, by=OPERATOR, confirm=agreed)
    assert not Request.objects.inbox()


def test_the_commands_take_every_setting_and_change_only_those_given(api, cli):
    usual = ["--connector", api, "--path", "/items", "--table", "crm.items", "--key", "id"]
    options = "--type id=text --skip a --data-timezone utc --widen --one-page --schedule hourly"
    added = cli.run("sync", "add", *usual, *options.split())
    assert added["reading"] == {"timezone": "UTC", "types": {"id": "text"}, "skip": ["a"]}

    changed = cli.run("sync", "change", added["id"], "--no-widen", "--reset", "type")
    assert changed["reading"] == {"timezone": "UTC", "skip": ["a"]}
    assert (added["widen"], changed["widen"], changed["paging"]) == (
        True,
        False,
        {"one_page": True},
    )


def test_syncs_of_one_table_neither_repeat_nor_delete_each_others_rows(add):
    add()
    with pytest.raises(Refusal, match="from there already"):
        add()
    with pytest.raises(Refusal, match="would delete the other's rows"):
        add(path="/more", delete_missing=True)
    with pytest.raises(NotAllowed):
        running.run_sync(add(path="/more"), by=VIEWER)


def test_old_runs_are_forgotten_unless_they_can_be_undone(add, monkeypatch):
    monkeypatch.setattr(running, "RUNS_KEPT", 1)
    sync = add()
    first, _, last = go(sync), go(sync), go(sync)
    assert list(SyncRun.objects.all()) == [last, first]
    SyncRun.objects.update(started_at=timezone.now() - timedelta(days=8))
    assert [go(sync)] == list(SyncRun.objects.all())


def test_staff_add_run_and_change_a_sync_in_the_console(api, console, drain_queue):
    member, admin, viewer = console("member"), console("admin"), console("viewer")
    typed = {"connector": api, "path": "/items", "table": "crm.items", "key": "id"}
    typed |= {"schedule": "daily", "timezone": "UTC", "types": "id=text", "body": json.dumps(ANN)}
    wrong = member.post("/syncs/add/", typed | {"schedule": "often", "table": "items"})
    assert set(wrong.context["form"].errors) == {"schedule", "table"}
    review = member.post("/syncs/add/", typed, follow=True)
    assert "POST /items" in review.text
    workflow.approve_request(review.context["asked"].pk, by=OPERATOR)
    sync = Sync.objects.get()
    page = sync.get_absolute_url()

    assert viewer.post(f"{page}run/").status_code == 403
    member.post(f"{page}run/")
    drain_queue()
    assert f"/changes/{sync.runs.get().change}/" in viewer.get(page).text
    assert "crm.items" in viewer.get("/syncs/").text

    form = admin.get(f"{page}change/").context["form"]
    shown = {each.name: each.value() for each in form if each.value()}
    admin.post(f"{page}change/", shown)
    stale = admin.post(f"{page}change/", shown | {"path": "/mine"}).text
    assert ("changed meanwhile" in stale, 'value="/mine"' in stale) == (True, True)
    saved = Sync.objects.get()
    assert (saved.version, SyncSettings.of(saved)) == (2, SyncSettings.of(sync))
    member.post(f"{page}switch/")
    assert member.post(f"{page}switch/", {"on": ""}).status_code == 403
    assert member.post(f"{page}remove/").status_code == 403
    assert "No syncs" in confirmed(admin, f"{page}remove/", {}, follow=True).text
