"""Session logs as pi writes them."""

import json
from datetime import UTC, datetime

NOON = "2026-03-01T12:00:00.000Z"


def usage(tokens=100, cost=0.5, **more):
    counts = {"input": tokens, "output": 10, "cacheRead": 0, "cacheWrite": 0}
    return counts | {"cost": {"total": cost}} | more


def header(name="s", at=NOON, cwd="/work", **more):
    return {"type": "session", "version": 3, "id": name, "timestamp": at, "cwd": cwd, **more}


def reply(spent=None, at=NOON, **more):
    message = {"role": "assistant", "provider": "acme", "model": "small", "usage": spent or usage()}
    return {"type": "message", "timestamp": at, "message": message | more}


def lines(*entries):
    texts = (e if isinstance(e, str) else json.dumps(e, ensure_ascii=False) for e in entries)
    return "".join(f"{text}\n" for text in texts)


def spend(agent, dollars):
    """Add a reply of today."""
    now = datetime.now(UTC).isoformat()
    agent.write(f"sessions/today/{now}.jsonl", lines(header(now), reply(usage(cost=dollars), now)))
