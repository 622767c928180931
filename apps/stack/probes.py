"""How each service shows that it is up."""

import socket
import ssl
from collections.abc import Callable
from contextlib import closing
from http import HTTPStatus
from http.client import HTTPConnection, HTTPSConnection
from urllib.parse import urlsplit

import psycopg

from apps.core import postgres, readiness
from apps.core.home import Home
from apps.core.surfaces import Role

#: Takes the installation and the service's process id.
Probe = Callable[[Home, int], bool]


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
