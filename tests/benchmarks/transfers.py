"""500 MB to the agent and back, beside a plain copy: `python -m tests.benchmarks.transfers`."""

import os
import shutil
import time
from contextlib import closing

from tests.browsing import logged_in
from tests.installation import open_folder, running
from tests.workspace.memory_use import round_trip

MEGABYTES = 500


def copy_seconds(folder):
    source, block = folder / "source", os.urandom(2**20)
    with source.open("wb") as file:
        file.writelines(block for _ in range(MEGABYTES))
    began = time.monotonic()
    with source.open("rb") as original, (folder / "copy").open("wb") as copy:
        shutil.copyfileobj(original, copy, 2**20)
        os.fsync(copy.fileno())
    seconds = time.monotonic() - began
    source.unlink()
    (folder / "copy").unlink()
    return seconds


def main():
    with running() as stack, open_folder() as folder:
        stack.add_staff("olive", "owner")
        with closing(logged_in(stack, "olive")) as client:
            baseline = copy_seconds(folder)
            passage = round_trip(stack, client, folder, MEGABYTES)
    assert passage.arrived_whole
    print(f"| {MEGABYTES} MB | Measured | Baseline | Ratio |\n|---|---|---|---|")
    for name, seconds in (("Upload", passage.up_seconds), ("Download", passage.down_seconds)):
        times = f"{seconds:.1f} s | {baseline:.1f} s | {seconds / baseline:.1f}"
        print(f"| {name}, against a synced copy on disk | {times} |")
    for name, growth in passage.growth_mb.items():
        print(f"| Growth of the peak memory of `{name}` | {growth:.0f} MB | | |")


if __name__ == "__main__":
    main()
