import pytest
from django.apps import apps
from django.contrib.sessions.models import Session
from django.core import checks
from django.core.exceptions import ImproperlyConfigured
from django.db import router

from apps.bridge.models import Comment
from apps.console.models import Staff
from apps.core.surfaces import Database
from apps.site.models import LivePage

PINS = {Staff: "default", Session: "default", LivePage: "site_db", Comment: "console_site_db"}


def findings():
    return {error.id: error for error in checks.run_checks(tags=[checks.Tags.models])}


@pytest.fixture
def site_declares_nothing(monkeypatch):
    monkeypatch.delattr(type(apps.get_app_config("site")), "database")


@pytest.mark.parametrize(("model", "alias"), PINS.items())
def test_a_model_is_read_written_and_migrated_in_one_database(model, alias):
    assert router.db_for_read(model) == router.db_for_write(model) == alias
    aliases = [database.alias for database in Database]
    assert [each for each in aliases if router.allow_migrate_model(each, model)] == [alias]


def test_rows_may_be_related_only_within_a_database():
    assert router.allow_relation(Staff(), Session())
    assert not router.allow_relation(Staff(), LivePage())


def test_an_app_that_declares_no_database_does_not_fall_through(site_declares_nothing):
    with pytest.raises(ImproperlyConfigured, match="'site' declares no database"):
        LivePage.objects.count()


def test_the_check_passes_as_shipped():
    assert findings() == {}


def test_the_check_names_an_app_that_declares_no_database(site_declares_nothing):
    assert findings()["bulkhead.E001"].obj == "apps.site"


def test_the_check_names_a_relation_across_databases(settings):
    settings.THIRD_PARTY_DATABASES = settings.THIRD_PARTY_DATABASES | {"admin": Database.SITE}
    assert "not in site_db" in findings()["bulkhead.E002"].msg


def test_the_check_wants_the_router_in_place(settings):
    settings.DATABASE_ROUTERS = []
    assert "bulkhead.E003" in findings()
