import pytest

from apps.connectors import actions, calling
from apps.core import postgres
from apps.core.actors import OPERATOR
from apps.core.surfaces import Database, Role
from apps.system.api.audit import AuditSearch
from apps.system.api.protocol import SystemRefusal


def call(name, path="/", method="GET", by=OPERATOR, **options):
    return calling.call_connector(name, method, path, by=by, **options)


def refusal(*arguments, **options):
    with pytest.raises(SystemRefusal) as caught:
        call(*arguments, **options)
    return caught.value


def entries(name=None, **wanted):
    return actions.search_audit(AuditSearch(connector=name, **wanted), by=OPERATOR).entries


@pytest.fixture
def owner(system):
    """For sabotage."""
    with postgres.connect(system, Database.SYSTEM, Role.OWNER) as connection:
        yield connection
