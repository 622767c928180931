import pytest

from apps.core import zones
from apps.core.configuration import Configuration
from apps.core.errors import Refusal


@pytest.mark.parametrize(("typed", "key"), [("utc", "UTC"), ("asia/tokyo ", "Asia/Tokyo")])
def test_the_case_of_a_zone_does_not_count(typed, key):
    assert zones.named(typed).key == key
    assert Configuration(mode="isolated", timezone=typed).changed().timezone.key == key


@pytest.mark.parametrize("typed", ["", "Europe", "right/UTC", "localtime", "../UTC", "zone.tab"])
def test_what_only_lies_among_the_zones_is_refused(typed):
    with pytest.raises(Refusal, match="is not a time zone"):
        zones.named(typed)
