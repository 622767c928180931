"""What each service loads, which decides how much memory an idle installation takes."""

import os
import subprocess
import sys

import pytest

from tests.installation import ROOT

#: Each takes from 2 to 60 MB, and is loaded only by the work that needs it.
HEAVY = {
    "authlib",
    *("boto3", "clickhouse_driver", "httpx", "hvac", "jsonschema", "keyring", "mcp", "ninja"),
    *(
        "numpy",
        "pandas",
        "phonenumbers",
        "polars",
        "python_calamine",
        "rich",
        "sqlalchemy",
        "sqlglot",
    ),
    *("vl_convert", "xlsxwriter"),
}
#: What only the Console and its workers have a use for.
CONSOLES = {"celery", "cryptography", "markdown_it"}
#: By service: its settings, what it has run once it is idle, and what it may not have loaded.
SERVICES = {
    "console": ("console", "import config.web_server, config.wsgi, config.urls.console", HEAVY),
    "worker": ("console", "from config import worker; worker.preload()", HEAVY),
    "site": ("site", "import config.web_server, config.wsgi, config.urls.site", HEAVY | CONSOLES),
    "system": ("system", "from apps.system import application, service", HEAVY | CONSOLES),
    "agent": (
        "agent",
        "from apps.workspace.agent_service import load_chores; load_chores()",
        HEAVY | CONSOLES,
    ),
    # This also proves that no procedure needs a model, of which these settings install none.
    "maintenance": (
        "operator",
        "from apps.stack import maintenance, maintenance_service, parts; "
        "parts.installed(); list(maintenance.PROCEDURES)",
        HEAVY | CONSOLES,
    ),
}


@pytest.mark.parametrize("service", SERVICES)
def test_an_idle_service_has_loaded_no_heavy_library(service):
    settings, code, unwanted = SERVICES[service]
    script = f"import django, sys; django.setup(); {code}; print(*sys.modules)"
    variables = os.environ | {"DJANGO_SETTINGS_MODULE": f"config.settings.{settings}"}
    loaded = subprocess.check_output([sys.executable, "-c", script], env=variables, cwd=ROOT)
    assert unwanted & set(loaded.decode().split()) == set()


def test_an_idle_qcluster_has_loaded_only_the_database_driver():
    script = "import sys, apps.console.qcluster; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True)
    assert {"django.db", "pydantic", "yaml"}.isdisjoint(loaded.split())
