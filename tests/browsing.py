"""Staff at the running Console over plain HTTP, where a browser would be too slow."""

import re

import httpx

from tests.installation import PASSWORD


def logged_in(stack, name):
    """A client whose POSTs carry the CSRF token."""
    client = httpx.Client(base_url=stack.console_url, timeout=120)
    _take_token(client, "/login/")
    client.post("/login/", data={"username": name, "password": PASSWORD})
    _take_token(client, "/sql/")
    return client


def _take_token(client, path):
    page = client.get(path).raise_for_status().text
    client.headers["X-CSRFToken"] = re.search(r'csrfmiddlewaretoken" value="(\w+)', page)[1]
