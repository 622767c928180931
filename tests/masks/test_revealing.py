from dataclasses import replace

import pytest
from django.utils import timezone

from apps.agent import audit
from apps.console.approvals import workflow
from apps.core.actions import agreed
from apps.core.actors import AGENT, OPERATOR
from apps.core.errors import Refusal
from apps.core.surfaces import Account
from apps.tables import labels, queries
from apps.tables.labels import REVEAL_KIND, RevealRequest
from apps.tables.names import ColumnName
from tests.masks.conftest import MEMBER, VIEWER, label, leaked
from tests.tables.shop import confirmed

FRUIT = ColumnName.parse("hr.staff.fruit")
ONE, OTHER = (replace(AGENT, conversation=f"ses_{name}") for name in ("one", "other"))


def seen_by(by):
    return leaked(queries.read_sql("SELECT * FROM hr.staff WHERE id = 1", by=by))


def asked(**request):
    source = RevealRequest(column=str(FRUIT), **request)
    return workflow.file(REVEAL_KIND, source, REVEAL_KIND.prepare(source), by=AGENT)


def test_a_column_is_shown_in_the_conversation_that_asked_once_an_admin_agrees(staff):
    request = asked(conversation=ONE.conversation)
    assert seen_by(ONE) == []
    with pytest.raises(Refusal, match="Only an admin"):
        workflow.approve_request(request.pk, by=MEMBER)
    workflow.approve_request(request.pk, by=OPERATOR)
    assert [seen_by(by) for by in (ONE, OTHER, AGENT, VIEWER)] == [["quince"], [], [], []]


def test_a_column_shown_for_good_is_masked_again_by_an_admin_or_by_its_label(staff, console):
    admin, form = console("admin"), {"column": "fruit"}
    assert console("member").post("/tables/hr.staff/reveal/", form).status_code == 403
    assert "cannot be taken back" in admin.post("/tables/hr.staff/reveal/", form).text
    assert seen_by(ONE) == []
    confirmed(admin, "/tables/hr.staff/reveal/", form)
    assert [seen_by(by) for by in (ONE, AGENT, VIEWER)] == [["quince"], ["quince"], []]
    assert "by an admin" in admin.get("/tables/hr.staff/columns/").text
    admin.post("/tables/hr.staff/reveal/", form | {"mask": ""})
    assert seen_by(ONE) == []
    labels.reveal_column(FRUIT, by=OPERATOR, confirm=agreed)
    label(str(FRUIT), "restricted")
    assert seen_by(ONE) == []
    with pytest.raises(Refusal, match="no agent is shown a restricted column"):
        labels.reveal_column(FRUIT, by=OPERATOR, confirm=agreed)


def test_an_approval_does_not_pass_to_another_column_of_that_name(staff, run):
    request = asked()
    run("ALTER TABLE hr.staff RENAME fruit TO was; ALTER TABLE hr.staff RENAME points TO fruit")
    with pytest.raises(Refusal, match="has changed since this was asked"):
        workflow.approve_request(request.pk, by=OPERATOR)


@pytest.mark.parametrize(
    "copy",
    [
        "INSERT INTO hr.log SELECT fruit FROM hr.staff",
        "INSERT INTO hr.log VALUES ('quince'), ('medlar')",
    ],
)
def test_a_copy_of_what_one_conversation_was_shown_is_masked_in_the_next(staff, settings, copy):
    workflow.approve_request(asked(conversation=ONE.conversation).pk, by=OPERATOR)
    settings.SURFACE = Account.AGENT
    queries.write_sql(copy, by=ONE)
    queries.write_sql("CREATE TABLE hr.teams AS SELECT DISTINCT team FROM hr.staff", by=ONE)
    assert queries.read_sql("TABLE hr.log", by=OTHER).masked == ["hr.log.line"]
    assert queries.read_sql("TABLE hr.teams", by=ONE).masked == []


def test_so_is_a_file_that_the_conversation_wrote_and_imported(staff, settings, load):
    workflow.approve_request(asked(conversation=ONE.conversation).pk, by=OPERATOR)
    settings.SURFACE = Account.AGENT
    load("a,b\nquince,1\n", "hr.typed", by=ONE)
    assert queries.read_sql("TABLE hr.typed", by=OTHER).masked == ["hr.typed.a"]


def test_what_the_conversation_then_said_is_kept_from_a_viewer(staff, console):
    arguments = {"path": "drafts/a.md", "markdown": "quince"}
    audit.record("submit_page", arguments, timezone.now(), "No medlar.", ok=False)
    request = asked(reason="To compare with quince")
    viewer, admin = console("viewer"), console("admin")
    for address in ("/agent/activity/", request.get_absolute_url()):
        seen = [leaked(each.get(address).text, ["quince", "medlar"]) for each in (viewer, admin)]
        assert (seen[0], seen[1][0]) == ([], "quince")
    assert "drafts/a.md" in viewer.get("/agent/activity/").text
