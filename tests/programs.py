"""The programs that some tests need, and that a machine with only apt and pip may not get."""

import os
import shutil

import pytest

from apps.stack import programs
from tests.installation import ROOT

#: By the script in deploy/tools/ that installs it.
PROGRAMS = {
    "axe": ROOT / ".tools/axe/bin/node",
    "clickhouse": "clickhouse-server",
    "dbt": ROOT / ".tools/dbt/bin/dbt",
    "keychain": "gnome-keyring-daemon",
    "mcp-clients": ROOT / ".tools/mcp-clients/bin/node",
    "pi": ROOT / ".tools/pi/bin/pi",
    "seaweedfs": ROOT / ".tools/seaweedfs/bin/weed",
    "systemd": "systemd-analyze",
    "vault": ROOT / ".tools/vault/bin/vault",
}
# Read now, since the harness's tests empty the environment.
IS_CI = bool(os.environ.get("CI"))
_PATH = os.pathsep.join([*map(str, programs.PRIVATE), *os.get_exec_path(), "/usr/sbin"])


def find(tool):
    return shutil.which(PROGRAMS[tool], path=_PATH)


def need(tool):
    """The program's path. Without it the test is skipped, but in CI it fails."""
    if path := find(tool):
        return path
    give_up = pytest.fail if IS_CI else pytest.skip
    return give_up(f"{tool} is not installed. deploy/tools/{tool} does that, or says why not.")
