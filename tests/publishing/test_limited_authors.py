"""Pages by someone who may use only some apps."""

import pytest
from django.conf import settings

from apps.console import staff
from apps.console.approvals import workflow
from apps.console.tokens import actions as tokens
from apps.console.tokens.authentication import actor_named
from apps.core import postgres
from apps.core.actors import AGENT, OPERATOR, SCHEDULER, StaffRole
from apps.core.errors import NotFound, Refusal
from apps.core.surfaces import Database, Role
from apps.publishing import actions, refreshes
from apps.stack.privileges import roles
from tests.publishing.conftest import ADMIN, label, manuscript, report, site, submit

HR = """
    CREATE SCHEMA hr;
    CREATE TABLE hr.trees (kind text, secret text);
    INSERT INTO hr.trees VALUES ('sapote', 'quince jelly');
    CREATE VIEW crm.trees AS SELECT kind FROM hr.trees
"""


@pytest.fixture
def fay(crm):
    crm(HR)
    label("hr.trees.kind", "public")
    label("hr.trees.secret", "confidential")
    return staff.add_staff("fay", StaffRole.MEMBER, None, apps=["crm"], by=OPERATOR).actor


def ask(body, by, slug="news"):
    return actions.submit_page(manuscript(body, slug), by=by).request


def test_their_reports_read_the_open_columns_of_their_apps_and_no_more(fay):
    for query, why in {
        "SELECT kind::int FROM hr.trees": "may use only crm",
        "SELECT query_to_xml('SELECT kind FROM h' || 'r.trees', true, true, '')": "only crm",
        "SELECT kind::int FROM crm.trees": "permission denied",
        "SELECT set_config('role', 'bulkhead_reporter', true)": "permission denied",
        "SELECT phone FROM crm.customers": "phone is confidential",
    }.items():
        with pytest.raises(Refusal, match=why):
            ask(report(query), fay)
    asked = ask(report(), fay)
    assert "Published" in workflow.approve_request(asked.pk, by=ADMIN).message
    assert "Spain" in site()["news"]
    assert workflow.show_request(asked.pk, by=fay).message == ""
    with pytest.raises(Refusal, match=r"already approved by \w+\. $"):
        workflow.reject_request(asked.pk, by=fay)
    with postgres.connect(settings.HOME, Database.CONSOLE, Role.OWNER) as owner:
        assert [*roles.drift(owner), *roles.setting_drift(owner)] == []


def test_a_refresh_keeps_to_the_authors_apps_and_waits_for_an_admin(fay, crm):
    workflow.approve_request(
        ask(report("SELECT count(*), current_user FROM crm.customers"), fay).pk, by=ADMIN
    )
    crm("DELETE FROM crm.customers WHERE id = 3")
    refresh = refreshes.refresh_page("news", by=SCHEDULER)
    assert "author is limited" in refresh.message
    assert ask("A refresh that waits does not take the slug from its author.", fay).is_undecided
    workflow.approve_request(refresh.request.pk, by=ADMIN)
    assert "bulkhead_reporter_" in site()["news"]


def test_only_the_admin_learns_that_a_page_holds_another_apps_value(fay):
    assert "crm.customers.phone" in ask("Call (91) 555 22 82.", fay).findings[0]
    asked = ask("We like quince jelly.", fay)
    assert asked.findings == []
    with pytest.raises(Refusal, match=r"hr\.trees\.secret"):
        workflow.approve_request(asked.pk, by=ADMIN)
    assert site() == {}
    assert "hr.trees" not in workflow.show_request(asked.pk, by=fay).message


def test_they_replace_only_their_own_pages_and_see_requests_of_their_present_apps(fay):
    waiting = submit("Max's.", "theirs")
    with pytest.raises(Refusal, match="theirs is taken"):
        ask("Mine.", fay, "theirs")
    workflow.approve_request(waiting.pk, by=ADMIN)
    with pytest.raises(Refusal, match="theirs is taken"):
        ask("Mine.", fay, "theirs")
    workflow.approve_request(ask("First.", fay).pk, by=ADMIN)
    second = ask("Second.", fay)
    assert workflow.list_requests(by=fay) == [second]
    moved = staff.change_staff("fay", apps=["hr"], by=OPERATOR, confirm=None).actor
    with pytest.raises(NotFound):
        workflow.show_request(second.pk, by=moved)


def test_a_check_confirms_no_guess_about_another_app(fay):
    tokens.create_token("scribe", agent=True, apps=["crm"], by=OPERATOR)
    limited, page = actor_named("scribe", as_agent=True), manuscript("I like quince jelly.", "news")
    assert actions.check_page(page, by=limited).findings == []
    assert "hr.trees.secret" in actions.check_page(page, by=AGENT).findings[0]
