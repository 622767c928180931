import secrets
import time

import pytest

from apps.site import pages
from tests.installation import open_folder
from tests.site.serving import Served


@pytest.fixture(scope="package")
def served(django_db_setup):
    with open_folder() as folder:
        served = Served(django_db_setup, folder)
        try:
            served.start_site()
            served.start_nginx()
            yield served
        finally:
            for name in list(served.processes):
                served.stop(name)


@pytest.fixture
def visitor(served, db):
    """Comes through nginx, from an address of their own."""
    with served.visitor() as client:
        yield client


@pytest.fixture
def uncached(served, db):
    """Asks the site's own socket, and so sees a change at once."""
    with served.uncached() as client:
        yield client


@pytest.fixture
def publish(db):
    """Puts a page live and returns its slug, by default one that no cache has seen."""

    def put(slug=None, **fields):
        slug = slug or f"page-{secrets.token_hex(4)}"
        fields = {"title": "Revenue", "body": "<p>Sales rose.</p>", "comments": True} | fields
        pages.put(pages.PageCopy(slug=slug, **fields), time.time_ns())
        return slug

    return put
