"""What an idle installation takes, new and used: `python -m tests.benchmarks.footprint`."""

import os
import re
import sys
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

from config.web_server import IDLE_SECONDS
from tests.browsing import logged_in
from tests.installation import eventually, open_folder, running
from tests.stack import packaging, processes

#: Whole minutes, since the worker ticks once in each.
MEASURED_SECONDS = 120
SETTLING_SECONDS = 70
ROWS = 100_000
TARGETS = "| Target | | at most 500 MB | at most 500 MB | at most 1.5% |"


def cpu_seconds(stack):
    """Of every process, and of those that have ended, which their parents account for."""
    table = processes.table()
    pids = processes.everything(stack) & table.keys()
    return sum(int(ticks) for pid in pids for ticks in table[pid][11:15]) / os.sysconf("SC_CLK_TCK")


def megabytes(pids):
    """PSS, and PSS if no other program on the machine shared the libraries and executables."""
    pss, private, files = 0, 0, Counter()
    for pid in pids:
        with suppress(FileNotFoundError, ProcessLookupError):
            mappings = Path(f"/proc/{pid}/smaps").read_text()
            for mapping in re.split(r"(?m)^(?=[0-9a-f]+-[0-9a-f]+ )", mappings)[1:]:
                _, modes, offset, _, inode, *_ = mapping.split(maxsplit=5)
                kb = {key: int(size) for key, size in re.findall(r"(\w+): +(\d+) kB", mapping)}
                pss += kb["Pss"]
                if inode != "0" and modes.endswith("p") and not kb["Anonymous"]:
                    files[inode, offset] = max(files[inode, offset], kb["Rss"])
                else:
                    private += kb["Pss"]
    return pss / 1024, max(pss, private + files.total()) / 1024


def row(stack, state, seconds=MEASURED_SECONDS):
    before, samples = cpu_seconds(stack), []
    for _ in range(5):
        time.sleep(seconds / 5)
        pids = processes.everything(stack)
        samples.append((*megabytes(pids), len(pids)))
    share = f"{(cpu_seconds(stack) - before) / seconds:.1%}" if seconds else ""
    pss, alone, count = sorted(samples)[2]
    print(f"| {state} | {count} | {pss:.0f} MB | {alone:.0f} MB | {share} |", flush=True)
    services = {name: megabytes(processes.family(pid))[0] for name, pid in stack.pids().items()}
    print(*(f"{name} {size:.0f}" for name, size in services.items()), sep=", ", file=sys.stderr)


def use(stack, folder):
    """Open every screen, preview a file, import it, and publish a report on it."""
    lines = (f"{('Chile', 'Kenya')[number % 2]},{number}.25\n" for number in range(ROWS))
    (folder / "sales.csv").write_text("Country,Amount\n" + "".join(lines))
    (folder / "sales.md").write_text(packaging.REPORT)
    stack.add_staff("olive", "owner")
    stack.run("table", "import", folder / "sales.csv", "--table", "shop.sales")
    url = stack.run("page", "publish", folder / "sales.md")["url"]
    with closing(logged_in(stack, "olive")) as client, (folder / "sales.csv").open("rb") as file:
        for address in set(re.findall(r'<a href="(/[\w/-]*)"', client.get("/find/").text)):
            client.get(address)
        client.post("/import/", files={"file": file}, follow_redirects=True).raise_for_status()
        client.get("/tables/shop.sales/").raise_for_status()
        eventually(lambda: client.get(url).is_success)


def main():
    print("| Footprint | Processes | PSS | Alone on the machine | Of one core |")
    print("|---|---|---|---|---|")
    with running() as stack, open_folder() as folder:
        time.sleep(SETTLING_SECONDS)
        row(stack, "New, and idle")
        use(stack, folder)
        row(stack, "Just after use", seconds=0)
        time.sleep(IDLE_SECONDS + 30)
        row(stack, "Used, and idle again")
    print(TARGETS)


if __name__ == "__main__":
    main()
