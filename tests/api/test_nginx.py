"""What only the running stack can show: nginx's answers, where the API is not, and its page."""

import http.client
import json
import select
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import httpx
import pytest
from playwright.sync_api import expect

from apps.api import limits
from tests.installation import eventually


@pytest.fixture(scope="module")
def client(stack):
    secret = stack.run("token", "create", "through-nginx")["token"]
    with httpx.Client(
        base_url=f"{stack.console_url}/api/v1/",
        headers={"Authorization": f"Bearer {secret}"},
        timeout=60,
    ) as client:
        yield client


def test_the_api_is_on_the_consoles_address_and_not_on_the_sites(stack, client):
    assert client.get("me").json()["name"] == "through-nginx"
    for path in ("me", "openapi.json", "tables", "sql"):
        for method in ("GET", "POST"):
            response = client.request(method, f"{stack.site_url}/api/v1/{path}")
            assert response.status_code in (404, 405)
            assert "json" not in response.headers["Content-Type"]


def test_nginx_refuses_a_large_body_in_json(client):
    response = client.post("sql", content=b" " * (limits.MAX_BODY_MB * 2**20 + 1))
    assert (response.status_code, response.json()["code"]) == (413, "too_large")
    assert response.headers["Content-Type"] == "application/json"
    assert "Retry-After" not in response.headers


def test_a_page_of_csv_names_the_next_however_long_its_filters_are(client):
    make = "CREATE SCHEMA paged; CREATE TABLE paged.t AS SELECT generate_series(1, 2) AS n"
    change = client.post("sql", json={"sql": make, "write": True}).json()["change"]
    wanted = ",".join(map(str, range(1_400)))
    first = client.get(f"tables/paged.t/rows?format=csv&limit=1&in:n={wanted}")
    assert client.get(first.links["next"]["url"]).text == "n\r\n2\r\n"
    client.post(f"changes/{change}/undo").raise_for_status()


def test_fifty_clients_with_one_token_get_no_error(client):
    with ThreadPoolExecutor(50) as clients:
        statuses = clients.map(lambda _: client.get("me").status_code, range(150))
    assert set(statuses) == {200}


def test_nginx_refuses_too_many_open_calls_in_json(client):
    """Each call stays open, since its body never comes."""
    with ExitStack() as stack:
        calls = {}
        for _ in range(limits.OPEN_EACH + 1):
            call = http.client.HTTPConnection(client.base_url.host, client.base_url.port)
            stack.enter_context(closing(call))
            call.request("POST", "/api/v1/sql", headers={"Content-Length": "1"})
            calls[call.sock] = call
        # Any of them may be the last that nginx gets to.
        [answered, *_], _, _ = select.select(calls, [], [], 30)
        refused = calls[answered].getresponse()
        assert (refused.status, refused.headers["Retry-After"]) == (429, "1")
        assert json.load(refused)["code"] == "too_many_calls"
    eventually(lambda: client.get("me").status_code == 200)


def test_the_consoles_page_makes_a_call_and_fetches_nothing_from_outside(stack, client, owner_page):
    page, fetched = owner_page, []
    page.on("request", lambda request: fetched.append(request.url))
    page.goto(f"{stack.console_url}/rest-api/")
    page.get_by_role("button", name="Authorize", exact=True).click()
    page.locator(".modal-ux input").fill(client.headers["Authorization"].split()[1])
    page.locator(".modal-ux button.authorize").click()
    page.locator(".modal-ux .btn-done").click()
    page.get_by_text("Import a file").click()
    file = {"name": "a.csv", "mimeType": "text/csv", "buffer": b"town\nLund\n"}
    page.locator("input[type=file]").set_input_files(file)
    page.locator("[data-property-name=table] input[type=text]").fill("tried.towns")
    page.locator("[data-property-name=dry_run] select").select_option("true")
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table")).to_contain_text('"town": "Lund"')
    assert {
        url for url in fetched if url.startswith("http") and stack.console_url not in url
    } == set()
