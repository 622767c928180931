"""Running an approved script in the agent service, and what that reports in the store.

The agent can neither read nor write the Console's record of a run. So how a script ended goes under
`cron:` and its output under `exec:`, and the Console finishes its record from those.
"""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from datetime import datetime
from functools import cache
from itertools import islice
from pathlib import Path
from typing import IO, Annotated, Literal

from django.db import DatabaseError, connections
from pydantic import Field

from apps.core import channels
from apps.core.channels import Channel
from apps.core.errors import Refusal
from apps.stack import programs
from apps.store import installation
from apps.store.credentials import redact
from apps.store.errors import Unreadable
from apps.store.namespaces import Namespace
from apps.store.records import Moment, Name, Record, newest_first
from apps.workspace import files, shell
from apps.workspace.jobs.scripts import Script
from apps.workspace.models import Job
from apps.workspace.service import as_agent

#: So much is kept of the start of the output, and as much of its end.
KEPT_BYTES = 32_000
#: New output is stored this often, so that it outlasts a service that is killed.
SAVE_SECONDS = 0.5
#: How long a script that is out of time has to tidy up.
GRACE_SECONDS = 5

_lock = threading.Lock()
_threads: dict[str, threading.Thread] = {}


class ScriptRun(Record):
    job: Name
    #: When it was due. There is one run for each.
    slot: Moment
    #: Of the script that ran.
    sha256: str
    state: Literal["running", "done", "failed", "timed out", "interrupted"] = "running"
    exit_code: int | None = None
    seconds: float | None = None

    @property
    def id(self) -> str:
        return f"{self.job}:{newest_first(self.slot)}"

    @property
    def key(self) -> str:
        return Namespace.CRON + self.id

    @property
    def went_wrong(self) -> bool:
        return self.state not in ("running", "done")

    @property
    def outcome(self) -> str:
        if self.state == "failed":
            return f"failed with exit code {self.exit_code}"
        return self.state

    def reloaded(self) -> "ScriptRun":
        """The agent may have deleted or spoiled the record."""
        with suppress(Unreadable):
            if found := ScriptRun.load(installation.current(), self.key):
                return found
        return self.changed(state="interrupted")

    def read_output(self) -> str:
        with suppress(Unreadable):
            if found := ScriptOutput.load(installation.current(), Namespace.EXEC + self.id):
                return found.text
        return ""


class ScriptOutput(Record):
    run: Name
    #: The agent can write anything here, and the Console's record must be able to hold it.
    text: Annotated[str, Field(max_length=10 * KEPT_BYTES, pattern=r"^[^\x00]*$")]

    @property
    def key(self) -> str:
        return Namespace.EXEC + self.run


def latest(job: str, count: int = 1) -> list[ScriptRun]:
    found = ScriptRun.scan(installation.current(), f"{Namespace.CRON}{job}:", page=min(count, 100))
    return list(islice(found, count))


@as_agent
def start(script: Script, slot: datetime) -> ScriptRun:
    """Begin the run and return, so that no worker of the Console waits for a long one."""
    run, store = ScriptRun(job=script.name, slot=slot, sha256=script.sha256), installation.current()
    with _lock:
        if earlier := ScriptRun.load(store, run.key):
            return earlier
        if is_running(script.name):
            raise Refusal(f"{script.name} is still running, so this run was left out.")
        run.save(store)
        _threads[script.name] = threading.Thread(target=_perform, args=(script, run), daemon=True)
        _threads[script.name].start()
    return run


@as_agent
def is_running(name: str) -> bool:
    return name in _threads and _threads[name].is_alive()


@cache
def close_interrupted() -> None:
    """Close the runs that ended with an earlier service. Once that has worked, it does nothing."""
    with _lock:
        for name in Job.objects.values_list("name", flat=True):
            for run in [] if is_running(name) else latest(name, 2):
                if run.state == "running":
                    run.changed(state="interrupted").save(installation.current())
    channels.notify(Channel.AGENT_JOBS)


def _perform(script: Script, run: ScriptRun) -> None:
    began, transcript, ended = time.monotonic(), _Transcript(run), run.changed(state="interrupted")
    try:
        code = _execute(script, transcript)
        seconds = time.monotonic() - began
        state = "done" if code == 0 else "timed out" if seconds >= script.timeout else "failed"
        ended = run.changed(state=state, exit_code=code, seconds=seconds)
        transcript.save()
    finally:
        ended.save(installation.current())
        channels.notify(Channel.AGENT_JOBS)
        connections.close_all()


def _execute(script: Script, transcript: "_Transcript") -> int:
    """What runs is a copy of the approved text, and never the file in `jobs/`."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, script.file)
        copy.write_text(script.text, encoding="utf-8")
        process = subprocess.Popen(
            [
                # `timeout` passes a signal on to the whole group, also when this service dies.
                *(programs.setpriv(), "--pdeathsig=TERM"),
                *("timeout", f"--kill-after={GRACE_SECONDS}", str(script.timeout)),
                *((sys.executable, "-u", "-P") if copy.suffix == ".py" else ("bash",)),
                copy,
            ],
            cwd=files.root(),
            env=shell.environment(),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            bufsize=0,
            start_new_session=True,
        )
        reader = threading.Thread(target=transcript.read, args=(process.stdout,), daemon=True)
        reader.start()
        while process.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                process.wait(SAVE_SECONDS)
            try:
                transcript.save()
            except (Refusal, DatabaseError):
                connections.close_all()  # The script goes on, and the next round saves it all.
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        reader.join(GRACE_SECONDS)
    return process.returncode


class _Transcript:
    """The two ends of a run's output, in bounded memory."""

    def __init__(self, run: ScriptRun) -> None:
        self.run, self.kept, self.dropped = run, bytearray(), 0
        self.saved: str | None = None

    def read(self, stream: IO[bytes]) -> None:
        with stream:
            while chunk := stream.read(KEPT_BYTES):
                self.kept += chunk
                self.dropped += max(0, len(self.kept) - 2 * KEPT_BYTES)
                del self.kept[KEPT_BYTES:-KEPT_BYTES]

    def save(self) -> None:
        gap = f"\n[{self.dropped:,} bytes left out]\n".encode() if self.dropped else b""
        whole = self.kept[:KEPT_BYTES] + gap + self.kept[KEPT_BYTES:]
        text = whole.decode(errors="replace").replace("\0", "\ufffd")
        if text != self.saved:
            ScriptOutput(run=self.run.id, text=redact(text)).save(installation.current())
            self.saved = text
