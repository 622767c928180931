"""From one pasted address to a tool's result, on the running stack and in Chromium."""

import json
import sys
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from subprocess import PIPE, Popen

import httpx
import pytest
from playwright.sync_api import expect

from tests import programs
from tests.accounts.person import code_for, key_on
from tests.fixtures.browser import log_in, open_screen
from tests.installation import PASSWORD, free_ports

HERE = Path(__file__).parent


class Callback(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"Back at the client")


@pytest.fixture
def callback():
    with ThreadingHTTPServer(("127.0.0.1", 0), Callback) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://localhost:{server.server_port}/callback"
        server.shutdown()


@contextmanager
def started(*command):
    with Popen(command, stdin=PIPE, stdout=PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def consent(page, client):
    page.get_by_role("button", name="Connect").click()
    expect(page.get_by_text("Back at the client")).to_be_visible()
    outcome = json.loads(client.communicate(f"{page.url}\n", timeout=120)[0])
    assert "42" in outcome["text"]
    assert outcome["tokens"]["refresh_token"] != outcome["before"]
    return {"Authorization": f"Bearer {outcome['tokens']['access_token']}"}


def test_the_python_client_connects_through_both_steps_of_the_login(stack, page, callback):
    stack.add_staff("pia", "member")
    log_in(page, stack, "pia")
    open_screen(page, "Connect an agent")
    url = page.locator("#address").inner_text()
    with started(sys.executable, HERE / "official_client.py", url, callback) as client:
        page.goto(f"{stack.console_url}/account/two-step/")
        key = key_on(page.content())
        page.get_by_label("Code that the app shows").fill(code_for(key))
        page.get_by_role("button", name="Confirm").click()
        expect(page.get_by_text("Two-step login is on")).to_be_visible()
        page.context.clear_cookies()

        # A hosted assistant's page opens a popup, and gives up once that seems closed.
        page.goto(callback)
        with page.expect_popup() as opened:
            page.evaluate("url => { window.popup = open(url) }", client.stdout.readline())
        opener, page = page, opened.value
        page.get_by_label("Name").fill("pia")
        page.get_by_label("Password").fill(PASSWORD)
        page.get_by_role("button", name="Log in").click()
        page.get_by_label("Code").fill(code_for(key, steps_ahead=1))
        page.get_by_role("button", name="Log in").click()
        bearer = consent(page, client)
        assert not opener.evaluate("popup.closed")

    assert httpx.get(url, headers=bearer).status_code == 405
    stack.run("token", "revoke", "pia-python")
    assert httpx.post(url, headers=bearer).status_code == 401
    for path in ("/.well-known/oauth-authorization-server", "/oauth/token"):
        assert httpx.get(stack.site_url + path, follow_redirects=True).status_code == 404


def test_the_typescript_client_connects(stack, owner_page, callback):
    node = Path(programs.need("mcp-clients"))
    script, url = HERE / "official_client.mjs", f"{stack.console_url}/mcp"
    with started(node, script, node.parents[1], url, callback) as client:
        owner_page.goto(client.stdout.readline())
        consent(owner_page, client)


def test_the_conformance_suite_passes_the_authorization_server(stack, owner_page):
    node, url = Path(programs.need("mcp-clients")), stack.console_url
    about = {"client_name": "Conformance", "redirect_uris": ["http://127.0.0.1/callback"]}
    client_id = httpx.post(f"{url}/oauth/register", json=about).json()["client_id"]
    [port], said = free_ports(1), ""
    options = ["--url", url, "--client-id", client_id, "--resource", f"{url}/mcp", "-p", str(port)]
    program = node.parents[1] / "node_modules/.bin/conformance"
    with started(node, program, "authorization", *options) as suite:
        for line in suite.stdout:
            said += line
            if line.startswith(f"{url}/oauth/authorize"):
                owner_page.goto(line)
                owner_page.get_by_role("button", name="Connect").click()
    assert "Total: 3 passed, 0 failed" in said
