from datetime import timedelta

import pytest
from django.utils import timezone

from apps.console import jobs
from apps.console.approvals import deciding
from apps.console.approvals.models import Request
from apps.console.models import JobRun
from apps.core.actors import SCHEDULER
from apps.core.errors import NotAllowed, Refusal
from apps.publishing import publications, refreshing
from apps.publishing.models import Publication, Revision
from apps.publishing.page_requests import REFRESH, ROLLBACK, Earlier
from apps.store import inbox, installation, switches
from tests.publishing.conftest import ADMIN, MEMBER, label, publish, report, site, submit

MOVE = "UPDATE crm.customers SET country = %s WHERE id = 3"


@pytest.fixture
def public(crm):
    """A live page that reads public columns alone."""
    label("crm.customers.country", "public")
    publish(report())


def refresh():
    return refreshing.refresh("news", by=SCHEDULER)


def run_schedule(days):
    jobs.due(timezone.now() + timedelta(days=days))
    run = JobRun.objects.filter(job="refresh:news", finished_at=None).first()
    if run:
        jobs.perform(run.pk)
        run.refresh_from_db()
    return run and (run.state, run.message)


def test_a_public_page_refreshes_by_itself_on_its_schedule(crm, public):
    refreshing.set_schedule("news", "0 6 * * *", by=ADMIN)
    assert next(switches.history(installation.current())).by == "ana"
    assert run_schedule(0) is None
    assert run_schedule(1) == ("done", "Nothing in news has changed.")
    crm(MOVE, ["Chad"])
    assert run_schedule(2) == ("done", "Published revision 2 of news.")
    assert "Chad" in site()["news"]
    refreshing.set_schedule("news", "off", by=ADMIN)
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
    deciding.approve(held.request.pk, by=ADMIN)
    assert "Chad" in site()["news"]


@pytest.mark.parametrize("change", ["schema", "label"])
def test_a_changed_schema_or_label_holds_it_until_an_admin_has_looked(crm, public, change):
    if change == "schema":
        crm("ALTER TABLE crm.customers ADD note text")
    else:
        label("crm.customers.company", "public")
    crm(MOVE, ["Chad"])
    held = refresh()
    assert "has changed since" in held.message
    assert "Chad" not in site()["news"]
    deciding.approve(held.request.pk, by=ADMIN)
    crm(MOVE, ["Fiji"])
    assert refresh().request is None
    assert "Fiji" in site()["news"]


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


def test_a_refresh_that_the_gate_refuses_leaves_the_page_and_tells_the_admins(crm, public):
    before = site()
    refreshing.set_schedule("news", "0 6 * * *", by=ADMIN)
    label("crm.customers.country", "confidential")
    unread = inbox.count_unread(installation.current(), ADMIN)
    state, message = run_schedule(1)
    assert (state, "crm.customers.country is confidential" in message) == ("failed", True)
    assert site() == before
    assert inbox.count_unread(installation.current(), ADMIN) == unread + 1


def test_a_member_can_only_ask_and_a_refresh_revives_nothing(crm, public):
    crm(MOVE, ["Chad"])
    with pytest.raises(NotAllowed):
        refreshing.set_schedule("news", "* * * * *", by=MEMBER)
    asked = refreshing.refresh("news", by=MEMBER).request
    assert "Chad" not in site()["news"]
    publications.unpublish("news", by=ADMIN)
    with pytest.raises(Refusal, match="already void"):
        deciding.approve(asked.pk, by=ADMIN)
    with pytest.raises(Refusal, match="is unpublished"):
        refresh()
    assert site() == {}


def test_a_rollback_stops_the_schedule_that_would_undo_it(db):
    publish("One")
    for cron in ("often", "0 6 * *", "61 * * * *", "0 0 */31 2 1#5"):
        with pytest.raises(Refusal, match=r"not a schedule|not a cron expression|never run"):
            refreshing.set_schedule("news", cron, by=ADMIN)
    refreshing.set_schedule("news", "0 6 * * *", by=ADMIN)
    publish("Two")
    assert Publication.objects.get().schedule == "0 6 * * *"
    done = deciding.ask_and_approve(ROLLBACK, Earlier(slug="news"), by=ADMIN)
    assert (Publication.objects.get().schedule, "schedule is off" in done.message) == ("", True)


def test_only_the_latest_unattended_revisions_are_kept(crm, public, monkeypatch):
    monkeypatch.setattr(publications, "REFRESHES_KEPT", 1)
    for country in ("Chad", "Fiji"):
        crm(MOVE, [country])
        refresh()
    assert list(Revision.objects.values_list("number", flat=True)) == [3, 1]
