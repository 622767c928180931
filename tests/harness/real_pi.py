"""The real pi, as deploy/tools/pi installs it."""

import json
import os
import queue
import subprocess
import threading
from contextlib import contextmanager
from pathlib import Path

from tests.programs import need

TOOLS = Path(__file__).resolve().parents[2] / ".tools" / "pi"
PACKAGE = TOOLS / "lib/node_modules/@earendil-works/pi-coding-agent"
PATIENCE = 60
ORACLE_HOME = "/nonexistent"


def environment(home):
    """Nothing of this machine's: no key, no proxy and no pi of its user's."""
    return {
        "HOME": str(home),
        "PATH": f"{TOOLS / 'bin'}{os.pathsep}{os.defpath}",
        "PI_CODING_AGENT_DIR": str(home / "agent"),
        "PI_OFFLINE": "1",
        "PI_SKIP_VERSION_CHECK": "1",
        "PI_TELEMETRY": "0",
        "TZ": "UTC",
    }


def run(*arguments):
    """Standard output and error together."""
    need("pi")
    return subprocess.run(
        ["pi", *map(str, arguments)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=PATIENCE,
    ).stdout


@contextmanager
def oracle():
    """Yields a function that asks a reader in oracle.mjs. What that rejects gives None."""
    need("pi")
    command = [TOOLS / "bin/node", Path(__file__).with_name("oracle.mjs"), PACKAGE.parents[1]]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env={"HOME": ORACLE_HOME}, **pipes) as node:

        def ask(*question):
            node.stdin.write(json.dumps(question).encode() + b"\n")
            node.stdin.flush()
            return json.loads(node.stdout.readline())

        yield ask


class Session:
    """A running pi, driven through its RPC mode."""

    def __init__(self, *arguments, **options):
        need("pi")
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        self.process = subprocess.Popen(["pi", "--mode", "rpc", *arguments], **pipes, **options)
        self.events, self.notices = queue.Queue(), []
        self.reader = threading.Thread(target=self._read, daemon=True)
        self.reader.start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.process.stdin.close()
        try:
            self.process.wait(PATIENCE)
        finally:
            self.process.kill()
            self.reader.join(PATIENCE)
            self.process.stdout.close()

    def call(self, command, **fields):
        self.process.stdin.write(json.dumps({"type": command, **fields}).encode() + b"\n")
        self.process.stdin.flush()
        response = self.wait(lambda event: event.get("command") == command)
        assert response["success"], response
        return response.get("data")

    def prompt(self, text):
        self.call("prompt", message=text)
        self.wait(lambda event: event["type"] == "agent_settled")

    def await_notice(self, start):
        """No turn waits for the budget, so its notice may come before the turn ends or after."""
        if not any(notice.startswith(start) for notice in self.notices):
            self.wait(lambda event: str(event.get("message")).startswith(start))

    def wait(self, wanted):
        while not wanted(event := self.events.get(timeout=PATIENCE)):
            assert event["type"] not in ("extension_error", "exit"), event
        return event

    def _read(self):
        for line in self.process.stdout:
            event = json.loads(line)
            if event.get("method") == "notify":
                self.notices.append(event["message"])
            self.events.put(event)
        self.events.put({"type": "exit"})
