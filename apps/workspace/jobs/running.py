"""Running an approved script, in the agent service."""

import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import IO

from django.db import connections

from apps.core.errors import Refusal
from apps.stack import programs
from apps.store import installation
from apps.store.credentials import redact
from apps.workspace import files, shell
from apps.workspace.jobs import runs
from apps.workspace.jobs.runs import Output, Run
from apps.workspace.jobs.scripts import Script
from apps.workspace.models import Job
from apps.workspace.service import as_agent

#: So much is kept of the start of the output, and as much of its end.
KEPT_BYTES = 32_000
#: How long a script that is out of time has to tidy up.
GRACE_SECONDS = 5

_lock = threading.Lock()
_threads: dict[str, threading.Thread] = {}


@as_agent
def start(script: Script, slot: datetime) -> Run:
    """Begin the run and return, so that no worker of the Console waits for a long one."""
    run, store = Run(job=script.name, slot=slot, sha256=script.sha256), installation.current()
    with _lock:
        if earlier := Run.load(store, run.key):
            return earlier
        if _is_running(script.name):
            raise Refusal(f"{script.name} is still running, so this run was left out.")
        run.save(store)
        _threads[script.name] = threading.Thread(target=_perform, args=(script, run), daemon=True)
        _threads[script.name].start()
    return run


def close_interrupted() -> None:
    """A run that no thread looks after ended with an earlier service."""
    with _lock:
        for name in Job.objects.values_list("name", flat=True):
            for run in [] if _is_running(name) else runs.latest(name, 2):
                if run.state == "running":
                    run.changed(state="interrupted").save(installation.current())


def _is_running(name: str) -> bool:
    return name in _threads and _threads[name].is_alive()


def _perform(script: Script, run: Run) -> None:
    began = time.monotonic()
    code, text = _execute(script)
    seconds = time.monotonic() - began
    state = "done" if code == 0 else "timed out" if seconds >= script.timeout else "failed"
    try:
        Output(run=run.id, text=redact(text)).save(installation.current())
    finally:
        run.changed(state=state, exit_code=code, seconds=seconds).save(installation.current())
        connections.close_all()


def _execute(script: Script) -> tuple[int, str]:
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
        transcript = _Transcript()
        reader = threading.Thread(target=transcript.read, args=(process.stdout,), daemon=True)
        reader.start()
        code = process.wait()
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        reader.join(GRACE_SECONDS)
    return code, str(transcript)


class _Transcript:
    """The two ends of a stream, in bounded memory."""

    def __init__(self) -> None:
        self.kept, self.dropped = bytearray(), 0

    def read(self, stream: IO[bytes]) -> None:
        with stream:
            while chunk := stream.read(KEPT_BYTES):
                self.kept += chunk
                self.dropped += max(0, len(self.kept) - 2 * KEPT_BYTES)
                del self.kept[KEPT_BYTES:-KEPT_BYTES]

    def __str__(self) -> str:
        gap = f"\n[{self.dropped:,} bytes left out]\n".encode() if self.dropped else b""
        whole = self.kept[:KEPT_BYTES] + gap + self.kept[KEPT_BYTES:]
        return whole.decode(errors="replace").replace("\0", "\ufffd")
