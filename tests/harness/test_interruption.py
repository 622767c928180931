"""A plan over three files, with a fault at each of its system calls in turn."""

import errno
import itertools
import os
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from unittest import mock

import pytest

from apps.core.errors import Refusal
from apps.harness import home
from apps.harness.files import backups, transaction
from apps.harness.files.edits import ConfigEdit
from apps.harness.setup import providers

NAMES = ("auth.json", "models.json", "settings.json")

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


@pytest.fixture
def changes(agent, acme):
    agent.write("auth.json", {"acme": {"type": "api_key", "key": "k"}})
    providers.remove(plan := ConfigEdit(), "acme")
    return sorted(plan.changes(), key=lambda change: change.name)


@contextmanager
def fault_at(position, fault, calls, lasting=False):
    counter = itertools.count()

    def wrap(real):
        def call(*arguments, **options):
            if (count := next(counter)) == position or (lasting and count > position):
                fault()
            return real(*arguments, **options)

        return call

    with ExitStack() as stack:
        for name in calls:
            # What reaches the disk is not in question here, and syncing is most of the time.
            real = (lambda descriptor: None) if name == "fsync" else getattr(os, name)
            stack.enter_context(mock.patch.object(os, name, wrap(real)))
        yield


def killed_at(position, changes, calls=("fsync", "replace", "unlink", "mkdir", "rmdir")):
    """Whether a process that applies `changes` got as far as being killed."""
    if (pid := os.fork()) == 0:
        try:
            with fault_at(position, lambda: os.kill(os.getpid(), signal.SIGKILL), calls):
                transaction.apply(changes, "test")
        finally:
            os._exit(0)
    return os.WIFSIGNALED(os.waitpid(pid, 0)[1])


def outcome(agent, changes):
    """`before` or `after`, with nothing left over. Then the files are put back."""
    texts = [agent.text(name) for name in NAMES]
    side = "after" if texts == [change.after for change in changes] else "before"
    assert texts == [getattr(change, side) for change in changes]
    assert {path.name for path in agent.folder.iterdir()} <= {*NAMES, "alfred-pi"}
    assert len(list(agent.state.glob("backups/*"))) == len(backups.listing()) == (side == "after")
    for backup in backups.listing():
        backups.delete(backup.id)
    for change in changes:
        agent.write(change.name, change.before, change.mode_before)
    return side


def test_after_kill_9_the_plan_stands_whole_or_not_at_all(agent, changes):
    outcomes = []
    for _ in itertools.takewhile(lambda n: killed_at(n, changes), itertools.count()):
        transaction.recover()
        outcomes.append(outcome(agent, changes))
    assert len(outcomes) > 30
    assert set(outcomes) == {"before", "after"}


@pytest.mark.parametrize(
    ("calls", "lasting"), [(["fsync", "replace", "mkdir", "fchmod"], False), (["fsync"], True)]
)
def test_on_a_full_disk_the_plan_stands_whole_or_not_at_all(agent, changes, calls, lasting):
    def full():
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    refusals = []
    for position in range(30 if lasting else 60):
        try:
            with fault_at(position, full, calls, lasting):
                transaction.apply(changes, "test")
        except Refusal as refusal:
            refusals.append(str(refusal))
            assert outcome(agent, changes) == "before"
        else:
            transaction.recover()
            assert outcome(agent, changes) == "after"
    assert 20 < len(refusals) < position
    assert all("No space left" in message for message in refusals)


def kill_after_the_first_file(agent, changes):
    for position in range(30):
        killed_at(position, changes, ["replace"])
        if agent.text("auth.json") == changes[0].after:
            return
        transaction.recover()


def test_the_next_command_undoes_half_a_plan_and_says_so(agent, changes):
    kill_after_the_first_file(agent, changes)
    assert "was undone" in agent.run("model list").err
    assert outcome(agent, changes) == "before"


def test_the_extension_undoes_half_a_plan_when_a_session_starts(agent, changes):
    kill_after_the_first_file(agent, changes)
    host = [sys.executable, "-E", "-m", "apps.harness.turns.host"]

    reply = subprocess.check_output(host, input=b'{"event": "start"}', cwd=home.PACKAGE.parents[1])

    assert b"was undone" in reply
    assert outcome(agent, changes) == "before"


def test_half_a_plan_that_pi_wrote_on_is_completed(agent, changes):
    kill_after_the_first_file(agent, changes)
    agent.write("auth.json", login := {"openai": {"type": "api_key", "key": "new"}})
    assert "was completed" in agent.run("model list").err
    assert (agent.read("auth.json"), agent.text("models.json")) == (login, changes[1].after)
