import signal
import subprocess
import sys

import pytest

from apps.store import open_store
from tests.installation import ROOT
from tests.store.writer import value_of

pytestmark = pytest.mark.parametrize("backend", ["sqlite", "postgresql", "s3"])


def start(call):
    code = f"from tests.store import writer; writer.{call}"
    return subprocess.Popen([sys.executable, "-c", code], cwd=ROOT, stdout=subprocess.PIPE)


def test_eight_processes_that_start_on_an_empty_store_lose_nothing(new_url, backend):
    url, writes = new_url(backend), 3 if backend == "s3" else 50
    with start(f"write_together({url!r}, 8, {writes})") as writers:
        assert writers.wait() == 0
    keys = [f"exec:{name}:{number}" for name in range(8) for number in range(writes)]
    with open_store(url) as store:
        assert dict(store.items()) == {key: value_of(key) for key in keys} | {"n": str(len(keys))}


def test_kill_9_loses_no_acknowledged_write(new_url, backend):
    url = new_url(backend)
    with start(f"write_until_killed({url!r})") as writer:
        lines = [writer.stdout.readline() for _ in range(40)]
        writer.kill()
        lines += writer.stdout.readlines()
        assert writer.wait() == -signal.SIGKILL
    with open_store(url) as store:
        found = dict(store.items())
        assert found.keys() >= {line.decode().strip() for line in lines}
        assert all(value == value_of(key) for key, value in found.items())
        store.set("exec:after", "still writable")
