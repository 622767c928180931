"""The routes, as a program uses them."""

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile

from apps.site.models import LivePage

PAGE = "---\ntitle: Towns\nslug: sales/towns\n---\n```sql report\nselect town from crm.t\n```\n"


def upload(client, text, once=None, **fields):
    headers = {"Idempotency-Key": once} if once else {}
    file = SimpleUploadedFile("towns.csv", text.encode())
    return client.post("/api/v1/imports", fields | {"file": file}, headers=headers)


@pytest.fixture
def towns(run):
    run("CREATE TABLE crm.t (id int PRIMARY KEY, town text); INSERT INTO crm.t VALUES (1, 'Lund')")
    return lambda: run("SELECT * FROM crm.t ORDER BY id")


def test_tables_are_listed_and_described(api, run, towns):
    run("CREATE TABLE crm.u (t int NOT NULL REFERENCES crm.t)")
    client = api()
    assert [each["table"] for each in client.ok("GET", "tables")["tables"]] == ["crm.t", "crm.u"]
    assert client.ok("GET", "tables/crm.t")["key"] == ["id"]
    described = client.ok("GET", "tables/crm.u")
    assert (described["references"], described["not_null"]) == (["(t) → crm.t (id)"], ["t"])
    assert described["columns"] == [{"name": "t", "type": "integer", "label": "internal"}]
    assert client.refusal("GET", "tables/crm.v") == (404, "not_found", None)


def test_a_write_is_tried_made_seen_and_taken_back(api, towns):
    client, write = api("nightly"), {"sql": "UPDATE crm.t SET town = 'Åre'", "write": True}
    rows = [{"before": {"id": 1, "town": "Lund"}, "after": {"id": 1, "town": "Åre"}}]
    tried = client.ok("POST", "sql", write | {"dry_run": True})
    assert (tried["tables"][0]["rows"], tried["schema"], towns()) == (rows, [], [(1, "Lund")])

    change = client.ok("POST", "sql", write)["change"]
    assert towns() == [(1, "Åre")]
    listed = client.ok("GET", "changes?table=crm.t&limit=1")
    assert listed == {"changes": [client.ok("GET", f"changes/{change}")], "older": change}
    assert listed["changes"][0]["by"] == "nightly"
    assert client.ok("GET", f"changes/{change}/diff")["tables"][0]["rows"] == rows

    client.ok("POST", f"changes/{change}/undo", {"dry_run": True})
    assert towns() == [(1, "Åre")]
    assert client.ok("POST", f"changes/{change}/undo")["restored"] == 1
    assert towns() == [(1, "Lund")]


def test_a_file_is_imported_with_the_commands_options(api, run):
    client, text = api(), "Nr;Zip;Price;Junk\n1;01234;1,10;x\n"
    options = {"table": "crm.t", "key": "Nr", "types": ["Zip=text"], "skip": "Junk", "format": ""}
    tried = upload(client, text, dry_run="true", **options).json()
    assert tried["tables"][0]["rows"][0]["after"] == {"nr": 1, "zip": "01234", "price": "1.10"}
    assert run("SELECT to_regclass('crm.t')") == [(None,)]

    first = upload(client, text, once="monday", **options)
    assert upload(client, text, once="monday", **options).content == first.content
    assert upload(client, text + "2;1;1;y\n", once="monday", **options).status_code == 422
    again = upload(client, text.replace("1,10", "2,50"), table="crm.t").json()
    assert (first.json()["added"], again["added"], again["changed"]) == (1, 0, 1)

    for fields, field in [
        ({}, "table"),
        ({"table": "crm.t", "replce": "true"}, "replce"),
        ({"table": "crm.t", "dry_run": ""}, "dry_run"),
        ({"table": "crm.t", "date_order": "dym"}, "date_order"),
    ]:
        refused = upload(client, text, **fields)
        assert (refused.status_code, refused.json()["field"]) == (400, field)
        assert "--" not in refused.json()["message"]


def test_a_members_page_waits_for_an_admin_who_approves_what_was_shown(api, towns):
    member, admin = api("writer", "member"), api("boss", "admin")
    assert member.refusal("POST", "pages/publish", {"content": PAGE})[:2] == (403, "not_allowed")
    asked = member.ok("POST", "pages/submit", {"content": PAGE}, status=202)
    address = f"requests/{asked['request']}"
    assert member.ok("GET", address)["details"] is None
    shown = admin.ok("GET", address)
    assert "Lund" in str(shown["details"])
    assert admin.ok("GET", "requests")["requests"][0]["digest"] == shown["digest"]

    approval = {"digest": shown["digest"]}
    assert member.refusal("POST", f"{address}/approve", approval)[0] == 403
    assert admin.refusal("POST", f"{address}/approve", {}) == (400, "invalid", "digest")
    assert admin.refusal("POST", f"{address}/approve", {"digest": ""})[:2] == (409, "outdated")
    assert not LivePage.objects.exists()
    assert admin.ok("POST", f"{address}/approve", approval)["decided_by"] == "boss"
    assert LivePage.objects.get().slug == "sales/towns"


def test_a_page_is_refreshed_rolled_back_and_unpublished(api, run, towns):
    member, admin, page = api("writer", "member"), api("boss", "admin"), "pages/sales/towns"
    assert admin.ok("POST", "pages/publish", {"content": PAGE})["revision"] == 1
    assert member.ok("GET", f"{page}/source")["files"] == {"": PAGE}
    assert "Nothing" in admin.ok("POST", f"{page}/refresh")["message"]
    run("UPDATE crm.t SET town = 'Kiruna'")
    waiting = member.ok("POST", f"{page}/refresh", status=202)["request"]
    assert admin.ok("POST", f"requests/{waiting}/reject", {"reason": "No."})["state"] == "rejected"

    admin.ok("POST", f"{page}/unpublish")
    assert member.ok("GET", "pages")["pages"][0]["revision"] is None
    member.ok("POST", f"{page}/rollback", {"revision": 1}, status=202)
    assert not LivePage.objects.exists()
    assert admin.ok("POST", f"{page}/rollback", {"revision": 1})["revision"] == 2
    assert len(member.ok("GET", f"{page}/revisions")["revisions"]) == 2
    assert LivePage.objects.exists()
