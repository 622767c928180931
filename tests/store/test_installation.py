"""The Store pages of the Console, and what bulkhead.yaml chooses."""

import pytest
from django.db import close_old_connections, connection
from django.urls import reverse
from pydantic import ValidationError

from apps.console.models import Run
from apps.core.configuration import StoreSettings
from apps.store import installation, open_store
from tests.store.test_retention import aged


def test_admin_goes_from_a_namespace_to_a_value(console, platform):
    key = "exec:z&b=<i>#%"
    platform.set_many({key: "<script>1.10", **{f"exec:{n:03}": "" for n in range(100)}})
    admin = console("admin")
    rows = admin.get(reverse("store:namespaces")).context["rows"]
    assert {row.namespace: row.usage for row in rows}["exec:"] == (101, 12)
    assert "after=exec%3A099" in admin.get(reverse("store:keys"), {"prefix": "exec:"}).text
    link = reverse("store:value") + "?key=exec%3Az%26b%3D%3Ci%3E%23%25"
    assert link in admin.get(reverse("store:keys"), {"prefix": "exec:", "after": "exec:099"}).text
    assert "&lt;script&gt;1.10</pre>" in admin.get(link).text
    assert admin.get(reverse("store:value"), {"key": "exec:no"}).status_code == 404
    assert admin.get(reverse("store:keys"), {"prefix": "\0"}).status_code == 400


def test_member_cannot_browse_the_store(console):
    member = console("member")
    for name in ("namespaces", "keys", "value", "dry_run"):
        assert member.post(reverse(f"store:{name}")).status_code == 403


def test_dry_run_from_the_console_deletes_nothing(console, platform, drain_queue):
    platform.set("exec:old", aged(31))
    console("admin").post(reverse("store:dry_run"))
    drain_queue()
    assert Run.objects.get().message == "Would delete 1 expired record."
    assert platform.has("exec:old")


def test_console_explains_a_backend_or_a_key_that_is_missing(console, configure):
    admin = console("admin")
    configure(store={"url": "sqlite:////dev/null/store.db"})
    html = admin.get(reverse("store:namespaces")).text
    assert ("cannot be used" in html, "Notices for staff" in html) == (True, True)
    configure(store={"key_file": "absent.key"})
    assert admin.get(reverse("console:jobs")).status_code == 200
    assert "absent.key should hold" in admin.get(reverse("store:notices")).text


def test_url_moves_only_the_agents_own_namespaces(platform, configure, new_url):
    configure(store={"url": (url := new_url("sqlite"))})
    store, stay = installation.current(), ["audit:a", "config:a", "lineage:a", "taint:a"]
    store.set_many(dict.fromkeys(["sessions:a", *stay], "true"))
    with open_store(url) as outside:
        assert (outside.list(), platform.list()) == (["sessions:a"], stay)
        outside.set_many({"config:a": "forged", "audit:b": "forged"})
    assert dict(store.items()) == dict.fromkeys([*stay, "sessions:a"], "true")


@pytest.mark.parametrize(
    "url", ["postgresql://a:b@db/c", "postgresql://db/c?password=b", "sqlite:///relative.db", "a"]
)
def test_url_with_a_password_or_a_relative_path_is_no_setting(url):
    with pytest.raises(ValidationError):
        StoreSettings(url=url)


def test_next_request_gets_a_new_connection_after_postgresql_dropped_one(platform, cli):
    platform.set("exec:a", "1")
    with cli.superuser("postgres") as owner:
        owner.execute(
            "SELECT pg_terminate_backend(%s, 60000)", [connection.connection.info.backend_pid]
        )
    close_old_connections()
    assert platform.get("exec:a") == "1"
