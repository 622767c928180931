import subprocess
import sys
from textwrap import dedent

import pytest

from apps.store import installation
from tests.installation import ROOT


@pytest.fixture
def platform(db):
    """The installation's store, as the Console has it."""
    return installation.current()


@pytest.fixture
def as_agent(cli):
    """`as_agent(code)` runs Python with the agent's settings and role, and returns its output."""

    def run(code):
        result = subprocess.run(
            [sys.executable, "-c", "import django; django.setup()\n" + dedent(code)],
            env=cli.environment | {"DJANGO_SETTINGS_MODULE": "config.settings.agent"},
            cwd=ROOT,
            capture_output=True,
            text=True,
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    return run
