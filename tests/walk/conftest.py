import pytest

from apps.console import submissions


@pytest.fixture
def admitted(monkeypatch):
    """The requests that have reached a view."""
    requests, note = [], submissions.note_admitted
    monkeypatch.setattr(submissions, "note_admitted", lambda r: requests.append(r) or note(r))
    return requests
