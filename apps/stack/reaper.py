"""A supervisor event listener that ends what a dead service left behind.

When nginx's master is killed, its workers keep the port, and a new master cannot start. The same
goes for other servers' workers. Supervisor gives each service a process group, which names them.
"""

import os
import signal
from contextlib import suppress

from supervisor import childutils


def main() -> None:
    while True:
        _, payload = childutils.listener.wait()
        with suppress(ProcessLookupError):
            os.killpg(int(childutils.get_headers(payload)["pid"]), signal.SIGKILL)
        childutils.listener.ok()


if __name__ == "__main__":
    main()
