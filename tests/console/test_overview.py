"""Each claim on the Overview is true now, or says that it is not known."""

import re
from datetime import timedelta

import pytest
from django.conf import settings
from django.db import connections
from django.utils import timezone
from django.utils.html import strip_tags

from apps.bridge.models import Comment
from apps.console import isolation, jobs
from apps.console.approvals.models import Request, RequestState
from apps.console.models import Run, RunState
from apps.core.actions import agreed
from apps.core.actors import OPERATOR
from apps.core.surfaces import Role
from apps.site import actions
from apps.site.models import SiteMode
from apps.stack import layout, verification
from apps.stack.checks import CheckResult, SavedReport, last_report, report_file, save_report
from apps.stack.drift import repair
from apps.stack.privileges import roles
from apps.workspace.code_apps import hosting

PASSED = CheckResult(name="folders", ok=True, detail="")
CARD = re.compile(r'<section class="bh-card.*?</section>|<p class="bh-line.*?</p>', re.S)


@pytest.fixture(autouse=True)
def never_verified(db):
    report_file(settings.HOME).unlink(missing_ok=True)


def card(client, title):
    cards = CARD.findall(client.get("/").text)
    texts = [" ".join(strip_tags(each).split()) for each in cards]
    return next(text for text in texts if text.startswith(title))


def verified(checks=(PASSED,), **ago):
    at = timezone.now() - timedelta(**ago)
    save_report(settings.HOME, SavedReport(at=at, checks=checks))


def test_the_picture_shows_what_each_surface_really_met(console, cli):
    def site_at_console_db():
        verified(list(verification.try_as_each_account(cli.home)))
        return re.search(r"console_db</th>\s*(<td.*?</td>)", viewer.get("/").text)[1]

    viewer = console("viewer")
    assert site_at_console_db() == '<td class="">shut</td>'
    with cli.superuser("postgres") as owner:
        owner.execute(f"REVOKE CONNECT ON DATABASE site_db FROM {Role.SITE}")
        try:
            site_at_console_db()
        finally:
            owner.execute(f"GRANT CONNECT ON DATABASE site_db TO {Role.SITE}")
    assert re.search(r'>site_db</th>\s*<td class="bad">shut!', viewer.get("/").text)


def test_isolation_is_intact_only_after_a_recent_pass(console, cli):
    def states():
        return card(viewer, "Isolation"), cli.run("status")["safeguards"][0]["state"]

    viewer = console("viewer")
    for age, words, state in [
        (None, "is not checked yet", "unchecked"),
        (1, "is intact", "intact"),
        (3, "Not checked lately", "stale"),
    ]:
        if age:
            verified(hours=age)
        shown, told = states()
        assert (shown.startswith(f"Isolation {words}"), told) == (True, state)
    jobs.record_switch(isolation.JOB, on=False, by=OPERATOR)
    assert "The hourly check is switched off." in card(viewer, "Isolation")


@pytest.mark.parametrize("route", ["hourly", "on demand"])
def test_a_check_that_could_not_run_is_not_intact(console, drain_queue, route):
    """This installation has no maintenance service."""
    member = console("member")
    verified(minutes=5)
    if route == "hourly":
        jobs.perform(Run.objects.create(job=isolation.JOB, slot=timezone.now()).pk)
    else:
        member.post("/isolation/verify/")
        drain_queue()
    assert card(member, "Isolation").startswith("Isolation Could not be checked")
    assert "did not answer" in member.get("/isolation/").text
    assert "The maintenance service does not answer" in card(member, "Services")
    verified()
    assert "is intact" in card(member, "Isolation")


def test_a_check_that_crashes_has_failed(console, monkeypatch):
    monkeypatch.setattr(verification, "try_as_each_account", lambda home: [PASSED])
    monkeypatch.setattr(verification, "inspect_catalog", lambda home: {}["no such key"])
    verified()
    verification.verify(settings.HOME)
    viewer = console("viewer")
    assert re.match(r"Isolation \d+ checks? failed .* catalog", card(viewer, "Isolation"))
    assert "verify failed" in viewer.get("/tables/").text


def test_a_result_that_cannot_be_written_does_not_leave_the_last_pass(monkeypatch):
    def full(*arguments):
        raise OSError("No space left on device")

    verified()
    monkeypatch.setattr(layout, "write", full)
    verified([CheckResult(name="folders", ok=False, detail="")])
    assert last_report(settings.HOME) is None


def test_a_site_app_is_public_unless_the_site_is_off(console, monkeypatch):
    apps = [
        hosting.Hosted(name, surface, "", "")
        for name, surface in {"signup": "site", "desk": "console"}.items()
    ]
    monkeypatch.setattr(hosting, "hosted", lambda home: {app.name: app for app in apps})
    viewer = console("viewer")
    assert card(viewer, "Public now") == (
        "Public now 0 pages and 1 app The site's mode: Open signup app"
    )
    actions.set_site_mode(SiteMode.OFF, by=OPERATOR, confirm=agreed)
    assert card(viewer, "Public now") == "Public now Nothing The site's mode: Off"


def record_failure(job, slot, message, *, at):
    Run.objects.create(job=job, slot=slot, message=message, state=RunState.FAILED, finished_at=at)


def test_what_fails_all_the_time_hides_no_other_failure(console):
    now = timezone.now()
    record_failure("sweep-store", now, "The disk is full.", at=now - timedelta(days=6))
    Run.objects.create(job="sweep-store", slot=now + timedelta(1), state=RunState.DONE)
    Run.objects.create(title="Import a.csv", state=RunState.FAILED, finished_at=now)
    for number in range(20):
        record_failure("noisy", now - timedelta(minutes=number), "Again.", at=now)
        title = f"Import {number % 10}.csv"
        Run.objects.create(title=title, state=RunState.FAILED, finished_at=timezone.now())
    viewer = console("viewer")
    shown = card(viewer, "Failed this week")
    assert "noisy 20 times" in shown
    assert "expired records 6 days ago" in shown
    assert "Import a.csv" in shown
    assert "The disk is full." in console("member").get("/jobs/").text
    assert "The disk is full." not in viewer.get("/jobs/").text  # An error may quote a value.


def test_a_job_that_nothing_runs_is_shown_as_overdue(console):
    viewer = console("viewer")
    assert "Verify isolation overdue" in card(viewer, "Failed this week")
    jobs.due(timezone.now())
    Run.objects.update(state=RunState.DONE, finished_at=timezone.now())
    assert card(viewer, "Failed this week").startswith("Failed this week Nothing")


def test_each_person_is_shown_what_they_may_decide(console):
    Comment.objects.create(slug="news", body="From a visitor")
    Comment.objects.create(slug="news", body="From staff", queued_by="mia")
    Request.objects.create(
        kind="page", title="News", state=RequestState.WAITING, asked_by="the-member"
    )
    admin, member, viewer = (card(console(role), "Wait") for role in ("admin", "member", "viewer"))
    assert re.match(r"Waiting for you 1 request News .* 2 comments", admin)
    assert re.match(r"Waiting for you 1 comment .* wait for an admin: News", member)
    assert viewer == "Waiting for you Nothing to decide"


def test_comments_that_cannot_be_counted_are_not_nothing(console, cli):
    admin = console("admin")
    connections.close_all()
    with cli.superuser("postgres") as owner:
        owner.execute("ALTER DATABASE console_site_db ALLOW_CONNECTIONS false")
        try:
            shown = card(admin, "Waiting for you")
        finally:
            owner.execute("ALTER DATABASE console_site_db ALLOW_CONNECTIONS true")
    assert shown.startswith("Waiting for you Comments could not be counted")


def test_a_card_that_is_refused_leaves_the_others(console, cli):
    admin = console("admin")
    with cli.superuser("postgres") as owner:
        owner.execute(f"ALTER ROLE {Role.STAFF_READER} CONNECTION LIMIT 0")
        try:
            assert "may have are in use" in card(admin, "A card is missing")
            assert card(admin, "Isolation")
        finally:
            repair(roles.drift(owner))
