"""The description is valid, and true of what the routes take and give."""

import json
import os
import re

import schemathesis
from django.core.handlers.wsgi import WSGIHandler
from django.core.management import get_commands
from django.test import Client
from hypothesis import HealthCheck, Phase, given, settings

from apps.api import hints
from tests.walk.addresses import operations

#: Of each route. Set it higher for a longer run by hand.
EXAMPLES = int(os.environ.get("API_EXAMPLES", "2"))
CHECKS = [
    schemathesis.checks.not_a_server_error,
    schemathesis.checks.status_code_conformance,
    schemathesis.checks.content_type_conformance,
    schemathesis.checks.response_schema_conformance,
]


def test_the_description_is_valid_and_needs_no_token(api):
    document = Client().get("/api/v1/openapi.json").json()
    assert api().ok("GET", "openapi.json") == document
    schemathesis.openapi.from_dict(document).validate()
    named = set(re.findall(r"#/components/schemas/(\w+)", json.dumps(document)))
    assert named <= set(document["components"]["schemas"])
    described = [each for path in document["paths"].values() for each in path.values()]
    assert len({each["operationId"] for each in described}) == len(described)


def test_the_hints_name_routes_and_commands_that_exist():
    routes = {
        f"{method} {re.sub(r'{.*?}', '{}', path)}"
        for path, operation in operations()
        for method in operation.methods
    }
    assert set(hints.ROUTES.values()) <= routes
    assert {name.split()[0] for name in hints.ROUTES} <= set(get_commands())


def test_schemathesis_finds_no_fault(api, run, change):
    made = change("CREATE TABLE crm.t (id int PRIMARY KEY, n real); INSERT INTO crm.t VALUES (1)")
    client = api()
    asked = client.ok("POST", "pages/submit", {"content": "# Hello"}, status=202)["request"]
    client.ok("POST", "pages/publish", {"content": "# Live"})
    real = {"table": "crm.t", "change": made, "number": asked, "slug": "live"}
    schema = schemathesis.openapi.from_wsgi("/api/v1/openapi.json", WSGIHandler())
    headers = {"Authorization": f"Bearer {client.secret}"}

    def send(case):
        case.call_and_validate(headers=headers, checks=CHECKS)
        if known := {name: real[name] for name in case.path_parameters or () if name in real}:
            case.path_parameters |= known
            case.call_and_validate(headers=headers, checks=CHECKS)

    quick = settings(
        max_examples=EXAMPLES,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    for operation in (each.ok() for each in schema.get_all_operations()):
        for mode in schemathesis.GenerationMode:
            if mode.is_positive or operation.path_parameters or operation.query or operation.body:
                quick(given(operation.as_strategy(generation_mode=mode))(lambda case: send(case)))()
