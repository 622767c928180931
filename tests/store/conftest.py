import base64
import os
import secrets
import subprocess
import sys
from pathlib import Path
from textwrap import dedent
from urllib.parse import quote

import pytest
from django.conf import settings

from apps.core import postgres
from apps.core.surfaces import Database, Role
from apps.store import installation, open_store
from tests.installation import ROOT
from tests.programs import find, need
from tests.store import seaweed

HERE = Path(__file__).parent
#: "postgresql" is a table of the store's own, and "console_db" the installation's three.
BACKENDS = ["memory", "sqlite", "postgresql", "console_db", "s3"]


def pytest_collection_modifyitems(items):
    """SeaweedFS stalls writes for its first 15 seconds, so the tests that need it go last."""

    def needs_s3(item):
        return "s3" in item.fixturenames or item.name.endswith("[s3]")

    places = [place for place, item in enumerate(items) if item.path.parent == HERE]
    ours = sorted((items[place] for place in places), key=needs_s3)
    for place, item in zip(places, ours, strict=True):
        items[place] = item


@pytest.fixture(scope="package", autouse=True)
def s3_starting(tmp_path_factory):
    if not find("seaweedfs"):
        yield lambda: need("seaweedfs")
        return
    folder = tmp_path_factory.mktemp("s3")
    with pytest.MonkeyPatch.context() as patch, seaweed.starting(folder) as wait:
        patch.setenv("AWS_EC2_METADATA_DISABLED", "true")
        for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
            patch.setenv(name, str(folder / "absent"))
        yield wait


@pytest.fixture(scope="package")
def s3(s3_starting):
    return s3_starting()


@pytest.fixture
def new_url(request, tmp_path):
    """`new_url(backend)` is the URL of an empty store."""

    def make(backend):
        name = f"store_{secrets.token_hex(4)}"
        match backend:
            case "memory":
                return "memory://"
            case "sqlite":
                return f"sqlite:///{tmp_path}/{name}.db"
            case "s3":
                return request.getfixturevalue("s3").url(name)
        home = request.getfixturevalue("django_db_setup")
        host = quote(str(home.socket_dir), safe="")
        if backend == "console_db":
            url = f"postgresql://{Role.CONSOLE}@{host}/{Database.CONSOLE}"
            request.addfinalizer(lambda: _clear(url))
            return url
        with postgres.connect(home, "postgres", Role.OWNER) as owner:
            owner.execute(f"CREATE SCHEMA {name}")
        return f"postgresql://{Role.OWNER}@{host}/postgres?options=-csearch_path%3D{name}"

    return make


def _clear(url):
    with open_store(url) as store:
        store.clear()


@pytest.fixture
def key_file(tmp_path):
    return write_key(tmp_path / "key")


def write_key(path, *older):
    path.touch(0o600)
    lines = [base64.b64encode(os.urandom(32)).decode(), *(each.read_text() for each in older)]
    path.write_text("\n".join(lines))
    return path


@pytest.fixture(params=[*BACKENDS, "encrypted"])
def store(request, new_url, key_file):
    encrypted = request.param == "encrypted"
    url = new_url("sqlite" if encrypted else request.param)
    with open_store(url, key_file=key_file if encrypted else None) as opened:
        yield opened


@pytest.fixture
def platform(db):
    """The installation's store, as the Console has it."""
    return installation.current()


@pytest.fixture
def configure(db, monkeypatch):
    """`configure(store={…})` changes bulkhead.yaml, for this process and for commands."""
    home = settings.HOME
    original = home.config_file.read_text()

    def change(**changes):
        monkeypatch.setitem(vars(home), "config", home.config.changed(**changes))
        home.config_file.write_text(home.config.as_yaml())

    yield change
    home.config_file.write_text(original)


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
