import pytest

from tests.drill.run import drill
from tests.installation import IS_ROOT


@pytest.mark.skipif(not IS_ROOT, reason="only root can mount the drill's small disk")
def test_nothing_acknowledged_is_lost_to_killed_services_or_a_full_disk():
    assert drill(short=True) == []
