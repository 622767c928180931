import pytest
from django.conf import settings

from apps.backups import actions, records
from apps.core.actors import OPERATOR
from apps.stack import services, supervision


@pytest.fixture
def home(db):
    """The tests' own installation, with no backups."""
    yield settings.HOME
    for folder in (records.archive_folder(settings.HOME), records.index_folder(settings.HOME)):
        for path in folder.iterdir():
            path.unlink()


@pytest.fixture
def back_up(home):
    return lambda **options: actions.create_backup(by=OPERATOR, home=home, **options).path


@pytest.fixture(scope="module")
def maintenance(django_db_setup):
    wanted = [each for each in services.SERVICES if each.name == "maintenance"]
    supervision.start(settings.HOME, wanted)
    yield
    # Other tests of this installation must not find a service that acts as the operator.
    supervision.of(settings.HOME).stop_together({"maintenance"})
