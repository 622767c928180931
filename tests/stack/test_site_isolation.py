"""The public site, seen from where someone who had taken it over would stand."""

import os
import secrets
import signal
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from socketserver import UnixStreamServer

import pytest

from tests.installation import eventually


@pytest.mark.parametrize("database", ["console_db", "system_db"])
def test_psql_as_the_site_is_refused_by_internal_databases(stack, database):
    result = stack.psql("bulkhead_site", database, "SELECT 1")
    assert f'permission denied for database "{database}"' in result.stderr


def test_psql_as_the_site_reads_pages_but_cannot_write_them(stack):
    assert stack.psql("bulkhead_site", "site_db", "SELECT count(*) FROM site_page").returncode == 0
    result = stack.psql("bulkhead_site", "site_db", "DELETE FROM site_page")
    assert "permission denied for table site_page" in result.stderr


@contextmanager
def stand_in_for_the_site(stack):
    """Answer on the site's socket, try to set a cookie, and keep each request's headers."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.headers)
            self.send_response_only(200)
            self.send_header("Set-Cookie", "planted=1; Path=/")
            self.send_header("Content-Type", "text/plain")
            self.end_headers()

    path = stack.home.socket("site")
    real = path.rename(path.with_name("real"))
    try:
        with UnixStreamServer(str(path), Handler) as server:
            path.chmod(0o660)
            threading.Thread(target=server.serve_forever).start()
            try:
                # New workers have no connection to the real site.
                os.kill(stack.pid("nginx"), signal.SIGHUP)
                yield requests
            finally:
                server.shutdown()
    finally:
        real.replace(path)


def test_no_cookie_passes_between_the_console_and_the_site(stack, owner_page):
    with stand_in_for_the_site(stack) as requests:

        def visit():
            response = owner_page.goto(f"{stack.site_url}/{secrets.token_hex()}/")
            return requests and response.status == 200 and response

        sent = eventually(visit).request.all_headers()["cookie"]

    assert "_session=" in sent
    assert not any("Cookie" in headers for headers in requests)
    assert "planted" not in {cookie["name"] for cookie in owner_page.context.cookies()}
    assert owner_page.evaluate("document.cookie") == ""
