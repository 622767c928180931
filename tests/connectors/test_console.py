import csv
import io

from apps.connectors import actions, calling
from apps.core.actors import OPERATOR, Actor, StaffRole
from apps.system.api.secrets import NewSecret
from tests.system.upstream import TOKEN
from tests.tables.shop import confirmed


def test_only_admins_change_secrets_and_connectors(console, connect):
    name, member = connect(), console("member")
    for path in ("/secrets/", "/connectors/", f"/connectors/{name}/", "/audit/"):
        assert name in member.get(path).text
    for path in (
        *("/secrets/-/add/", f"/secrets/{name}/", f"/secrets/{name}/remove/", "/connectors/-/add/"),
        *(f"/connectors/{name}/change/", f"/connectors/{name}/remove/"),
    ):
        assert member.post(path).status_code == 403
    assert member.get("/connectors/nothing/").status_code == 404


def test_a_refused_value_is_not_sent_back(console, connect):
    admin, taken = console("admin"), connect()
    typed = {"type": "bearer", "value": "hunter2222", "surfaces": ["agent"]}
    for change, fault in (
        ({"name": "two words"}, "63 letters"),
        ({"name": "login", "type": "basic"}, "USER:PASSWORD"),
        ({"name": taken}, "already"),
    ):
        page = admin.post("/secrets/-/add/", typed | change).text
        assert fault in page
        assert "hunter2222" not in page


def test_a_connector_is_changed_unless_someone_else_was_first(console, connect, upstream):
    admin, name = console("admin"), connect(reply_schema={"type": "object"})
    form = admin.get(f"/connectors/{name}/change/").context["form"]
    typed = {field.name: field.value() for field in form} | {"rate": 5, "paths": "/a\r\n/b/**\r\n"}
    before = actions.get_connector(name, by=OPERATOR)
    assert admin.post(f"/connectors/{name}/change/", typed).status_code == 302
    assert actions.get_connector(name, by=OPERATOR) == before.changed(rate=5, paths=["/a", "/b/**"])
    assert "has changed since" in admin.post(f"/connectors/{name}/change/", typed).text
    assert "Calls stop at once" in admin.post(f"/connectors/{name}/remove/").text
    assert actions.get_connector(name, by=OPERATOR).rate == 5
    confirmed(admin, f"/connectors/{name}/remove/", {})
    confirmed(admin, f"/secrets/{name}/remove/", {})
    assert name not in [secret.name for secret in actions.list_secrets(by=OPERATOR)]


def test_an_old_form_does_not_undo_what_a_colleague_did_to_a_secret(console, connect):
    admin, name = console("admin"), connect()
    form = admin.get(f"/secrets/{name}/").context["form"]
    typed = {each.name: each.value() for each in form if each.value()} | {"value": "stale-value"}
    narrowed = NewSecret(name=name, value="newer-value", connectors=[name])
    actions.set_secret(narrowed, by=OPERATOR)

    assert "has changed since" in admin.post(f"/secrets/{name}/", typed).text
    secret = actions.get_secret(name, by=OPERATOR)
    assert (secret.version, secret.connectors) == (2, (name,))


def test_the_audit_is_filtered_and_exported_as_text(console, connect, upstream):
    viewer, name = console("viewer"), connect()
    upstream.on("/missing", {}, 404)
    calling.call_connector(name, "GET", "/found", by=OPERATOR)
    calling.call_connector(
        name, "GET", f"/missing?k={TOKEN}", by=Actor("=1+1<b>", StaffRole.MEMBER)
    )
    wanted = {"connector": name, "status": 404, "since": "2020-01-01", "until": "9999-12-31"}
    page = viewer.get("/audit/", wanted).text
    assert "/found" not in page
    assert "Check the chain" not in page
    assert viewer.post("/audit/verify/").status_code == 403
    assert "=1+1&lt;b&gt;" in page
    export = viewer.get("/audit/export/", wanted).getvalue().decode()
    (row,) = csv.DictReader(io.StringIO(export))
    assert (row["who"], row["path"]) == ("'=1+1<b>", "/missing?k=[redacted]")
    for wrong in ({"status": 7}, {"before": "x"}):
        assert 'role="alert"' in viewer.get("/audit/", wrong).text
    assert "no export format" in viewer.get("/audit/export/", {"format": "pdf"}).text


def test_a_connector_is_added_with_fixed_headers_and_no_secret(console, system):
    admin = console("admin")
    form = admin.get("/connectors/-/add/").context["form"]
    typed = {field.name: field.value() for field in form if field.value() is not None}
    typed |= {"name": "open", "url": "https://example.com", "secret": ""}
    assert "NAME: VALUE" in admin.post("/connectors/-/add/", typed | {"headers": "v2"}).text
    typed["headers"] = "Notion-Version: 2022-06-28\r\nX-Shop: <b>"
    assert "X-Shop: &lt;b&gt;" in admin.post("/connectors/-/add/", typed, follow=True).text
    added = actions.get_connector("open", by=OPERATOR)
    assert (added.secret, added.headers["Notion-Version"]) == (None, "2022-06-28")
    assert "Notion-Version: 2022-06-28" in admin.get("/connectors/open/change/").text
