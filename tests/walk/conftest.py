import time
from types import SimpleNamespace

import pytest

from apps.console import submissions
from apps.site import pages


@pytest.fixture
def admitted(monkeypatch):
    """The requests that have reached a view."""
    requests, note = [], submissions.note_admitted
    monkeypatch.setattr(submissions, "note_admitted", lambda r: requests.append(r) or note(r))
    return requests


@pytest.fixture(autouse=True)
def no_wait_for_the_site(monkeypatch):
    """No cache stands in front of the site's pages in this process."""
    monkeypatch.setattr(pages, "time", SimpleNamespace(time=time.time, sleep=lambda seconds: None))
