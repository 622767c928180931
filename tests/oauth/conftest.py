import pytest

from apps.console.models import Staff
from tests.oauth.parties import App, browser_of


@pytest.fixture
def ana(db):
    """A member's browser."""
    return browser_of(Staff.objects.create(username="ana", role="member"))


@pytest.fixture
def app(db):
    return App.register()
