"""Times in the store's keys, which list in one direction only."""

from datetime import datetime, timedelta

from apps.store.records import EARLIEST


def newest_first(moment: datetime) -> str:
    return f"{10**17 - (moment - EARLIEST) // timedelta(microseconds=1):017}"
