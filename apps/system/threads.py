"""Where blocking work runs, so that the event loop only ever moves bytes."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any, TypeVar

from django.db import close_old_connections

T = TypeVar("T")

#: One thread, so changes to secrets, connectors and what is cached of them cannot interleave.
CHANGES = ThreadPoolExecutor(1, "changes")
READS = ThreadPoolExecutor(4, "reads")
#: Each waits for a process that sends notices.
SENDS = ThreadPoolExecutor(6, "sends")


async def run(threads: ThreadPoolExecutor, function: Callable[..., T], *arguments: Any) -> T:
    def work() -> T:
        close_old_connections()
        return function(*arguments)

    return await asyncio.get_running_loop().run_in_executor(threads, copy_context().run, work)
