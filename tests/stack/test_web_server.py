"""The server of the Console, the site and code apps, with an application of this module's."""

import os
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import httpx
from django.http import HttpResponse
from django.urls import path

from tests.installation import ROOT, eventually, open_folder

IDLE_SECONDS = 0.2
SERVE = f"""
import sys
from django.conf import settings
from config import web_server
settings.configure(ROOT_URLCONF="{__name__}", ALLOWED_HOSTS=["*"], SECRET_KEY="none")
web_server.IDLE_SECONDS = {IDLE_SECONDS}
web_server.main(sys.argv[1], "2", "--shed")
"""
kept = []


def grow(request):
    kept.append(os.urandom(40 * 2**20))
    time.sleep(5 * IDLE_SECONDS)
    return count(request)


def count(request):
    return HttpResponse(len(kept))


urlpatterns = [path("grow", grow), path("-/health", count)]


@contextmanager
def serving():
    with open_folder() as folder:
        (socket := folder / "socket").touch()  # As a killed server leaves it.
        # As nginx does, it connects anew for each request.
        limits = httpx.Limits(max_keepalive_connections=0)
        transport = httpx.HTTPTransport(uds=str(socket), limits=limits)
        with (
            subprocess.Popen([sys.executable, "-c", SERVE, socket], cwd=ROOT) as server,
            httpx.Client(transport=transport, base_url="http://server", timeout=60) as client,
        ):
            try:
                yield server, client
            finally:
                server.terminate()


def test_an_idle_server_sheds_its_memory_and_loses_no_request():
    with serving() as (server, client):

        def health():
            with suppress(httpx.TransportError):
                return client.get("/-/health").text

        eventually(health)
        for _ in range(2):
            assert client.get("/grow").text == "1"
            deadline = time.monotonic() + 60
            while client.get("/-/health").text != "0":
                assert time.monotonic() < deadline
                time.sleep(0.03)
        assert server.poll() is None
    assert server.returncode == 0
