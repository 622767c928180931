"""Sends a file to the agent and fetches it back, while watching the services' memory."""

import hashlib
import os
import re
import time
from dataclasses import dataclass
from pathlib import Path

WATCHED = ("nginx", "console", "agent")


@dataclass
class Passage:
    arrived_whole: bool
    #: By service, how far the peak of its hungriest process rose above where it stood.
    growth_mb: dict[str, float]
    up_seconds: float
    down_seconds: float


def round_trip(stack, client, folder, megabytes):
    source, block = folder / "large.bin", os.urandom(2**20)
    with source.open("wb") as file:
        file.writelines(block for _ in range(megabytes))
    client.get("/agent/files/")
    services = {each["name"]: each["pid"] for each in stack.run("status")["services"]}
    before = {name: {pid: _peak(pid) for pid in _family(services[name])} for name in WATCHED}

    began = time.monotonic()
    with source.open("rb") as file:
        client.post("/agent/files/", files={"file": file})
    up_seconds = time.monotonic() - began
    served = (stack.home.workspace / "uploads/large.bin").rename(stack.home.downloads / "large.bin")
    url = stack.run("download", "add", "large.bin")["url"]
    began, fetched = time.monotonic(), hashlib.sha1()
    with client.stream("GET", url) as reply:
        for chunk in reply.iter_raw():
            fetched.update(chunk)
    down_seconds = time.monotonic() - began

    with source.open("rb") as file:
        whole = fetched.digest() == hashlib.file_digest(file, "sha1").digest()
    served.unlink()
    source.unlink()
    growth = {
        name: max(_peak(pid) - peak for pid, peak in peaks.items())
        for name, peaks in before.items()
    }
    return Passage(whole, growth, up_seconds, down_seconds)


def _family(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [pid, *(int(child) for each in lists for child in each.read_text().split())]


def _peak(pid):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024
