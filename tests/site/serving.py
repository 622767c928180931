"""The site and nginx as `bulkhead up` runs them, in front of the `db` fixture's PostgreSQL.

So a test can change pages with the Console's code, and break things that the shared stack needs.
"""

import subprocess
from contextlib import contextmanager, suppress
from ipaddress import IPv4Address
from itertools import count

import httpx

from apps.stack import runtime
from apps.stack.services import NGINX, SITE
from tests.installation import eventually, free_ports

#: nginx limits rates by address, so every visitor has one of their own on the loopback.
_addresses = (str(IPv4Address("127.41.0.1") + number) for number in count())


class Served:
    def __init__(self, home, folder):
        self.home, self.folder, self.processes = home, folder, {}
        self.port, console_port = free_ports(2)
        self.url = f"http://127.0.0.1:{self.port}"
        (folder / "nginx.conf").write_text(
            (home.etc / "nginx.conf")
            .read_text()
            .replace(f":{home.config.site_port};", f":{self.port};")
            .replace(f":{home.config.console_port};", f":{console_port};")
        )

    def start_site(self):
        process = self._start("site", SITE.command_line(self.home))
        eventually(lambda: SITE.answers(self.home, process.pid))

    def start_nginx(self):
        provisioned, ours = str(self.home.etc / "nginx.conf"), str(self.folder / "nginx.conf")
        command = NGINX.command_line(self.home)
        self._start("nginx", [ours if part == provisioned else part for part in command])
        eventually(self._nginx_answers)

    def stop(self, name):
        process = self.processes.pop(name)
        process.terminate()
        process.wait()

    @contextmanager
    def without_site(self):
        self.stop("site")
        try:
            yield
        finally:
            self.start_site()

    def log(self, name):
        return (self.folder / f"{name}.log").read_text()

    def visitor(self):
        address = next(_addresses)
        client = _client(self.url, local_address=address)
        client.address = address
        return client

    def uncached(self):
        return _client("http://localhost", uds=str(self.home.socket("site")))

    def _start(self, name, command):
        with (self.folder / f"{name}.log").open("ab") as log:
            self.processes[name] = subprocess.Popen(
                command, cwd="/", env=runtime.of(self.home).environment, stdout=log, stderr=log
            )
        return self.processes[name]

    def _nginx_answers(self):
        with suppress(httpx.TransportError), self.visitor() as client:
            return client.get("/-/health").is_success


def _client(url, **transport):
    # Loading certificates is most of what a client costs, and nothing here speaks TLS.
    transport = httpx.HTTPTransport(verify=False, **transport)
    return httpx.Client(base_url=url, transport=transport, timeout=45)
