"""Every route of the API, with no token, and with each kind of token of each role."""

import re

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.test import Client

from apps.console import staff
from apps.console.approvals.models import Request, RequestState
from apps.console.tokens.actions import create_token
from apps.core.actors import OPERATOR, StaffRole
from apps.publishing import actions
from apps.publishing.models import Publication
from apps.publishing.page_source import PageSource
from apps.tables import labels, queries, screening
from apps.tables.catalog import Label
from apps.tables.names import ColumnName
from tests.api.conftest import ApiClient
from tests.installation import PASSWORD
from tests.walk.addresses import operations
from tests.walk.checks import contents

#: All that answers without a token. Adding to it is a decision about the security model.
OPEN = {"openapi"}
#: What calling changes even if the call does nothing.
OWN_STATE = {"public.tokens_token", "public.store_entry", "public.store_trail"}
#: By name: its owner's role, its options, and the highest label that it may read.
TOKENS = {
    "owner": ("owner", {}, "restricted"),
    "admin": ("admin", {}, "restricted"),
    "member": ("member", {}, "confidential"),
    "viewer": ("viewer", {}, "internal"),
    "read-only": ("admin", {"read_only": True}, "restricted"),
    "agent": ("owner", {"agent": True}, "internal"),
    "read-only-agent": ("member", {"agent": True, "read_only": True}, "internal"),
    "trusted-agent": ("admin", {"agent": True, "unmasked": "confidential"}, "confidential"),
    "limited": ("admin", {"apps": ["shop"]}, None),
    "limited-agent": ("member", {"agent": True, "apps": ["shop"]}, None),
}
LEVELS = [None, "internal", "confidential", "restricted"]


@pytest.fixture
def calls(db):
    """Each route's name, method, path and a body that it would act on."""
    queries.write_sql(
        "CREATE SCHEMA crm; CREATE TABLE crm.people "
        "(id int PRIMARY KEY, internal text, confidential text, restricted text)",
        by=OPERATOR,
    )
    for label in (Label.CONFIDENTIAL, Label.RESTRICTED):
        labels.label_column(ColumnName.parse(f"crm.people.{label}"), label, by=OPERATOR)
    markers = ", ".join(f"'{label}-marker'" for label in LEVELS[1:])
    made = queries.write_sql(f"INSERT INTO crm.people VALUES (1, {markers})", by=OPERATOR)
    for text in ("# Live", "# Live\nAgain."):
        actions.publish_page(PageSource(texts={"": text}), by=OPERATOR)
    asked = actions.submit_page(PageSource(texts={"": "# Waiting"}), by=OPERATOR).request
    screening.screen()
    samples = {"table": "crm.people", "change": made.change, "number": asked.pk, "slug": "live"}
    bodies = {
        "approve_request": [{"digest": asked.digest}],
        "publish_page": [{"content": "# New"}],
        "roll_back_page": [{"revision": 1}],
        "run_sql": [
            {"sql": "SELECT * FROM crm.people"},
            {"sql": "UPDATE crm.people SET id = id RETURNING *", "write": True},
        ],
        "submit_page": [{"content": "# New"}],
    }
    rows = [{"rows": [{"id": 2}]}, {"values": {"internal": "new"}}]
    found = []
    for path, operation in operations():
        filled = re.sub(r"{(?:\w+:)?(\w+)}", lambda name: str(samples.get(name[1], 1)), path)
        name = operation.view_func.__name__
        for method in operation.methods:
            default = rows if "/rows" in path and method != "DELETE" else [{}]
            sent = [None] if method == "GET" else bodies.get(name, default)
            found += [(name, method, filled, body) for body in sent]
    return sorted(found, key=lambda call: call[1] != "GET")


def state(owner_of):
    return {each for each in contents(owner_of) if each[0] not in OWN_STATE}


def test_neither_a_visitor_nor_a_login_is_answered(calls, console, owner_of):
    clients = [Client(), console("owner")]
    before = state(owner_of)
    for client in clients:
        statuses = {
            (name, client.generic(method, f"/api/v1/{path}").status_code)
            for name, method, path, _ in calls
        }
        assert {name for name, status in statuses if status != 401} == OPEN
    assert state(owner_of) == before


@pytest.mark.parametrize("kind", TOKENS)
def test_no_route_fails_or_gives_a_token_more_than_its_rights(calls, owner_of, kind):
    role, options, sees = TOKENS[kind]
    staff.add_staff("its-owner", StaffRole(role), PASSWORD, by=OPERATOR)
    client = ApiClient(create_token("walker", owner="its-owner", **options, by=OPERATOR).secret)
    before, said = state(owner_of), ""
    for _, method, path, body in calls:
        response = client.call(method, path, body)
        said += (text := response.getvalue().decode())
        assert response.status_code < 500, (path, text)
        assert "html" not in response["Content-Type"]
        assert response["Cache-Control"] == "no-store"
    file = SimpleUploadedFile("people.csv", b"id\n7\n")
    imported = client.post("/api/v1/imports", {"file": file, "table": "crm.new"})
    may_write = role != "viewer" and not options.get("read_only")
    assert imported.status_code == (200 if may_write and sees else 403), imported.text
    assert set(re.findall(r"(\w+)-marker", said)) == set(LEVELS[1 : LEVELS.index(sees) + 1])

    if not may_write:
        assert state(owner_of) == before
    has_decided = Request.objects.filter(decided_by="walker", state=RequestState.APPROVED).exists()
    is_live = Publication.objects.get(slug="live").live == 2
    assert (has_decided, not is_live) == (kind in ("owner", "admin"),) * 2
