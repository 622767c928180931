"""An app above the stack adds to it, here on the `db` fixture's installation."""

import re

import pytest

from apps.core.surfaces import Account
from apps.stack import (
    checks,
    generated,
    layout,
    parts,
    supervision,
)
from apps.stack.checks import CheckResult
from apps.stack.drift import repair
from apps.stack.layout import ManagedPath
from apps.stack.parts import STACK_PARTS, StackPart
from apps.stack.services import Service
from apps.stack.verification import verify
from tests.stack import processes


class Sleeper(StackPart):
    name, seconds = "sleeper", "600"

    def services(self, home):
        command = ["sleep", self.seconds]
        yield Service("sleeper", Account.SYSTEM, lambda home: command, lambda *_: True)
        yield Service("dud", Account.SYSTEM, lambda home: ["false"], None, essential=False)

    def folders(self, home):
        yield ManagedPath(home.run("sleeper"), Account.SYSTEM, Account.AGENT, 0o2750)

    def drift(self, home):
        place = ManagedPath(home.etc / "sleeper.conf", Account.OPERATOR, Account.SYSTEM, 0o640)
        return layout.file_drift(home, place, "hours 8\n")

    def nginx(self, home):
        return {block: f"# Quiet in the {block} block." for block in ("http", "console", "site")}

    def attempts(self, home, account):
        yield checks.AccessAttempt("naps", "nap", False, ("time:time",))

    def checks(self, home):
        yield CheckResult.of("snoring", ["It snores."], "")


@pytest.fixture
def home(db, settings, monkeypatch):
    monkeypatch.setattr(STACK_PARTS, "paths", [*STACK_PARTS.paths, f"{__name__}.Sleeper"])
    return settings.HOME


def test_a_service_starts_restarts_and_stops_as_its_part_says(home, settings, monkeypatch):
    postgres = supervision.processes(home)["postgres"].pid
    supervision.update(home)
    supervision.start(home, parts.all_services(home)[-2:])
    pid = supervision.processes(home)["sleeper"].pid
    assert processes.alive({pid})

    monkeypatch.setattr(Sleeper, "seconds", "601")
    supervision.update(home)
    assert not processes.alive({pid})
    assert processes.alive({pid := supervision.processes(home)["sleeper"].pid})

    STACK_PARTS.paths = STACK_PARTS.paths[:-1]
    supervision.update(home)
    assert not processes.alive({pid})
    assert supervision.processes(home)["postgres"].pid == postgres


def test_verify_covers_what_a_part_adds(home, settings):
    STACK_PARTS.paths = STACK_PARTS.paths[-1:]
    failed = {check.name: check.detail for check in verify(home).checks if not check.ok}
    assert "run/sleeper is missing" in failed["folders"]
    assert "sleeper.conf is missing" in failed["server configuration"]
    assert "sleeper is not running" in failed["services"]
    assert "dud" not in failed["services"]
    assert failed["site: naps"] == "bulkhead_site can nap."
    assert failed["snoring"] == "It snores."


def test_a_part_adds_to_nginx(home, settings):
    repair(each for each in generated.drift(home) if "nginx.conf" in each.problem)
    text = (home.etc / "nginx.conf").read_text()
    STACK_PARTS.paths = STACK_PARTS.paths[:-1]
    repair(each for each in generated.drift(home) if "nginx.conf" in each.problem)
    blocks = [re.findall(r"Quiet in the (\w+)", block) for block in text.split("server {")]
    assert blocks == [["http"], ["console"], ["site"]]
