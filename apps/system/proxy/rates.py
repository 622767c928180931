"""A connector's rate limit."""

import math
from collections import deque

from apps.system.api.protocol import RefusalCause, SystemRefusal

WINDOW_SECONDS = 60


class RateWindow:
    """The times of the last minute's calls."""

    def __init__(self) -> None:
        self._times: deque[float] = deque()

    def admit(self, rate: int, now: float) -> None:
        while self._times and self._times[0] <= now - WINDOW_SECONDS:
            self._times.popleft()
        if len(self._times) >= rate:
            wait = math.ceil(self._times[-rate] + WINDOW_SECONDS - now)
            message = f"This connector allows {rate:,} calls a minute. Try again in {wait} s."
            raise SystemRefusal(RefusalCause.RATE, message, retry_after=wait)
        self._times.append(now)
