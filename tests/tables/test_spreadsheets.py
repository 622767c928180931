import logging
import re
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from apps.console import staff as people
from apps.console.models import Staff
from apps.core.actions import agreed
from apps.core.actors import AGENT, OPERATOR
from apps.core.errors import NotAllowed, NotFound, Refusal
from apps.tables import queries
from apps.tables.names import TableName
from apps.tables.spreadsheets import actions
from apps.tables.spreadsheets.models import SpreadsheetAddress
from tests.masks.conftest import CONFIDENTIAL, RESTRICTED, label, leaked, staff  # noqa: F401

pytestmark = pytest.mark.usefixtures("staff")
STAFF = TableName("hr", "staff")


def fetch(url):
    response = Client().get("/" + url.split("/", 3)[3])
    return response.status_code, response.getvalue().decode()


def person(name, role="member", **others):
    return Staff.objects.create(username=name, role=role, **others).actor


def test_a_member_makes_uses_and_revokes_one_in_the_console(console, caplog):
    member = console("member")
    assert "/spreadsheets/add/?table=hr.staff" in member.get("/tables/hr.staff/").text
    issued = member.post("/spreadsheets/add/?table=hr.staff", {"days": 30, "title": "Teams"}).text
    url = re.search(r"http[^<]+key=(\w+)", issued)
    assert "Left out, since they are closed: fruit, points, tree." in issued
    assert fetch(url[0]) == (200, "id,team,note\r\n1,Sales,\r\n2,Sales,\r\n3,Support,\r\n")
    address = SpreadsheetAddress.objects.get()
    assert address.last_used_at
    assert "Teams" in (listed := member.get("/spreadsheets/").text)
    assert "Teams" not in console("viewer").get("/spreadsheets/").text
    asked = member.post(path := f"/spreadsheets/{address.pk}/revoke/")
    member.post(path, {"confirmed": asked.context["digest"]})
    with caplog.at_level(logging.DEBUG):
        assert fetch(url[0])[0] == 404
    assert url[1] not in f"{listed} {vars(address)} {caplog.text}"
    filled = member.post("/spreadsheets/add/", {"query": "SELECT 41 + 1"})
    assert "SELECT 41 + 1" in filled.text
    assert SpreadsheetAddress.objects.count() == 1


@pytest.mark.parametrize("source", [{"table": STAFF}, {"query": "SELECT * FROM hr.staff"}])
def test_it_carries_nothing_closed_whatever_happens_to_the_table(run, source):
    url = actions.create_address(**source, by=OPERATOR).url
    assert "Support" in fetch(url)[1]
    run("ALTER TABLE hr.staff ADD later text DEFAULT 'damson'")
    label("hr.staff.team", "confidential")
    status, text = fetch(url)
    assert (status, len(text.splitlines())) == (200, 4)
    assert not leaked(text, (*CONFIDENTIAL, *RESTRICTED, "support", "damson"))
    run("ALTER TABLE hr.staff DROP note")
    assert fetch(url)[0] == 409
    assert "dropped or renamed" in SpreadsheetAddress.objects.get().fault


def test_one_that_shows_confidential_columns_gives_none_that_it_was_not_made_for(run, load):
    run("CREATE VIEW hr.v AS SELECT fruit FROM hr.staff")
    load("id,email\n1,ana@example.org\n")
    sources = [
        {"table": TableName("hr", "v")},
        {"table": TableName("hr", "orders")},
        {"query": "SELECT to_jsonb(o) FROM hr.orders o"},
        {"table": TableName("crm", "leads")},
    ]
    view, table, query, leads = (
        actions.create_address(**each, confidential=True, by=OPERATOR).url for each in sources
    )
    run("ALTER TABLE hr.orders ADD later text DEFAULT 'damson'")
    label("hr.orders.later", "confidential")
    assert [fetch(url)[0] for url in (view, table, query)] == [200, 200, 409]
    run("CREATE OR REPLACE VIEW hr.v AS SELECT later AS fruit FROM hr.orders")
    run("ALTER TABLE hr.orders RENAME fruit TO old; ALTER TABLE hr.orders RENAME later TO fruit")
    assert [fetch(url)[0] for url in (view, table)] == [409, 409]
    load("id,email\n2,bo@example.org\n", replace=True)
    assert "bo@example.org" in fetch(leads)[1]


def test_it_has_no_more_rights_than_its_maker_has_now():
    ana = person("ana", "admin")
    url = actions.create_address(STAFF, confidential=True, by=ana).url
    assert leaked(fetch(url)[1]) == list(CONFIDENTIAL)
    Staff.objects.update(role="viewer")
    assert not leaked(fetch(url)[1])
    Staff.objects.update(apps=["crm"])
    assert fetch(url) == (409, "Its table or query can no longer be read (app_not_allowed).\n")
    Staff.objects.update(apps=None)
    for active in (False, True):
        people.change_staff("ana", active=active, by=OPERATOR, confirm=agreed)
        assert fetch(url)[0] == 404


def test_only_a_person_makes_one_and_only_for_reading(run):
    for by in (AGENT, person("vera", "viewer"), person("lim", apps=["crm"])):
        for source in ({"table": STAFF}, {"query": "TABLE hr.staff"}):
            with pytest.raises(NotAllowed):
                actions.create_address(**source, by=by)
    for query in ("DELETE FROM hr.orders RETURNING crates", "SELECT 1 AS a, 2 AS a", "SELEC"):
        with pytest.raises(Refusal):
            actions.create_address(query=query, by=OPERATOR)
    assert (SpreadsheetAddress.objects.count(), len(run("TABLE hr.orders"))) == (0, 3)
    number = actions.create_address(STAFF, by=OPERATOR).address.pk
    with pytest.raises(NotFound):
        actions.revoke_address(number, by=person("max"), confirm=agreed)


def test_past_a_limit_it_gives_an_error_and_never_a_part(monkeypatch):
    table = actions.create_address(STAFF, by=OPERATOR).url
    query = actions.create_address(query="SELECT id FROM hr.staff", by=OPERATOR).url
    monkeypatch.setattr(actions, "MAX_BYTES", 20)
    monkeypatch.setattr(queries, "MAX_ROWS", 2)
    assert [fetch(table)[0], fetch(query)[0]] == [413, 413]
    ahead = timezone.now() + timedelta(minutes=1)  # So that no new minute can begin meanwhile.
    SpreadsheetAddress.objects.update(last_used_at=ahead, recent_uses=actions.MAX_USES_A_MINUTE)
    assert fetch(table)[0] == 429
    SpreadsheetAddress.objects.update(last_used_at=ahead - timedelta(minutes=3))
    assert fetch(table)[0] == 413
    SpreadsheetAddress.objects.update(expires_at=timezone.now())
    assert fetch(table)[0] == 404


def test_the_command_makes_lists_and_revokes_one(cli):
    made = cli.run("spreadsheet", "create", "--query", "SELECT '=1+1' AS sum")
    assert fetch(made["url"]) == (200, "sum\r\n'=1+1\r\n")
    cli.run("spreadsheet", "revoke", str(made["id"]))
    assert [each["state"] for each in cli.run("spreadsheet", "list")["addresses"]] == ["revoked"]
