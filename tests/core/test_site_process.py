import json
import os
import subprocess
import sys

import pytest

from tests.installation import ROOT


@pytest.fixture(scope="module")
def site_process(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    (home / "keys").mkdir()
    (home / "keys" / "site.key").write_text("a key")
    variables = {"DJANGO_SETTINGS_MODULE": "config.settings.site", "BULKHEAD_HOME": str(home)}
    command = [sys.executable, "-m", "tests.core.site_process"]
    return json.loads(subprocess.check_output(command, cwd=ROOT, env=os.environ | variables))


def test_the_site_loads_no_console_app(site_process):
    modules = site_process["modules"]
    ours = {name.split(".")[1] for name in modules if name.startswith("apps.")}
    assert ours == {"core", "bridge", "site"}
    assert {"django.contrib.admin", "django.contrib.auth", "django_q", "celery"}.isdisjoint(modules)


@pytest.mark.parametrize(
    ("reach", "named"),
    [
        ("model", "apps.console"),
        ("library", "apps.tables"),
        ("default", "console_db"),
        ("console_db", "console_db"),
        ("system_db", "system_db"),
    ],
)
def test_reaching_for_the_console_names_the_way_through_the_bridge(site_process, reach, named):
    message = site_process["errors"][reach]
    assert message.startswith(f"The site process cannot use {named}.")
    assert "through console_site_db" in message
