"""What analytics adds to cleanups. The engines are imported late, since most need neither."""

from collections.abc import Iterable
from datetime import datetime

from apps.analytics.models import Choice
from apps.retention.targets import CleanupTarget


def event_tables() -> Iterable[CleanupTarget]:
    if not Choice.objects.exists():
        return ()
    from apps.analytics import event_targets

    return event_targets.in_clickhouse()


def delete_signals(cutoff: str) -> None:
    """One policy cleans both copies, and neither until the roll-ups have counted them."""
    from apps.analytics import signals

    signals.delete_before(datetime.fromisoformat(cutoff))
