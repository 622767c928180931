"""The server that comes for a request and leaves when idle, with a small application in it."""

import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import httpx
import pytest

from tests.installation import ROOT, open_folder

HOLDER = """
import sys
from pathlib import Path
from apps.workspace.socket_activation import listen, serve
listener = listen(Path(sys.argv[1]))
print(flush=True)
serve(listener, sys.argv[2])
"""
SERVER = """
import os, socket, sys
from starlette.responses import JSONResponse
from apps.agent.http_server import OnDemandServer
print("started", flush=True)
listener, first = (socket.socket(fileno=int(each)) for each in sys.argv[1:])
async def app(scope, receive, send):
    if scope["type"] == "http":
        await JSONResponse(os.getpid())(scope, receive, send)
OnDemandServer(app, first, idle_seconds=0).run([listener])
"""


@contextmanager
def holding(source):
    with open_folder() as folder:
        (folder / "on_demand.py").write_text(source)
        command = [sys.executable, "-c", HOLDER, folder / "socket", "on_demand"]
        variables = os.environ | {"PYTHONPATH": str(folder)}
        with subprocess.Popen(command, cwd=ROOT, env=variables, stdout=subprocess.PIPE) as holder:
            try:
                holder.stdout.readline()
                yield holder, str(folder / "socket")
            finally:
                holder.kill()


def get(path):
    with httpx.Client(transport=httpx.HTTPTransport(uds=path, verify=False), timeout=60) as client:
        return client.get("http://localhost/")


def test_no_request_is_lost_while_servers_come_and_go_and_a_mere_connection_starts_none():
    with holding(SERVER) as (holder, path):
        with socket.socket(socket.AF_UNIX) as probe:
            probe.connect(path)
        served_by = set()

        def keep_asking(_):
            for _ in range(2_000):
                served_by.add(get(path).json())
                if len(served_by) > 2:
                    return
                time.sleep(0.01)

        with ThreadPoolExecutor(2) as pool:
            list(pool.map(keep_asking, range(2)))
        holder.kill()
        assert holder.stdout.read().count(b"started") == len(served_by) > 2


def test_a_server_that_cannot_start_fails_each_request_and_leaves_none_waiting():
    with holding("raise SystemExit(1)") as (_, path):
        for _ in range(2):
            with pytest.raises((httpx.ReadError, httpx.RemoteProtocolError)):
                get(path)
