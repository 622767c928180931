import ssl
import subprocess
from types import SimpleNamespace

import pytest

from apps.core.actions import agreed
from apps.core.actors import OPERATOR
from apps.notices import actions, tasks
from apps.notices.forms import parse_target
from apps.tables.names import TableName


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """For 127.0.0.1, and its own authority."""
    folder = tmp_path_factory.mktemp("certificate")
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -subj /CN=test"
    files = "-addext subjectAltName=IP:127.0.0.1 -keyout key -out pem"
    command = ["openssl", *request.split(), *files.split()]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(folder / "pem", folder / "key")
    return SimpleNamespace(tls=tls, path=folder / "pem", text=(folder / "pem").read_text())


@pytest.fixture
def add(db, system):
    def add(name, kind, table=None, by=OPERATOR, **target):
        target = parse_target({"kind": kind, "allow_private": True} | target)
        table = table and TableName.parse(table)
        return actions.add_destination(name, target, table, by=by, confirm=agreed)

    return add


@pytest.fixture
def work(drain_queue):
    """The worker's listener and django-q2, until they have nothing to do."""

    def work():
        tasks.start_deliveries()
        while drain_queue():
            tasks.start_deliveries()

    return work
