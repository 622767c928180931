"""What only the running stack can show: nginx's own answers, and where the API is not."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest

from apps.api import limits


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
            assert response.status_code == 404
            assert "json" not in response.headers["Content-Type"]


def test_nginx_refuses_a_large_body_in_json(client):
    response = client.post("sql", content=b" " * (limits.MAX_BODY_MB * 2**20 + 1))
    assert (response.status_code, response.json()["code"]) == (413, "too_large")
    assert response.headers["Content-Type"] == "application/json"
    assert "Retry-After" not in response.headers


def test_fifty_clients_with_one_token_get_no_error(client):
    with ThreadPoolExecutor(50) as clients:
        statuses = clients.map(lambda _: client.get("me").status_code, range(200))
    assert set(statuses) == {200}
