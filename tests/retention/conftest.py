import pytest

from apps.core.actors import OPERATOR
from apps.retention import drafts, policy_requests


@pytest.fixture
def add(db):
    return lambda words, by=OPERATOR, **options: policy_requests.add(
        drafts.from_sentence(words, **options), by=by
    )


@pytest.fixture
def runs(run):
    """A row for each of the last 100 days, of which 9 are older than 90 days."""
    run("""
        CREATE TABLE crm.runs (id int PRIMARY KEY, day date);
        INSERT INTO crm.runs SELECT n, current_date - n FROM generate_series(0, 99) n
    """)
