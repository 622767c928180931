import pytest
from django.conf import settings

from apps.backups import creating, ledger
from apps.backups.ledger import Reason


@pytest.fixture
def home(db):
    """The tests' own installation, with no backups."""
    yield settings.HOME
    for folder in (ledger.shelf(settings.HOME), ledger.records(settings.HOME)):
        for path in folder.iterdir():
            path.unlink()


@pytest.fixture
def back_up(home):
    return lambda **options: creating.create(home, Reason.COMMAND, **options).path
