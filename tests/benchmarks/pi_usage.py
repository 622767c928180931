"""`bulkhead pi usage` beside ccusage, as whole processes, on 500 MB of session logs.

Run `deploy/tools/pi ccusage` first. Memory is the sum over all of a program's processes.
"""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import median

from tests.harness import real_pi

TOTAL_BYTES = 500 * 10**6
ROUNDS = 7
SOURCE = Path(__file__).read_text() * 40


def write_session(rng, start):
    """Lines of replies and tool results, with sizes as skewed as real ones, and their tokens."""
    lines, tokens = [], 0
    model = rng.choice(["claude-sonnet-4-5", "claude-opus-4-1"])
    for turn in range(int(rng.lognormvariate(4, 1)) + 1):
        usage = {key: rng.randrange(9000) for key in ("input", "output", "cacheRead", "cacheWrite")}
        tokens += usage["input"]
        usage |= {"totalTokens": sum(usage.values()), "cost": {"total": rng.random() / 10}}
        reply = {"role": "assistant", "provider": "anthropic", "model": model, "usage": usage}
        for message, size in ((reply, 6.3), ({"role": "toolResult", "toolName": "read"}, 7.4)):
            offset = rng.randrange(4000)
            text = SOURCE[offset : offset + int(rng.lognormvariate(size, 1.2))]
            entry = {
                "type": "message",
                "id": f"{rng.getrandbits(32):08x}",
                "timestamp": stamp(start + timedelta(seconds=turn * 20)),
                "message": message | {"content": [{"type": "text", "text": text}]},
            }
            lines.append(json.dumps(entry, separators=(",", ":")) + "\n")
    return lines, tokens


def stamp(moment):
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def write_logs(folder, total_bytes):
    """One session in ten is a fork. Returns the input tokens, with forked history once."""
    rng, written, expected, previous = random.Random(1), 0, 0, None
    start = datetime(2026, 1, 1, tzinfo=UTC)
    while written < total_bytes:
        start += timedelta(seconds=rng.randrange(600, 20_000))
        project, name = f"project{rng.randrange(20)}", f"{rng.getrandbits(64):016x}"
        header = {
            "type": "session",
            "version": 3,
            "id": name,
            "timestamp": stamp(start),
            "cwd": f"/{project}",
        }
        lines, tokens = write_session(rng, start)
        if previous and rng.random() < 0.1:
            header["parentSession"], lines = str(previous[0]), previous[1] + lines
        path = folder / f"--{project}--" / f"{start:%Y-%m-%dT%H-%M-%S}_{name}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        written += path.write_text(json.dumps(header) + "\n" + "".join(lines))
        expected, previous = expected + tokens, (path, lines)
    return expected


def seconds(command, env):
    started = time.perf_counter()
    output = subprocess.run(command, env=env, stdout=subprocess.PIPE, check=True).stdout
    return time.perf_counter() - started, json.loads(output)


def peak_mib(command, env):
    """In a run of its own, because watching takes time from the program."""
    process, peak = subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL), 0
    while process.poll() is None:
        peak = max(peak, resident(process.pid))
        time.sleep(0.002)
    return peak / 2**20


def resident(pid):
    with suppress(OSError):
        own = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
        lists = Path(f"/proc/{pid}/task").glob("*/children")
        return own + sum(resident(child) for path in lists for child in path.read_text().split())
    return 0


def measure(home):
    env, sessions = real_pi.environment(home), home / "agent" / "sessions"
    index = home / "agent" / "alfred-pi" / "usage-index.sqlite"
    expected = write_logs(sessions, TOTAL_BYTES)
    os.sync()
    options = ["--json", "--timezone", "UTC"]
    ours = [f"{sys.prefix}/bin/bulkhead", "pi", "usage", *options]
    theirs = ["ccusage", "pi", "daily", "--offline", "--pi-path", sessions, *options]
    times = {"ccusage": [], "first": [], "repeat": [], "appended": []}
    for round_number in range(ROUNDS):
        times["ccusage"].append(seconds(theirs, env)[0])
        index.unlink(missing_ok=True)
        for kind in ("first", "repeat", "appended"):
            if kind == "appended":
                lines, tokens = write_session(random.Random(round_number), datetime.now(UTC))
                with max(sessions.glob("*/*")).open("a") as file:
                    file.writelines(lines)
                expected += tokens
            elapsed, report = seconds(ours, env)
            assert report["totals"]["input"] == expected
            times[kind].append(elapsed)
    index.unlink()
    memory = peak_mib(ours, env), peak_mib(theirs, env)
    return {kind: median(values) for kind, values in times.items()}, memory, report


def main():
    with tempfile.TemporaryDirectory() as folder:
        times, memory, report = measure(Path(folder))
    print(
        f"{report['totals']['records']:,} records in {report['files']} files, median of {ROUNDS}\n"
    )
    print("| Measure | Bulkhead | ccusage | Ratio | Target |\n|---|---|---|---|---|")
    for label, ours, theirs, target in (
        ("First run, seconds", times["first"], times["ccusage"], 1),
        ("First run, peak MiB", *memory, 0.5),
        ("Repeat run, seconds", times["repeat"], times["ccusage"], 1 / 3),
        ("Repeat run after an append, seconds", times["appended"], times["ccusage"], 1 / 3),
    ):
        print(f"| {label} | {ours:.2f} | {theirs:.2f} | {ours / theirs:.2f} | ≤ {target:.2f} |")


if __name__ == "__main__":
    main()
