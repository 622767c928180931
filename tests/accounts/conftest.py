import time
from types import SimpleNamespace

import pytest
from django.conf import settings
from django_otp.util import random_hex

from apps.console import staff
from apps.console.accounts import two_step
from apps.core.actors import OPERATOR, StaffRole
from tests.accounts.person import code_for
from tests.installation import PASSWORD
from tests.store import smtp


@pytest.fixture
def ana(db):
    return staff.add_staff("ana", StaffRole.MEMBER, PASSWORD, email="ana@example.org", by=OPERATOR)


@pytest.fixture
def wait(monkeypatch):
    """Stops the clock that codes and sessions go by. `wait(seconds)` moves it on."""
    now = [time.time()]
    monkeypatch.setattr(time, "time", lambda: now[0])
    return lambda seconds: now.append(now.pop() + seconds)


@pytest.fixture
def phone(ana, wait):
    """Ana's app, which she set up a minute ago."""
    key = random_hex(20)
    recovery_codes = two_step.enrol_device(key, code_for(key), by=ana.actor)
    wait(60)
    return SimpleNamespace(code=lambda: code_for(key), recovery_codes=recovery_codes)


@pytest.fixture
def mailbox(db, monkeypatch):
    """E-mail is set up, and this list holds what was sent."""
    with smtp.serving() as server:
        where = {"host": "127.0.0.1", "port": server.port, "security": "none"}
        config = settings.HOME.config.changed(email=where | {"sender": "b@example.org"})
        monkeypatch.setitem(vars(settings.HOME), "config", config)
        yield server.messages
