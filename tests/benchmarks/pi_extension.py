"""What the extension adds to a turn of the real pi, beside pi's own start-up time.

Everything is on: a profile, autopilot, memory, a persona and a budget. Run `deploy/tools/pi` first.
"""

import subprocess
import sys
import tempfile
import time
from itertools import pairwise
from pathlib import Path
from statistics import median

from tests.harness import real_pi
from tests.harness.provider import Provider

STARTS = 21
TURNS = 10
PROMPTS = ("Import this CSV", "Now there is a bug", "Thank you")
SETUP = """
    provider add acme --url {url}
    model add acme small --input-price 1 --output-price 1
    profile set daily acme/small
    profile use daily
    autopilot on --routing context+thinking
    memory on
    memory add Invoices are in euros.
    persona alfred
    budget 1000
    install
"""


def prepare(home, url, *, extension):
    home.mkdir()
    options = {"env": real_pi.environment(home), "cwd": home}
    for line in SETUP.format(url=url).strip().splitlines()[: None if extension else -1]:
        command = [f"{sys.prefix}/bin/bulkhead", "pi", *line.split(), "--yes"]
        subprocess.run(command, capture_output=True, check=True, **options)
    return options


def one_session(options):
    """Milliseconds until pi is ready, for a first turn sent at that moment, and for later ones."""
    marks = [time.perf_counter()]
    with real_pi.Session(**options) as pi:
        pi.call("get_state")
        marks.append(time.perf_counter())
        for turn in range(TURNS):
            pi.prompt(PROMPTS[turn % len(PROMPTS)])
            marks.append(time.perf_counter())
    assert pi.notices == []
    start, first, *later = ((b - a) * 1000 for a, b in pairwise(marks))
    return start, first, median(later)


def main():
    provider = Provider()
    with tempfile.TemporaryDirectory() as folder:
        setups = [
            prepare(Path(folder, str(on)), provider.url, extension=on) for on in (False, True)
        ]
        rounds = [[one_session(options) for options in setups] for _ in range(STARTS)]
    provider.stop()
    assert "Invoices are in euros." in provider.requests[-1].instructions
    plain, extended = (
        [median(c) for c in zip(*runs, strict=True)] for runs in zip(*rounds, strict=True)
    )
    print(f"Milliseconds, median of {STARTS} sessions. Ratio: added / pi's start-up.\n")
    print("| Measure | With the extension | Without | Added | Ratio | Target |")
    print("|---|---|---|---|---|---|")
    labels = {"Start-up": "none", "First turn": "≤ 0.10", "Later turn": "≤ 0.10"}
    for (label, target), without, ours in zip(labels.items(), plain, extended, strict=True):
        added = ours - without
        figures = f"{ours:.0f} | {without:.0f} | {added:.0f} | {added / plain[0]:.3f}"
        print(f"| {label} | {figures} | {target} |")


if __name__ == "__main__":
    main()
