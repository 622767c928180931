"""There are two installations, both with the real roles and grants.

`db` gives a test the Console's code in this process, on a PostgreSQL that is emptied afterwards;
`cli` runs commands against that same one. `stack` is a second installation with every service
running, which tests share and reach only from outside.
"""

import gc

import hypothesis
import pytest

pytest_plugins = [
    "tests.fixtures.postgres_version",  # first, since the others import it
    "tests.fixtures.browser",
    "tests.fixtures.console",
    "tests.fixtures.database",
    "tests.fixtures.fast",
    "tests.fixtures.stack",
    "tests.fixtures.system",
    "tests.fixtures.tables",
]

# Every run tries the same examples, and none fails for being slow on a busy machine.
hypothesis.settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[hypothesis.HealthCheck.too_slow],
)
hypothesis.settings.load_profile("seeded")

#: These start first, so that no worker is left alone with one at the end.
SLOWEST = [
    "stack",
    "store",
    "backups",
    "agent",
    "production",
    "walk",
    "workspace",
    "drill",
    "analytics",
    "connectors",
]
#: These need only the worker's own database.
UNSHARED = ["tables", "masks", "grid", "questions"]


def pytest_collection_finish():
    """Or the collector would go through every module and test, again and again."""
    gc.collect()
    gc.freeze()


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A folder's tests share servers, so one worker runs them all. Others go by file."""

    def folder(item):
        return item.nodeid.split("/")[1]

    items.sort(key=lambda item: [*SLOWEST, folder(item)].index(folder(item)))
    for item in items:
        group = item.path.stem if folder(item) in UNSHARED else ""
        item.add_marker(pytest.mark.xdist_group(folder(item) + group))
