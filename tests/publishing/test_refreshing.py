import re
from datetime import timedelta

import pytest
from django.db import connections
from django.utils import timezone

from apps.console import jobs
from apps.console.approvals import workflow
from apps.console.approvals.models import Request
from apps.console.models import Run
from apps.core.actions import agreed
from apps.core.actors import SCHEDULER
from apps.core.errors import NotAllowed, Refusal
from apps.publishing import actions, publications, refreshes, takedowns
from apps.publishing.gate import queries
from apps.publishing.gate.denials import SchemaSnapshot
from apps.publishing.models import Publication, Revision
from apps.publishing.page_requests import REFRESH, ROLLBACK, RollbackSource
from apps.store import installation, notifications, switches
from apps.tables import labels
from apps.tables.catalog import Label
from apps.tables.names import ColumnName
from tests.publishing.conftest import (
    ADMIN,
    MEMBER,
    label,
    manuscript,
    publish,
    report,
    site,
    submit,
)

MOVE = "UPDATE crm.customers SET country = %s WHERE id = 3"


@pytest.fixture
def public(crm):
    """A live page that reads public columns alone."""
    label("crm.customers.country", "public")
    publish(report())


def refresh():
    return refreshes.refresh_page("news", by=SCHEDULER)


def run_schedule(days):
    jobs.due(timezone.now() + timedelta(days=days))
    run = Run.objects.filter(job="refresh:news", finished_at=None).first()
    if run:
        jobs.perform(run.pk)
        run.refresh_from_db()
    return run and (run.state, run.message)


def test_a_public_page_refreshes_by_itself_on_its_schedule(crm, public):
    refreshes.schedule_page("news", "0 6 * * *", by=ADMIN)
    assert next(switches.history(installation.current())).by == "ana"
    assert run_schedule(0) is None
    assert run_schedule(1) == ("done", "Nothing in news has changed.")
    crm(MOVE, ["Chad"])
    assert run_schedule(2) == ("done", "Published revision 2 of news.")
    assert "Chad" in site()["news"]
    refreshes.schedule_page("news", "off", by=ADMIN)
    assert run_schedule(3) is None


def test_a_page_that_reads_an_internal_column_waits_with_its_diff(crm):
    publish(report())
    edit = submit("Someone's rewrite")
    crm(MOVE, ["Chad"])
    held = refresh()
    assert "not public" in held.message
    assert "-Peru | 1\n+Chad | 1" in REFRESH.describe(REFRESH.details_of(held.request))
    assert refresh().request == held.request
    assert set(Request.objects.inbox()) == {edit, held.request}
    assert "Chad" not in site()["news"]
    workflow.approve_request(held.request.pk, by=ADMIN)
    assert "Chad" in site()["news"]


def test_changes_that_have_nothing_to_do_with_the_page_do_not_hold_it(crm, public):
    crm("""CREATE SCHEMA other; CREATE TABLE other.things (id int);
           CREATE VIEW other.customers AS TABLE other.things;
           CREATE FUNCTION other.one() RETURNS int RETURN 1;
           ALTER TABLE crm.customers ADD note text; CREATE INDEX ON crm.customers (country)""")
    label("crm.customers.company", "confidential")
    crm(MOVE, ["Chad"])
    assert refresh().request is None
    assert "Chad" in site()["news"]


@pytest.mark.parametrize(
    "change",
    [
        "CREATE OR REPLACE VIEW crm.places AS SELECT country || '!' AS place FROM crm.customers",
        "CREATE OR REPLACE FUNCTION crm.tidy(t text) RETURNS text RETURN t || '!'",
        """ALTER TABLE crm.customers RENAME country TO old;
           ALTER TABLE crm.customers RENAME company TO country""",
    ],
)
def test_a_change_to_what_the_page_reads_holds_it_until_an_admin_has_looked(crm, change):
    crm("""CREATE VIEW crm.places AS SELECT country AS place FROM crm.customers;
           CREATE FUNCTION crm.tidy(t text) RETURNS text RETURN trim(t)""")
    label("crm.customers.country", "public")
    label("crm.customers.company", "public")
    publish(report("select crm.tidy(place) from crm.places order by 1") + report())
    before = site()
    crm(change)
    held = refresh()
    assert "has changed since" in held.message
    crm("CREATE TABLE crm.unrelated (id int)")
    assert (refresh().request, site()) == (held.request, before)
    workflow.approve_request(held.request.pk, by=ADMIN)
    crm("INSERT INTO crm.customers VALUES (4, 'Fiji', 'Fiji')")
    assert refresh().request is None
    assert "Fiji" in site()["news"]


def test_a_column_that_is_no_longer_public_leaves_the_page_and_holds_its_refresh(crm, public):
    before = site()
    done = labels.label_column(ColumnName.parse("crm.customers.country"), Label.INTERNAL, by=MEMBER)
    assert done.notes == ["The page news stays as it is, and its refreshes now wait for an admin."]
    crm(MOVE, ["Chad"])
    assert "not public" in refresh().message
    assert site() == before


@pytest.mark.parametrize("copied", ["salary", "salary / 12"])
def test_a_copy_into_a_public_column_waits_for_a_person(crm, console, copied):
    crm("""CREATE TABLE crm.staff (team text, salary int);
           CREATE TABLE crm.pub (team text, n int);
           INSERT INTO crm.staff VALUES ('Sales', 81228); INSERT INTO crm.pub VALUES ('All', 7)""")
    label("crm.pub.team", "public")
    label("crm.pub.n", "public")
    publish(report("table crm.pub"))
    before = site()
    crm(f"INSERT INTO crm.pub SELECT team, {copied} FROM crm.staff")
    [change] = crm("SELECT max(id) FROM bulkhead.change").fetchone()
    named = f"may hold a copy of crm.staff.salary, written by change {change} (agent"

    held = refresh()
    assert (held.request.state, named in held.message) == ("held", True)
    assert named in console("admin").get(held.request.get_absolute_url()).text
    for attempt in (
        lambda: workflow.approve_request(held.request.pk, by=ADMIN, override="Why not"),
        lambda: publish(manuscript(report("select max(n) from crm.pub"), "other")),
    ):
        with pytest.raises(Refusal, match=re.escape(named)):
            attempt()
    # The page was made before the copy, also once the change has expired.
    takedowns.catch_up()
    with connections["default"].cursor() as cursor:
        cursor.execute("SELECT bulkhead.expire(now())")
    takedowns.after_rises([])
    assert site() == before
    label("crm.pub.n", "confidential")
    assert site() == {}


def test_a_copy_made_just_before_the_report_runs_is_screened_first(crm):
    survey = SchemaSnapshot.take()
    crm("UPDATE crm.customers SET company = phone")
    with pytest.raises(Refusal, match=r"crm\.customers\.company is confidential"):
        queries.run("select company from crm.customers", survey)


def test_an_override_covers_only_the_values_that_the_admin_saw(crm):
    label("crm.customers.country", "public")
    publish(f"Ask press@example.org\n\n{report()}", override="Our press office")
    crm(MOVE, ["Chad"])
    assert refresh().request is None
    crm(MOVE, ["ana@example.org"])
    assert refresh().request.findings
    assert "ana@" not in site()["news"]
    crm(MOVE, ["Chad"])
    assert (refresh().request, Request.objects.inbox().count()) == (None, 0)


def test_a_refresh_that_fails_leaves_the_page_and_tells_the_admins(crm, public):
    before = site()
    refreshes.schedule_page("news", "0 6 * * *", by=ADMIN)
    crm("ALTER TABLE crm.customers RENAME country TO land")
    unread = notifications.count_unread(installation.current(), ADMIN)
    state, message = run_schedule(1)
    assert (state, '"country" does not exist' in message) == ("failed", True)
    assert site() == before
    assert notifications.count_unread(installation.current(), ADMIN) == unread + 1


def test_a_member_can_only_ask_and_a_refresh_revives_nothing(crm, public):
    crm(MOVE, ["Chad"])
    with pytest.raises(NotAllowed):
        refreshes.schedule_page("news", "* * * * *", by=MEMBER)
    asked = refreshes.refresh_page("news", by=MEMBER).request
    assert "Chad" not in site()["news"]
    actions.unpublish_page("news", by=ADMIN, confirm=agreed)
    with pytest.raises(Refusal, match="already void"):
        workflow.approve_request(asked.pk, by=ADMIN)
    with pytest.raises(Refusal, match="is unpublished"):
        refresh()
    assert site() == {}


def test_a_rollback_stops_the_schedule_that_would_undo_it(db):
    publish("One")
    for cron in ("often", "0 6 * *", "61 * * * *", "0 0 */31 2 1#5"):
        with pytest.raises(Refusal, match=r"not a schedule|not a cron expression|never run"):
            refreshes.schedule_page("news", cron, by=ADMIN)
    refreshes.schedule_page("news", "0 6 * * *", by=ADMIN)
    publish("Two")
    assert Publication.objects.get().schedule == "0 6 * * *"
    done = workflow.ask_and_approve(ROLLBACK, RollbackSource(slug="news"), by=ADMIN)
    assert (Publication.objects.get().schedule, "schedule is off" in done.message) == ("", True)


def test_only_the_latest_unattended_revisions_are_kept(crm, public, monkeypatch):
    monkeypatch.setattr(publications, "REFRESHES_KEPT", 1)
    for country in ("Chad", "Fiji"):
        crm(MOVE, [country])
        refresh()
    assert list(Revision.objects.values_list("number", flat=True)) == [3, 1]
