"""After undoing changes newest first, pg_dump gives what it gave before them."""

import os
import random
from contextlib import suppress

import psycopg
import pytest

from apps.core.actors import OPERATOR
from apps.core.errors import Refusal
from apps.tables import history
from apps.tables.connections import QueryFailed
from apps.tables.undo import rewind
from tests.tables.shop import undo
from tests.tables.undo.dumps import dump
from tests.tables.undo.statements import START, statement

#: For a longer search, as in UNDO_SEEDS=100-400.
SEEDS = range(*map(int, os.environ.get("UNDO_SEEDS", "0-2").split("-")))
CHANGES = 14


def make_change(connection, chance):
    """Some statements that work, sent one by one in a transaction or as one script."""
    script = []
    as_one = chance.random() < 0.3
    with connection.transaction(force_rollback=as_one):
        for _ in range(chance.choice([1, 1, 2, 3, 6])):
            for text in (statement(connection, chance) for _ in range(50)):
                try:
                    with connection.transaction():
                        connection.execute(text, prepare=False)
                except psycopg.Error as error:
                    # PostgreSQL may refuse it. The guard may not.
                    if error.sqlstate == "BH001" or "bulkhead." in (error.diag.context or ""):
                        pytest.fail(f"{text}\n{error}")
                else:
                    script.append(text)
                    break
    if as_one:
        try:
            connection.execute(";\n".join(script), prepare=False)
        except psycopg.IntegrityError:
            return ""  # The trial used up the sequences' numbers.
    return ";\n".join(script)


def newest():
    return history.list_changes(by=OPERATOR, limit=1)[0].id


def story_of(past):
    return "\n".join(f"-- change {change}\n{script};" for change, script, _ in past)


@pytest.fixture
def past(run, agent_sql, seed):
    """Each change, with its statements and the dump from before it."""
    chance, made = random.Random(seed), []
    run(START)
    before, last = dump(), newest()
    while len(made) < CHANGES:
        script = make_change(agent_sql, chance)
        after = dump()
        if (change := newest()) != last:
            last = change
            made.append((last, script, before))
        else:
            after.assert_is(before, f"This left no record: {script}")
        before = after
    return made


def take_back(change, story):
    try:
        undone = undo(change)
    except Refusal as refusal:
        pytest.fail(f"{story}\n{refusal}", pytrace=False)
    assert undone.skipped == 0, story
    return undone.change


def rewind_and_redo(past, now, cli):
    """All of the history goes back as one conversation, and that change can be undone."""
    story = story_of(past)
    with cli.superuser("console_db") as owner:
        owner.execute("UPDATE bulkhead.change SET conversation = 'c' WHERE id >= %s", [past[0][0]])
    try:
        rewound = rewind(conversation="c", by=OPERATOR)
    except Refusal as refusal:
        pytest.fail(f"{story}\n{refusal}", pytrace=False)
    dump().assert_is(past[0][2], f"{story}\n-- rewind")
    take_back(rewound.change, story)
    dump().assert_is(now, f"{story}\n-- undo the rewind")


@pytest.mark.parametrize("seed", SEEDS)
def test_undoing_or_rewinding_gives_each_earlier_dump_and_redoing_each_later(past, seed, cli):
    story, undos, after = story_of(past), [], dump()
    if seed % 2:
        rewind_and_redo(past, after, cli)
    for change, _, before in reversed(past):
        undos.append((take_back(change, f"{story}\n-- undo {change}"), change, after))
        after = dump()
        after.assert_is(before, f"{story}\n-- undo {change}")
    for undone, change, after in reversed(undos):
        take_back(undone, f"{story}\n-- redo {change}")
        dump().assert_is(after, f"{story}\n-- redo {change}")
    for change, _, before in reversed(past[-4:]):
        take_back(change, f"{story}\n-- undo {change} again")
        dump().assert_is(before, f"{story}\n-- undo {change} again")


@pytest.mark.parametrize("seed", [f"any order {n}" for n in SEEDS[::2]])
def test_undos_out_of_order_are_refused_whole_or_lose_nothing(past, seed):
    story, standing = story_of(past), [change for change, *_ in past]
    before = None
    for change in random.Random(seed).sample(standing, 8):
        before = before or dump()
        try:
            undone = undo(change)
        except QueryFailed:
            raise
        except Refusal:
            dump().assert_is(before, f"{story}\n-- undo {change}")
            continue
        story += f"\n-- undo {change}: {undone.summary} {undone.notes}"
        if any("since" in note for note in undone.notes):  # It has said what it could not do.
            take_back(undone.change, story)
            dump().assert_is(before, story)
        elif not undone.skipped:
            standing.remove(change)
        before = None

    # An early undo may have removed what a later change needs. Otherwise all must be as it was.
    with suppress(Refusal):
        if not sum(undo(change).skipped for change in reversed(standing)):
            dump().assert_is(past[0][2], story)
