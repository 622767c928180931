"""Staff at the running Console over plain HTTP, where a browser would be too slow."""

import httpx

from tests.installation import PASSWORD


def logged_in(stack, name):
    """A client whose POSTs carry the CSRF token. It is open already, so `closing` ends it."""
    client = httpx.Client(base_url=stack.console_url, timeout=120)
    client.get("/login/")
    _carry_token(client)
    reply = client.post("/login/", data={"username": name, "password": PASSWORD})
    assert reply.is_redirect, f"{name} could not log in"
    # Logging in replaces the token.
    _carry_token(client)
    return client


def _carry_token(client):
    [token] = [cookie.value for cookie in client.cookies.jar if cookie.name.endswith("_csrf")]
    client.headers["X-CSRFToken"] = token
