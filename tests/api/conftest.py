import json

import pytest
from django.test import Client

from apps.console import staff
from apps.console.tokens.actions import create_token
from apps.core.actors import OPERATOR, StaffRole
from apps.site import pages
from tests.installation import PASSWORD


class ApiClient(Client):
    """Paths are under /api/v1/, and a body is JSON unless it is text already."""

    def __init__(self, secret):
        super().__init__(enforce_csrf_checks=True, headers={"Authorization": f"Bearer {secret}"})
        self.secret = secret

    def call(self, method, path, body=None, key=None):
        text = body if isinstance(body, str | bytes) else "" if body is None else json.dumps(body)
        headers = {} if key is None else {"Idempotency-Key": key}
        return self.generic(method, f"/api/v1/{path}", text, "application/json", headers=headers)

    def ok(self, method, path, body=None, key=None, status=200):
        response = self.call(method, path, body, key)
        assert response.status_code == status, response.text
        return response.json()

    def refusal(self, method, path, body=None, key=None):
        """The status, code and field."""
        response = self.call(method, path, body, key)
        assert set(response.json()) == {"code", "message", "field", "facts"}, response.text
        return response.status_code, response.json()["code"], response.json()["field"]


@pytest.fixture
def api(db):
    """`api(name, role, agent=True, …)` is a client with a new token, of an owner with that role."""

    def connect(name="script", role=None, **options):
        if role:
            options["owner"] = f"owner-of-{name}"
            staff.add_staff(options["owner"], StaffRole(role), PASSWORD, by=OPERATOR)
        return ApiClient(create_token(name, **options, by=OPERATOR).secret)

    return connect


@pytest.fixture(autouse=True)
def no_cache_to_wait_for(monkeypatch):
    monkeypatch.setattr(pages, "wait_until_visible", lambda: None)
