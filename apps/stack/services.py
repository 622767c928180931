"""The processes of an installation: what each runs, and as whom."""

import socket
import ssl
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from http import HTTPStatus
from http.client import HTTPConnection, HTTPSConnection
from pathlib import Path
from urllib.parse import urlsplit

import psycopg

from apps.core import identity, postgres, readiness
from apps.core.home import Home
from apps.core.surfaces import Account, Role
from apps.stack import programs, runtime
from apps.stack.privileges import declared

Command = list[str | Path]
#: Takes the installation and the service's process id.
Probe = Callable[[Home, int], bool]

#: Slow queries may take only some of them. See apps/tables/middleware.py.
CONSOLE_THREADS = 20


@dataclass(frozen=True)
class Service:
    name: str
    account: Account
    command: Callable[[Home], Command]
    answers: Probe
    stop_signal: str = "TERM"
    stop_seconds: int = 10
    #: False for a service that others need while they finish their work.
    stops_first: bool = True
    #: False for one that `up` does not wait for, and that is given up on if it cannot start.
    essential: bool = True
    #: False for one that uses only Unix sockets. systemd then denies it the network.
    networked: bool = True

    def environment(self, home: Home) -> dict[str, str]:
        return identity.environment(home, self.account) | {
            "DJANGO_SETTINGS_MODULE": f"config.settings.{self.account}",
            "BULKHEAD_LOG_FORMAT": "json",
            # Or glibc keeps a heap for each thread, and gives little of it back.
            "MALLOC_ARENA_MAX": "2",
            # Tracebacks keep their lines. The columns take a megabyte in each process.
            "PYTHONNODEBUGRANGES": "1",
        }

    def command_line(self, home: Home) -> list[str]:
        """The whole command. Privileges are dropped before the service's own program starts."""
        return [
            *as_account(home, self.account),
            # Nothing outlives a supervisor that was killed.
            f"--pdeathsig={self.stop_signal}",
            "env",
            *(f"{name}={value}" for name, value in self.environment(home).items()),
            *map(str, self.command(home)),
        ]


def as_account(home: Home, account: Account) -> list[str]:
    """The start of a command line that runs a program as `account`."""
    user = home.user(account)
    switch = [f"--reuid={user.pw_uid}", f"--regid={user.pw_gid}", "--clear-groups"]
    return [str(programs.setpriv()), "--no-new-privs", *(switch if home.isolated else [])]


def python(*arguments: str) -> Callable[[Home], Command]:
    return lambda home: [runtime.of(home).python, "-m", *arguments]


def web(name: str, threads: int, *options: str) -> Callable[[Home], Command]:
    return lambda home: [
        *python("config.web_server")(home),
        home.socket(name),
        str(threads),
        *options,
    ]


def postgres_accepts(home: Home, pid: int) -> bool:
    try:
        postgres.connect(home, "postgres", Role.OWNER).close()
    except psycopg.OperationalError:
        return False
    return True


def replies(name: str, request: bytes, reply: bytes) -> Probe:
    def answers(home: Home, pid: int) -> bool:
        with socket.socket(socket.AF_UNIX) as peer:
            peer.settimeout(5)
            try:
                peer.connect(str(home.socket(name)))
                peer.sendall(request)
                return peer.recv(4096).startswith(reply)
            except OSError:
                return False

    return answers


def healthy(name: str) -> Probe:
    return replies(name, b"GET /-/health HTTP/1.1\r\nHost: localhost\r\n\r\n", b"HTTP/1.1 200")


def nginx_serves(home: Home, pid: int) -> bool:
    if not healthy("site")(home, pid):
        return False  # Asking through nginx now would only fill its log.
    config, tls = home.config, home.config.tls
    address = "localhost" if config.address.is_unspecified else str(config.address)
    # Nothing is sent that needs the certificate to be trusted here.
    connection = (
        HTTPSConnection(address, tls.port, timeout=5, context=ssl._create_unverified_context())
        if tls
        else HTTPConnection(address, config.site_port, timeout=5)
    )
    with closing(connection):
        try:
            connection.request(
                "GET", "/-/health", headers={"Host": urlsplit(config.site_url).netloc}
            )
            return connection.getresponse().status == HTTPStatus.OK
        except OSError:
            return False


def announced(name: str) -> Probe:
    return lambda home, pid: readiness.has_announced(home, name, pid)


def _postgres(home: Home) -> Command:
    # On the command line, because ALTER SYSTEM would override the same lines in a file.
    fixed = ["-h", "", "-N", str(declared.max_connections())]
    return [programs.postgres_folder(home) / "postgres", "-D", home.pg_data, *fixed]


def _redis(home: Home) -> Command:
    # On the command line, because a running Redis would not see its file being put right.
    return [programs.find("redis-server"), home.etc / "redis.conf", "--port", "0"]


def _nginx(home: Home) -> Command:
    prefix, configuration = home.state(Account.NGINX), home.etc / "nginx.conf"
    nginx = programs.find("nginx")
    # Older ones, such as Ubuntu 22.04's, lack the option and complain of their built-in log.
    early_log = ["-e", "stderr"] if programs.has_option(nginx, "-e") else []
    return [nginx, *early_log, "-p", prefix, "-c", configuration]


def _beat(home: Home) -> Command:
    return [*python("config.beat", home.broker_url)(home), readiness.note(home, "beat")]


def worker(name: str) -> Service:
    return Service(name, Account.CONSOLE, python("config.worker", name), announced(name))


POSTGRES = Service(
    "postgres", Account.DB, _postgres, postgres_accepts, "INT", 60, False, networked=False
)
SITE = Service("site", Account.SITE, web("site", threads=2), healthy("site"), networked=False)
NGINX = Service("nginx", Account.NGINX, _nginx, nginx_serves)
BEAT = Service("beat", Account.CONSOLE, _beat, announced("beat"))
SERVICES = (
    POSTGRES,
    Service(
        "redis",
        Account.CONSOLE,
        _redis,
        replies("redis", b"PING\r\n", b"+PONG"),
        stops_first=False,
        networked=False,
    ),
    NGINX,
    Service(
        "console", Account.CONSOLE, web("console", CONSOLE_THREADS, "--shed"), healthy("console")
    ),
    SITE,
    worker("worker"),
    BEAT,
    Service("qcluster", Account.CONSOLE, python("apps.console.qcluster"), announced("qcluster")),
    Service(
        "maintenance",
        Account.OPERATOR,
        python("apps.stack.maintenance_service"),
        healthy("maintenance"),
        stops_first=False,
    ),
)
