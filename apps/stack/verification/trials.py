"""Checks that log in for real as each OS user and try what is allowed and what is not."""

import json
import subprocess
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

from apps.core.errors import Refusal
from apps.core.home import Home
from apps.core.surfaces import SURFACES, Account
from apps.stack import runtime, services
from apps.stack.verification import attempts, probe
from apps.stack.verification.attempts import Attempt
from apps.stack.verification.checks import Check, Door

PROBE_SECONDS = 120


def run(home: Home) -> Iterator[Check]:
    with ThreadPoolExecutor() as pool:
        for checks in pool.map(lambda account: _try_as(home, account), attempts.ACCOUNTS):
            yield from checks


def _try_as(home: Home, account: Account) -> list[Check]:
    planned = list(attempts.of(home, account))
    topics: dict[str, list[tuple[Attempt, str]]] = defaultdict(list)
    for attempt, outcome in zip(planned, _probe(home, account, planned), strict=True):
        topics[attempt.topic].append((attempt, outcome))
    return [_judge(account, topic, tried) for topic, tried in topics.items()]


def _probe(home: Home, account: Account, planned: list[Attempt]) -> list[str]:
    program = runtime.of(home)
    try:
        result = subprocess.run(
            [*services.as_account(home, account), program.python, "-m", probe.__name__],
            input=json.dumps([attempt.probe for attempt in planned]),
            env=program.environment,
            cwd="/",
            capture_output=True,
            text=True,
            timeout=PROBE_SECONDS,
            check=True,
        )
    except subprocess.CalledProcessError as error:
        raise Refusal(f"The probe failed as {account.user}: {error.stderr}") from error
    except subprocess.TimeoutExpired as error:
        raise Refusal(f"The probe did not finish as {account.user}.") from error
    outcomes: list[str] = json.loads(result.stdout)
    return outcomes


def _judge(account: Account, topic: str, tried: list[tuple[Attempt, str]]) -> Check:
    wording = {probe.ALLOWED: "can {}.", probe.REFUSED: "cannot {}, but should."}
    problems = [
        f"{account.user} {wording[outcome].format(attempt.action)}"
        if outcome in wording
        else f"{account.user}'s attempt to {attempt.action} proved nothing: {outcome}"
        for attempt, outcome in tried
        if outcome != (probe.ALLOWED if attempt.allowed else probe.REFUSED)
    ]
    allowed = sum(attempt.allowed for attempt, _ in tried)
    summary = f"{allowed} allowed and {len(tried) - allowed} refused, as they should be."
    opened = {probe.ALLOWED: True, probe.REFUSED: False}
    doors = [
        Door(
            surface=account, place=each.place, should_open=each.allowed, opened=opened.get(outcome)
        )
        for each, outcome in tried
        if each.place and account in SURFACES
    ]
    return Check.of(f"{account}: {topic}", problems, summary).model_copy(update={"doors": doors})
