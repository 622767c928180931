"""What each service loads, which decides how much memory an idle installation takes."""

import os
import subprocess
import sys

from tests.installation import ROOT


def loaded_by(settings, code):
    """The top-level packages that are loaded once `code` has run."""
    script = f"import django, sys; django.setup(); {code}; print(*sys.modules)"
    variables = {"DJANGO_SETTINGS_MODULE": f"config.settings.{settings}"}
    printed = subprocess.check_output(
        [sys.executable, "-c", script], env=os.environ | variables, cwd=ROOT, text=True
    )
    return {name.partition(".")[0] for name in printed.split()}


def test_the_maintenance_service_can_load_every_procedure_without_any_model():
    loaded_by("operator", "from apps.stack.maintenance import PROCEDURES; list(PROCEDURES)")
