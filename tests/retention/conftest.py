import pytest

from apps.core.actions import agreed
from apps.core.actors import OPERATOR
from apps.core.progress import silent
from apps.retention import actions, sentence, sweep


def add_policy(words, by=OPERATOR, **options):
    return actions.add_policy(sentence.parse(words, **options), by=by)


def run_policy(policy, *, by=OPERATOR, as_of=None, progress=silent, confirm=agreed):
    started = actions.start_run(policy.pk, as_of, by=by, confirm=confirm)
    return sweep.perform(started, by=by, progress=progress)


@pytest.fixture
def add(db):
    return add_policy


@pytest.fixture
def runs(run):
    """A row for each of the last 100 days, of which 9 are older than 90 days."""
    run("""
        CREATE TABLE crm.runs (id int PRIMARY KEY, day date);
        INSERT INTO crm.runs SELECT n, current_date - n FROM generate_series(0, 99) n
    """)
