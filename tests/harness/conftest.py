import io
import json
import os
import shlex
import sys
import time
from dataclasses import dataclass
from unittest import mock

import pytest

from apps.harness import cli
from tests.harness import real_pi
from tests.harness.provider import Provider


@dataclass
class Result:
    code: int
    out: str
    err: str


class Agent:
    """pi's folder, and `bulkhead pi` run on it."""

    def __init__(self, folder, capsys):
        self.folder, self.state, self._capsys = folder, folder / "alfred-pi", capsys

    def write(self, name, content, mode=0o600):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(
            (content if isinstance(content, str) else json.dumps(content, indent=2)).encode()
        )
        path.chmod(mode)
        return path

    def text(self, name):
        return (self.folder / name).read_bytes().decode()

    def read(self, name):
        return json.loads(self.text(name))

    def mode(self, name):
        return (self.folder / name).stat().st_mode & 0o777

    def snapshot(self):
        files = (path for path in self.folder.rglob("*") if path.is_file())
        return {str(path): (path.read_bytes(), path.stat().st_mode) for path in files}

    def run(self, line, stdin=""):
        self._capsys.readouterr()
        stream = io.TextIOWrapper(io.BytesIO(stdin.encode()))
        with mock.patch.object(sys, "stdin", stream), pytest.raises(SystemExit) as stop:
            cli.main(shlex.split(line))
        return Result(stop.value.code, *self._capsys.readouterr())

    def do(self, line, stdin=""):
        """Run a command that has to succeed, and return its JSON."""
        result = self.run(f"{line} --yes --json", stdin)
        assert result.code == 0, result.err
        return json.loads(result.out)

    def refused(self, line, stdin=""):
        """Run a command that has to fail and change nothing, and return its message."""
        before = self.snapshot()
        result = self.run(line, stdin)
        assert result.code != 0
        assert self.snapshot() == before
        return result.err


@pytest.fixture(autouse=True)
def agent(tmp_path, monkeypatch, capsys):
    (tmp_path / "agent").mkdir()
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    with mock.patch.dict(os.environ, real_pi.environment(tmp_path), clear=True):
        time.tzset()
        yield Agent(tmp_path / "agent", capsys)
    time.tzset()


@pytest.fixture(scope="package")
def oracle():
    with real_pi.oracle() as ask:
        yield ask


@pytest.fixture
def project(tmp_path):
    return tmp_path / "project"


@pytest.fixture
def provider():
    yield (server := Provider())
    server.stop()


@pytest.fixture
def second():
    yield (server := Provider())
    server.stop()


@pytest.fixture
def acme(agent, provider):
    """A provider named acme with the model `small`, which is pi's default."""
    entry = {"baseUrl": provider.url, "api": "openai-completions", "apiKey": "sk-acme-secret"}
    agent.write("models.json", {"providers": {"acme": entry | {"models": [{"id": "small"}]}}})
    agent.write("settings.json", {"defaultProvider": "acme", "defaultModel": "small"}, 0o644)
    return provider
