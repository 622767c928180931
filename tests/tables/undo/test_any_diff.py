"""Diffs of random changes: they stay as they were, and an undo does what its dry run showed."""

import random
from functools import partial

import pytest

from apps.core.actors import OPERATOR
from apps.core.jsonable import jsonable
from apps.tables import diffs, masks
from apps.tables.undo import undo
from tests.tables.undo.statements import START
from tests.tables.undo.test_any_history import SEEDS, make_change, newest


def rows_of(diff):
    """By table, unless a note says that some are not shown."""
    return {
        table.id: sorted(map(str, jsonable(table.document())["rows"]))
        for table in diff.tables
        if not table.note
    }


@pytest.mark.parametrize("seed", SEEDS[::4])
def test_a_diff_outlasts_later_changes_and_an_undo_matches_its_dry_run(run, agent_sql, seed):
    chance, made = random.Random(seed), {}
    run(START)
    start = newest()
    for _ in range(10):
        script = make_change(agent_sql, chance)
        if (change := newest()) > start and change not in made:
            made[change] = script, diffs.show_diff(change, by=OPERATOR)
    story = "\n".join(f"-- {change}\n{script};" for change, (script, _) in made.items())

    for change, (_, first) in reversed(made.items()):
        then, now = rows_of(first), rows_of(later := diffs.show_diff(change, by=OPERATOR))
        assert later.schema == first.schema
        assert len(diffs.show_diff(change, by=masks.ANY_VIEWER).tables) == len(first.tables)
        for table in then.keys() & now.keys():
            assert now[table] == then[table], f"{story}\n-- diff {change}"
        action = partial(undo, change, by=OPERATOR)
        tried = diffs.dry_run(action, by=OPERATOR, with_digest=True)
        with diffs.expecting(tried.digest):
            done = diffs.show_diff(action().change, by=OPERATOR)
        assert (rows_of(done), done.schema) == (rows_of(tried.diff), tried.diff.schema), story
