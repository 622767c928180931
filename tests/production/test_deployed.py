"""An installation in production: TLS, the rendered units, a replica and two workers."""

import json
import zipfile
from contextlib import suppress
from urllib.parse import urlencode

import httpx
import pytest
from celery import Celery

from apps.backups.procedures import back_up_and_check
from apps.stack import releases
from apps.stack.maintenance import as_operator
from apps.stack.verification import verify
from config.beat import TICK
from tests.fixtures.browser import PATIENCE_MS, log_in
from tests.installation import eventually, needs_root
from tests.oauth.parties import CHALLENGE, VERIFIER, query_of
from tests.production.deployment import OLD_VERSION, deployed
from tests.production.tls import CONSOLE_HOST, SITE_HOST, Certificate
from tests.stack import packaging, processes

pytestmark = needs_root


@pytest.fixture(scope="module")
def production():
    with deployed() as deployment:
        yield deployment


@pytest.fixture
def client(production):
    with production.certificate.client() as client:
        yield client


def job_runs(production):
    with production.superuser("console_db") as connection:
        query = "SELECT job, state, attempts, finished_at IS NOT NULL FROM console_run"
        return connection.execute(query).fetchall()


def test_systemd_takes_over_every_service_and_starts_it_at_boot(production):
    status = production.run("status")
    assert status["supervisor"] == "systemd"
    assert {each["state"] for each in status["services"]} == {"running"}
    assert processes.alive(production.local_pids) == set()
    assert {path.name for path in (production.systemd / "enabled").iterdir()} == {
        f"bulkhead-{each['name']}.service" for each in status["services"]
    }


def test_an_upgrade_is_backed_up_before_it_is_migrated_and_then_verified(production):
    upgrade = production.applied["upgrade"]
    with zipfile.ZipFile(upgrade["backup"]) as archive:
        manifest = json.loads(archive.read("manifest.json"))
    assert upgrade["from_version"] == manifest["version"] == OLD_VERSION
    assert "console_staff" in str(manifest["tables"])
    assert "public.backups_" not in str(manifest["tables"])
    with production.superuser("console_db") as connection:
        assert connection.execute("SELECT FROM pg_tables WHERE tablename ~ '^backups_'").rowcount
    assert releases.of_data(production.home) == releases.of_code()


def test_the_main_job_works_over_tls(production, client, browser, tmp_path):
    (tmp_path / "sales.md").write_text(packaging.REPORT)
    with browser.new_context(ignore_https_errors=True) as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        log_in(page, production, "olive")
        packaging.import_in_the_console(page, tmp_path)
        cookies = context.cookies()
    assert {(each["domain"], each["secure"], each["name"][:7]) for each in cookies} == {
        (CONSOLE_HOST, True, "__Host-")
    }

    url = production.run("page", "publish", tmp_path / "sales.md")["url"]
    assert url.startswith(f"https://{SITE_HOST}:")
    eventually(lambda: "1,234.50" in client.get(url).text)


def test_a_console_app_gets_a_unit_and_is_served_over_tls(production, browser):
    production.run("app", "new", "desk", "--surface", "console")
    approved = production.run("approve", production.run("app", "deploy", "desk")["request"])
    address = f"https://{CONSOLE_HOST}:{production.home.config.apps_port}/apps/desk/"
    assert address in approved["message"]
    assert (production.systemd / "enabled" / "bulkhead-app-desk.service").exists()
    with browser.new_context(ignore_https_errors=True) as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        log_in(page, production, "olive")
        eventually(lambda: page.goto(address).ok)
        assert page.url == address


def test_a_remote_agent_is_served_over_tls_and_only_on_the_staffs_networks(production, client):
    token = production.run("token", "create", "far-away", "--agent")["token"]
    call = {"method": "tools/call", "params": {"name": "query", "arguments": {"sql": "SELECT 7"}}}
    request = {
        "url": f"{production.console_url}/mcp",
        "json": {"jsonrpc": "2.0", "id": 1, **call},
        "headers": {"Authorization": f"Bearer {token}"},
        "timeout": 120,
    }
    assert client.post(**request).json()["result"]["structuredContent"]["rows"] == [[7]]
    with production.certificate.client("127.200.0.1") as stranger:
        assert stranger.post(**request).status_code == 403


def test_an_agent_connects_with_a_login_over_tls(production, client, browser):
    url = production.console_url
    server = client.get(f"{url}/.well-known/oauth-authorization-server").json()
    callback = f"{production.site_url}/-/health"
    known = client.post(server["registration_endpoint"], json={"redirect_uris": [callback]}).json()
    asked = {"client_id": known["client_id"], "redirect_uri": callback, "resource": f"{url}/mcp"}
    proof = {"response_type": "code", "code_challenge": CHALLENGE, "code_challenge_method": "S256"}
    with browser.new_context(ignore_https_errors=True) as context:
        context.set_default_timeout(PATIENCE_MS)
        page = context.new_page()
        log_in(page, production, "olive")
        page.goto(f"{server['authorization_endpoint']}?{urlencode(asked | proof)}")
        page.get_by_role("button", name="Connect").click()
        page.wait_for_url(f"{callback}?*")
        answer = query_of(page.url)
    assert answer["iss"] == server["issuer"] == url
    grant = {"grant_type": "authorization_code", "code": answer["code"], "code_verifier": VERIFIER}
    token = client.post(server["token_endpoint"], data=asked | grant).json()["access_token"]
    assert client.get(f"{url}/mcp", headers={"Authorization": f"Bearer {token}"}).status_code == 405


def test_browsers_are_held_to_https(production, client):
    port = production.home.config.tls.http_port
    for host, url in {SITE_HOST: production.site_url, CONSOLE_HOST: production.console_url}.items():
        assert client.get(f"http://{host}:{port}/a/?b").headers["Location"] == f"{url}/a/?b"
        headers = client.get(url).headers
        assert headers["Strict-Transport-Security"] == "max-age=31536000; includeSubDomains"
        assert headers["X-Content-Type-Options"] == "nosniff"


def test_nothing_else_is_served(production, client):
    tls = production.home.config.tls
    family = set().union(*map(processes.family, production.pids().values()))
    ports = {port for _, port in processes.listening(family)}
    assert ports - {production.home.config.apps_port} == {tls.port, tls.http_port}
    assert client.get(production.site_url, headers={"Host": "other.example"}).status_code == 421
    assert client.get(f"{production.console_url}/login/").status_code == 200
    assert client.get(f"{production.site_url}/login/").status_code == 404


def test_only_the_staffs_networks_reach_the_console(production):
    with production.certificate.client("127.200.0.1") as stranger:
        assert stranger.get(f"{production.console_url}/login/").status_code == 403
        assert stranger.get(production.site_url).status_code == 200


def test_the_deployment_checks_are_clean(production):
    result = production.attempt("check", "--deploy", "--fail-level", "WARNING")
    assert result.returncode == 0, result.stderr


def test_the_deployment_checks_reach_the_sites_own_settings(production):
    key_file = production.root / "keys" / "site.key"
    key = key_file.read_text()
    key_file.write_text("short")
    try:
        complaint = production.attempt("check", "--deploy").stderr
    finally:
        key_file.write_text(key)
    assert "bulkhead.W002" in complaint
    assert "security.W009" in complaint


def test_both_surfaces_are_alive_and_ready(production, client):
    for url, count in {production.site_url: 1, production.console_url: 3}.items():
        assert client.get(f"{url}/-/health").text == "ok"
        assert list(client.get(f"{url}/-/ready").json()["databases"].values()) == ["ok"] * count


def test_logs_are_json_and_hold_no_address(production):
    address = "127.93.41.7"
    with production.certificate.client(address) as visitor:
        assert visitor.get(f"{production.site_url}/nothing/").status_code == 404
        for url in (production.site_url, production.console_url):
            # nginx would log this one itself.
            assert visitor.get(f"{url}/static/site/nothing.css").status_code == 404
        assert visitor.post(f"{production.console_url}/login/").status_code == 403
    logs = production.run("logs", "--lines", 10_000)["logs"]
    entries = [json.loads(line) for line in logs["console"]]
    assert ("django.security.csrf", 403) in [(e["logger"], e.get("status")) for e in entries]
    assert address not in str(logs)


def test_two_workers_run_each_job_once_and_either_is_enough(production):
    eventually(lambda: (runs := job_runs(production)) and all(run[3] for run in runs))
    assert {attempts for _, _, attempts, _ in job_runs(production)} == {1}

    production.systemctl("stop", "worker")
    try:
        with production.superuser("console_db") as connection:
            connection.execute("DELETE FROM console_run WHERE job = 'sweep-store'")
        # Beat's own next tick may be a minute away.
        with Celery(broker=production.home.broker_url, fixups=[], set_as_current=False) as beat:
            beat.send_task(TICK)
        eventually(lambda: ("sweep-store", "done", 1, True) in job_runs(production))
    finally:
        production.systemctl("start", "worker")


def test_the_maintenance_service_verifies_and_backs_up_within_its_capabilities(production):
    assert as_operator(verify)(production.home).ok
    assert as_operator(back_up_and_check)(production.home, run_id=0).path.is_file()


def test_the_site_reads_the_replica(production, client, tmp_path):
    (tmp_path / "news.md").write_text("---\ntitle: News\nslug: news\n---\nFresh.\n")
    production.on_replica("SELECT pg_wal_replay_pause()")
    try:
        url = production.run("page", "publish", tmp_path / "news.md")["url"]
        assert client.get(url).status_code == 404
    finally:
        production.on_replica("SELECT pg_wal_replay_resume()")
    eventually(lambda: "Fresh." in client.get(url).text)


def test_a_site_whose_replica_has_lost_the_primary_is_not_ready(production, client):
    ready = f"{production.site_url}/-/ready"
    production.systemctl("stop", "postgres")
    try:
        eventually(lambda: client.get(ready).status_code == 503)
        assert client.get(ready).json()["databases"] == {"site_db": "not streaming"}
        assert client.get(production.site_url).status_code == 200
        console = client.get(f"{production.console_url}/-/ready")
        assert (console.status_code, console.json()["ready"]) == (503, False)
        assert client.get(f"{production.console_url}/-/health").status_code == 200
    finally:
        production.systemctl("start", "postgres")
    eventually(lambda: client.get(ready).status_code == 200)
    eventually(lambda: client.get(f"{production.console_url}/-/ready").status_code == 200)


def test_provision_takes_up_a_renewed_certificate_without_a_restart(production):
    before = production.pids()
    renewed = Certificate.make(production.certificate.file.parent)
    assert "tls.crt is not a copy" in str(production.run("provision"))

    def is_served():
        with suppress(httpx.ConnectError), renewed.client() as client:
            return client.get(production.site_url).is_success

    eventually(is_served)
    assert production.pids() == before
